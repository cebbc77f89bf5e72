"""What one pass over the source learns of a column, in bounded memory."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.numeric_text import NumberTally

MOST_CATEGORIES = 100_000
_MOST_INTEGERS_COMPARED = 1 << 20


class NumericTally:
    def __init__(self, field: Field) -> None:
        self.field = field
        self.present = 0  # values that are neither NULL nor NaN
        self.low, self.high = np.inf, -np.inf
        # Held only while they might all differ, which would mark an identifier.
        self._integers: list[Column] | None = [] if field.kind is Kind.INTEGER and not field.element else None

    def add(self, column: Column) -> None:
        values = column.numbers()
        present, low, high = len(values), values.min(), values.max()
        if np.isnan(low):
            present -= int(np.count_nonzero(np.isnan(values)))
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if self._integers is not None:
            if max(-low, high) < 2**53 and present > high - low + 1:
                self._integers = None
            elif self.present < _MOST_INTEGERS_COMPARED:
                self._integers.append(column)
        self.present += present
        self.low, self.high = float(np.fmin(self.low, low)), float(np.fmax(self.high, high))

    @property
    def constant(self) -> bool:
        return bool(self.low == self.high)

    def all_distinct(self) -> bool:
        if not self._integers:
            return False
        values = pa.concat_arrays([column.values for column in self._integers]).drop_null()
        if pa.types.is_struct(values.type):
            return len(pc.unique(values.field("text"))) == len(values)
        ordered: Floats = np.sort(values.to_numpy())
        return bool((ordered[1:] != ordered[:-1]).all())


class TextTally:
    def __init__(self, field: Field) -> None:
        self.field = field
        self.present = 0
        self.characters = 0
        self.with_spaces = 0
        self.numbers = NumberTally()
        self.values: pa.Array | None = pa.array([], pa.large_string())  # each once; None if too many

    def add(self, column: Column) -> None:
        counted = column.texts().drop_null().value_counts()
        if not len(counted):
            return
        distinct, counts = counted.field("values"), counted.field("counts")
        self.present += pc.sum(counts).as_py()
        self.characters += pc.sum(pc.multiply(pc.utf8_length(distinct), counts)).as_py()
        self.with_spaces += pc.sum(counts.filter(pc.match_substring(distinct, " ")), min_count=0).as_py()
        if self.field.sql_type != "UUID":
            self.numbers.add(distinct, counts)
        if self.values is not None:
            merged = pc.unique(pa.concat_arrays([self.values, distinct]))
            self.values = merged if len(merged) <= MOST_CATEGORIES else None

    @property
    def distinct(self) -> int | None:
        """The number of different values, or None beyond MOST_CATEGORIES."""
        return None if self.values is None else len(self.values)

    @property
    def constant(self) -> bool:
        return self.distinct == 1


Tally = NumericTally | TextTally


def tally_for(field: Field) -> Tally:
    return TextTally(field) if field.kind is Kind.TEXT else NumericTally(field)
