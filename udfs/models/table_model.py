"""A fitted model of a table, and the scores that it gives a batch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddduck.udfs import detector
from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.groups import Key, by_group, distinct_keys
from oddduck.udfs.detector.features import UNSEEN
from oddduck.udfs.models.encoding import Input, stacked
from oddduck.udfs.runtime.work import each


@dataclass(frozen=True)
class GroupModel:
    fitted: detector.Model
    labels: Mapping[int, Ints]  # for each category, the entries of its vocabulary that the sample holds
    population: int
    threshold: float

    @staticmethod
    def localised(values: Floats, labels: Mapping[int, Ints]) -> Floats:
        """Renumber categories, in place, from the table's vocabulary to the group's labels."""
        for index, entries in labels.items():
            codes = values[index]
            places = np.searchsorted(entries, codes)
            is_known = np.append(entries, -2)[places] == codes
            values[index] = np.where(np.isnan(codes), np.nan, np.where(is_known, places, UNSEEN))
        return values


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
    groups: Mapping[Key, GroupModel]
    pooled: GroupModel | None  # judges the rows of groups that were not there to be fitted

    @cached_property
    def models(self) -> list[GroupModel | None]:
        return [*self.groups.values(), self.pooled]

    @cached_property
    def thresholds(self) -> Floats:
        return np.array([model.threshold if model else 0.0 for model in self.models])

    @cached_property
    def _numbers(self) -> dict[Key, int]:
        return {key: number for number, key in enumerate(self.groups)}

    def encode(self, batch: Batch) -> Encoded:
        """The batch's columns must be the inputs, in their order."""
        columns = zip(self.inputs, batch.columns.values(), strict=True)
        values = stacked([each.encode(column) for each, column in columns], batch.rows)
        local, keys = distinct_keys(batch.keys, batch.rows)
        groups = np.array([self._numbers.get(key, len(self.groups)) for key in keys], np.int64)[local]
        if len(values) and np.isfinite(values).all():
            return Encoded(batch, values, groups, np.zeros(batch.rows, bool), np.ones(batch.rows, bool))
        return Encoded(batch, values, groups, np.any(np.isinf(values), axis=0), np.any(values == values, axis=0))

    def score(self, encoded: Encoded) -> Floats:
        """NaN for a row with no values."""
        scores = np.where(encoded.has_infinity, np.inf, np.nan)

        def score_group(part: tuple[GroupModel, Ints]) -> None:
            model, rows = part
            is_whole = len(rows) == len(scores) and not model.labels
            values = encoded.values if is_whole else model.localised(encoded.values.take(rows, axis=1), model.labels)
            scores[rows] = detector.score(model.fitted, values)

        each(score_group, list(self.by_model(encoded)))
        return scores

    def by_model(self, encoded: Encoded) -> Iterator[tuple[GroupModel, Ints]]:
        """Each group's model, and the rows that it is to judge."""
        rows = np.flatnonzero(encoded.has_value & ~encoded.has_infinity)
        order, starts = by_group(encoded.groups[rows], len(self.models))
        for number in np.flatnonzero(np.diff(starts)):
            if model := self.models[number]:
                yield model, rows[order[starts[number] : starts[number + 1]]]
