"""A fitted model of a table, and the scores that it gives a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddduck.udfs import detector
from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.groups import Key, distinct_keys
from oddduck.udfs.models.encoding import Input, stacked


@dataclass(frozen=True)
class Encoded:
    """A batch as the model sees it."""

    batch: Batch
    values: Floats  # [feature, row]
    groups: Ints  # the model's group numbers; one past the last for a group that it has not seen
    has_infinity: Array
    has_value: Array


@dataclass(frozen=True)
class TableModel:
    inputs: Sequence[Input]  # in name order
    per: Sequence[Field]
    keys: Sequence[Key]
    # One for each key, and perhaps a last one of all groups together, for those that were not there to be fitted.
    detectors: detector.Models
    thresholds: Floats  # of the detectors

    @property
    def group_count(self) -> int:
        """With the one number that all unseen groups share."""
        return len(self.keys) + 1

    @cached_property
    def _numbers(self) -> dict[Key, int]:
        return {key: number for number, key in enumerate(self.keys)}

    def encode(self, batch: Batch) -> Encoded:
        """The batch's columns must be the inputs, in their order."""
        columns = zip(self.inputs, batch.columns.values(), strict=True)
        values = stacked([each.encode(column) for each, column in columns], batch.rows)
        local, keys = distinct_keys(batch.keys, batch.rows)
        groups = np.array([self._numbers.get(key, len(self.keys)) for key in keys], np.int64)[local]
        if len(values) and np.isfinite(values).all():
            return Encoded(batch, values, groups, np.zeros(batch.rows, bool), np.ones(batch.rows, bool))
        return Encoded(batch, values, groups, np.any(np.isinf(values), axis=0), np.any(values == values, axis=0))

    def judges(self, encoded: Encoded) -> Ints:
        """The detector for each row, or one past the last for a row that none is to judge."""
        return np.where(encoded.has_value & ~encoded.has_infinity, encoded.groups, len(self.detectors))

    def score(self, encoded: Encoded) -> Floats:
        """NaN for a row with no values."""
        scores = detector.score(self.detectors, encoded.values, self.judges(encoded))
        scores[encoded.has_infinity] = np.inf
        return scores

    def flags(self, scores: Floats, groups: Ints) -> Array:
        return scores > np.append(self.thresholds, 0)[groups]
