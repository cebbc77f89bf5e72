"""Turns a batch's columns into what the detector works on."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools, Floats, Ints, Words, read_only
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.roles import UNUSED_ROLES, Role
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.placeholders import are_telltale_times
from oddduck.udfs.detector.columns.reading import Reading, Texts
from oddduck.udfs.detector.decide.gate import Since
from oddduck.udfs.detector.rows import Rows
from oddduck.udfs.models.census import group_keys
from oddduck.udfs.runtime.compiled import kernel

# Where groups share a detector, it has each row's group as one more column.
GROUP = Reading(Field("per", "BIGINT"), Kind.INTEGER, Role.KEY, is_given=True, is_hashed=True)


class Encoded:
    def __init__(self, batch: Batch, readings: Sequence[Reading], fields: Sequence[Field | None] = ()) -> None:
        """Read a batch. For new rows, `fields` stand for those of the readings, with None for one that they lack."""
        self.batch = batch
        self._readings = readings
        self._columns = [
            batch.columns[field] if field else Column(reading.field, pa.nulls(batch.rows, _type_of(reading)))
            for reading, field in zip(readings, fields or [each.field for each in readings], strict=True)
        ]
        self._texts: dict[int, Texts] = {}
        self.values = [
            reading.values(column, partial(self.texts, index))
            for index, (reading, column) in enumerate(zip(readings, self._columns, strict=True))
        ]
        self._sizes = list(map(_largest_size, self.values))
        self._is_finite = np.isfinite(self._sizes)
        self._suspect: list[int] = np.flatnonzero(~self._is_finite).tolist()
        self.infinite = [index for index in self._suspect if np.isinf(self.values[index]).any()]

    def column(self, index: int) -> Column:
        return self._columns[index]

    def texts(self, index: int) -> Texts:
        if index not in self._texts:
            self._texts[index] = Texts(*self._columns[index].distinct_texts())
        return self._texts[index]

    @cached_property
    def keys(self) -> Words:
        """The key of each row's `per` group."""
        return group_keys(self.batch.keys) if self.batch.keys else np.zeros(self.batch.rows, np.uint64)

    @cached_property
    def has_infinity(self) -> Bools:
        columns = np.array([np.zeros(self.batch.rows), *(self.values[index] for index in self.infinite)])
        return np.asarray(np.isinf(columns).any(axis=0))

    @cached_property
    def has_value(self) -> Bools:
        """Whether each row has a value to judge. Identifiers count only in a table that has nothing else."""
        indices = [index for index, each in enumerate(self._readings) if each.role not in UNUSED_ROLES]
        indices = indices or list(range(len(self.values)))
        has_value = np.full(self.batch.rows, self._is_finite[indices].any())
        for index in indices:
            if has_value.all():
                break
            has_value |= self.values[index] == self.values[index]
        return has_value

    def is_before(self, since: Since | None) -> Bools:
        """Whether each row's time is known, and earlier than `since`."""
        if since is None:
            return np.zeros(self.batch.rows, bool)
        ahead = np.full(self.batch.rows, np.nan)
        for reading, values in zip(self._readings, self.values, strict=True):
            if reading.is_time and since.time_column in (None, reading.field.name):
                start = since.instant if "ZONE" in reading.field.sql_type else since.clock
                ahead = np.fmax(ahead, np.where(are_telltale_times(values), np.nan, values - start))
        return ahead < 0

    def unreadable(self) -> list[str]:
        """The columns that hold a NaN or an infinity."""
        return [
            self._readings[index].field.name
            for index in self._suspect
            if pa.types.is_floating((values := self._columns[index].values).type)
            and np.count_nonzero(~np.isfinite(self.values[index])) > values.null_count
        ]

    def rows(self, features: Sequence[Feature], chosen: Ints | None) -> Rows:
        """Give all rows, or the chosen ones, as checks see them."""
        values: list[Floats] = self.values
        if len(features) > len(values):
            values = [*values, read_only(self.keys.astype(np.float64))]
        if chosen is None:
            return Rows(features, values, self.texts, self.infinite, self._sizes)

        def texts(index: int) -> Texts:
            return self.texts(index)._replace(indices=self.texts(index).indices[chosen])

        return Rows(features, [read_only(each[chosen]) for each in values], texts, self.infinite, self._sizes)


@kernel
def _largest_size(values: Floats) -> float:
    """The greatest absolute value, or NaN if there is one. Without their signs, the bits of doubles sort that way."""
    largest = np.uint64(0)
    for row in range(len(values)):
        largest = max(largest, np.float64(abs(values[row])).view(np.uint64))
    return np.uint64(largest).view(np.float64)


def _type_of(reading: Reading) -> pa.DataType:
    return pa.large_string() if reading.field.kind is Kind.TEXT else pa.float64()
