"""Fitted detectors, one for each sample, as a few long arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.axes import AXIS
from oddduck.udfs.detector.bulk import BULK, COORDINATE
from oddduck.udfs.detector.checks import CHECK, HOLE, RULE
from oddduck.udfs.detector.features import Feature
from oddduck.udfs.detector.levels import SCALE
from oddduck.udfs.detector.ragged import starts_of
from oddduck.udfs.detector.tails import TAIL


class Parts(NamedTuple):
    """An array for each part of a model. The indices in a part count from the start of its own model's."""

    population: Array  # the one number of rows that the sample stands for
    sample: Array  # flat [feature, row]
    scales: Array  # [feature]
    axes: Array
    edges: Array
    checks: Array
    centres: Array  # the checks' tables, as is the next
    gains: Array
    tails: Array  # flat [check, upper or lower]
    bulk: Array  # one record, as is the next
    bulk_tail: Array
    coordinates: Array
    points: Array


EMPTY = Parts(
    *(
        np.empty(0, dtype)
        for dtype in ("i8", "f8", SCALE, AXIS, "f8", CHECK, "f8", "f8", TAIL, BULK, TAIL, COORDINATE, "f4")
    )
)


@dataclass(frozen=True)
class Model:
    features: Sequence[Feature]
    parts: Parts
    threshold: float

    @cached_property
    def sample(self) -> Floats:
        return self.parts.sample.reshape(len(self.features), -1)

    def columns_of(self, index: int) -> list[int]:
        """The columns that a check reads: its target, then those of its terms, then those of its axes."""
        kind, target, term_count, factors, _, _, axis_count, axes, *_ = self.parts.checks[index].item()
        count = len(self.features)
        rows = [target, *factors[: 2 * term_count].tolist()] * (kind < HOLE)
        axes = [target] * (kind == RULE) + axes[:axis_count].tolist()
        columns = [row % count for row in rows if row < 2 * count] + self.parts.axes["column"][axes].tolist()
        return list(dict.fromkeys(columns))


@dataclass(frozen=True)
class Models:
    features: Sequence[Feature]
    parts: Parts  # of all models, end to end
    lengths: Parts  # of each model's parts

    @classmethod
    def joined(cls, features: Sequence[Feature], batches: Sequence["Models"]) -> "Models":
        if len(batches) == 1:
            return batches[0]
        parts = zip(EMPTY, *(batch.parts for batch in batches), strict=True)
        lengths = zip([EMPTY.population] * len(EMPTY), *(batch.lengths for batch in batches), strict=True)
        return cls(features, Parts(*map(np.concatenate, parts)), Parts(*map(np.concatenate, lengths)))

    @cached_property
    def starts(self) -> Parts:
        return Parts(*map(starts_of, self.lengths))

    @property
    def populations(self) -> Ints:
        return self.parts.population

    @cached_property
    def thresholds(self) -> Floats:
        """The surprise that chance is unlikely to give any row of a table of each size, within limits."""
        return np.clip(np.log10(self.populations) + 0.3, 3.3, 5.5)

    def __len__(self) -> int:
        return len(self.populations)

    def __getitem__(self, number: int) -> Model:
        pairs = zip(self.parts, self.starts, strict=True)
        parts = Parts(*(part[starts[number] : starts[number + 1]] for part, starts in pairs))
        return Model(self.features, parts, float(self.thresholds[number]))
