"""Takes batches to the samples of every group and, if asked for, of all groups together."""

import threading
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs import detector
from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.groups import Groups
from oddduck.udfs.columns.roles import Role, Use
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.models.encoding import fingerprints, stacked
from oddduck.udfs.models.sampler import Sampler, Samples, Screen

MOST_GROUPS = 100_000
_MOST_SAMPLED_VALUES = 1 << 24  # over all groups
_LEAST_SAMPLE = 256
_keeping = threading.Lock()  # not in Drawn, which Spark pickles


def check_group_count(groups: Groups) -> None:
    if len(groups.numbers) > MOST_GROUPS:
        raise OddduckError(
            f"per gives more than {MOST_GROUPS:,} groups, and each needs a model of its own. Group more "
            "coarsely; a category that is left out of per still serves as a peer group."
        )


class Read(NamedTuple):
    batch: Batch
    values: list[Floats]
    rows: Ints  # those that may judge others
    hashes: Words  # of those rows
    draws: list[Ints]  # their groups in each draw


class Drawing:
    """How rows are read for the draws: one within each group, and perhaps a second that pools them."""

    def __init__(self, uses: Sequence[Use], groups: Groups, seed: int, pools: bool, has_keys: bool) -> None:
        self.uses, self.groups, self.pools, self._seed, self._has_keys = uses, groups, pools, seed, has_keys
        self.categories = [index for index, use in enumerate(uses) if use.role is Role.KEY or not use.is_numeric]
        # Constants take no part in the draw, so keeping them changes no sample.
        varying = [index for index, use in enumerate(uses) if use.role is not Role.CONSTANT]
        self.hashed = varying or list(range(len(uses)))

    @property
    def sizes(self) -> list[int]:
        """The size of a sample in each draw, once all groups are known."""
        full = detector.sample_size(max(len(self.hashed), 1))
        if () in self.groups.numbers:
            return [full]
        share = _MOST_SAMPLED_VALUES // max(len(self.hashed) * len(self.groups.numbers), 1)
        return [min(full, max(share, _LEAST_SAMPLE))] + [full] * self.pools

    def read(self, batch: Batch) -> Read:
        columns = [batch.columns[use.field] for use in self.uses]
        values = [
            fingerprints(column) if index in self.categories else use.numbers(column)
            for index, (use, column) in enumerate(zip(self.uses, columns, strict=True))
        ]
        has_value, has_infinity = np.zeros(batch.rows, bool), np.zeros(batch.rows, bool)
        for index, feature in enumerate(values):
            if not has_value.all() and index in self.hashed:
                has_value |= feature == feature
            has_infinity |= np.isinf(feature)
        rows = np.flatnonzero(has_value & ~has_infinity)
        hashes = row_hashes([values[index] for index in self.hashed] or [has_value * 0.0], self._seed)
        groups = self.groups.of(batch.keys if self._has_keys else [], batch.rows)[rows]
        check_group_count(self.groups)
        draws = [groups, np.zeros_like(groups)] if self.pools else [groups]
        return Read(batch, values, rows, hashes[rows], draws)


class Drawn:
    """The rows that may be drawn, with the texts of their categories."""

    def __init__(self, drawing: Drawing) -> None:
        self._sizes = drawing.sizes
        self.samplers = [Sampler(len(drawing.uses)) for _ in self._sizes]
        self.texts: dict[int, list[pa.Array]] = {index: [] for index in drawing.categories}

    def add(self, read: Read, drawing: Drawing, screens: Sequence[Screen]) -> None:
        """Safe to call from several threads."""
        batch, values, rows, hashes, draws = read
        known = np.flatnonzero(draws[0] < len(screens[0].populations))  # a volatile source may have changed
        for sampler, screen, groups, size in zip(self.samplers, screens, draws, self._sizes, strict=True):
            wanted = known[screen.may_be_drawn(hashes[known], groups[known], size)]
            kept = rows[wanted]
            matrix = stacked([each[kept] for each in values], len(kept))
            with _keeping:
                sampler.keep(hashes[wanted], groups[wanted], np.ones(len(kept), np.int64), matrix)
            for index, texts in self.texts.items():
                texts.append(batch.columns[drawing.uses[index].field].take(kept).distinct_texts()[1])

    def merge(self, other: "Drawn") -> None:
        """Take in what other rows gave under the same drawing and screens."""
        for sampler, more in zip(self.samplers, other.samplers, strict=True):
            sampler.merge(more)
        for index, texts in self.texts.items():
            texts[:] = [pc.unique(pa.chunked_array(texts + other.texts[index], pa.large_string()))]

    def samples(self, screens: Sequence[Screen]) -> Samples:
        """Of each group of each draw."""
        draws = zip(self.samplers, screens, self._sizes, strict=True)
        return reduce(Samples.beside, (sampler.samples(size, screen.populations) for sampler, screen, size in draws))
