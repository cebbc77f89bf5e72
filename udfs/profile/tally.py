"""What one pass over the source learns of a column, in bounded memory and whatever the row order."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Words
from oddduck.udfs.columns.column import EXACT_INTEGERS, Column, Field, Kind
from oddduck.udfs.columns.roles import name_words
from oddduck.udfs.profile.dates import DateTally
from oddduck.udfs.profile.notations import TextNotation
from oddduck.udfs.profile.numbers import NumberTally
from oddduck.udfs.profile.verdict import Verdict

MOST_CATEGORIES = 100_000
_MOST_CATEGORY_BYTES = 1 << 24  # of a column's different values together
_LONGEST_SHIFTED = 1e70  # what Arrow's decimals hold
_MOST_INTEGERS_COMPARED = 1 << 20
_MOST_BYTES_WAITING = 1 << 21
_BYTES_PER_ARRAY = 2048  # what a small one really takes
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)


class LongIntegers(NamedTuple):
    """Figures from a sample of a column whose integers are too long for doubles."""

    distinct: int
    sampled: int
    median: int


class _IntegerSample:
    """The values of least hash. Equal values hash alike, so a repeat is kept or dropped as a pair."""

    def __init__(self) -> None:
        self._parts: list[Column] = []
        self._held = 0
        self._cutoff: np.uint64 | None = None
        self._described: LongIntegers | None = None

    def add(self, column: Column) -> None:
        if self._cutoff is not None:
            column = column.take(np.flatnonzero(_scrambled(column) <= self._cutoff))
        self._parts.append(column)
        self._described = None
        self._held += len(column.values)
        if self._held > 1.5 * _MOST_INTEGERS_COMPARED:
            self._thinned()

    def merge(self, other: "_IntegerSample") -> None:
        for column in other._parts:
            self.add(column)

    def all_distinct(self) -> bool:
        if not self._parts:
            return False
        column = self._thinned()
        return _count_distinct(column) == len(column.values)

    def described(self) -> LongIntegers:
        if self._described is None:
            column = self._thinned()
            numbers = column.numbers()
            middle = np.partition(numbers, len(numbers) // 2)[len(numbers) // 2]
            median = int(middle) if np.isfinite(middle) else 0
            self._described = LongIntegers(_count_distinct(column), len(numbers), median)
        return self._described

    def _thinned(self) -> Column:
        values = pa.concat_arrays([part.values for part in self._parts]).drop_null()
        column = Column(self._parts[0].field, values)
        if len(values) > _MOST_INTEGERS_COMPARED:
            hashes = _scrambled(column)
            least = np.argpartition(hashes, _MOST_INTEGERS_COMPARED - 1)[:_MOST_INTEGERS_COMPARED]
            column, self._cutoff = column.take(least), hashes[least[-1]]
        self._parts, self._held = [column], len(column.values)
        return column


def _count_distinct(column: Column) -> int:
    if not pa.types.is_integer(column.values.type):
        return len(column.distinct_texts()[1])
    ordered = np.sort(column.values.to_numpy())  # several times quicker than hashing
    return min(len(ordered), 1) + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _scrambled(column: Column) -> Words:
    if pa.types.is_integer(column.values.type):
        return column.values.fill_null(0).to_numpy().astype(np.uint64) * _SCRAMBLER
    return column.numbers().view(np.uint64) * _SCRAMBLER


class NumericTally:
    def __init__(self, field: Field) -> None:
        self.field = field
        self.present = 0  # values that are neither NULL nor NaN
        self.zeros = 0
        self.low, self.high = np.inf, -np.inf
        # Held only while they might all differ, which would mark an identifier.
        self._integers = _IntegerSample() if field.kind is Kind.INTEGER and not field.element else None

    def add(self, column: Column) -> None:
        values = column.numbers()
        present, low, high = len(values), values.min(), values.max()
        if np.isnan(low):
            present -= int(np.count_nonzero(np.isnan(values)))
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        self._extend(present, low, high)
        if low <= 0 <= high:
            self.zeros += int(np.count_nonzero(values == 0))
        if self._integers:
            self._integers.add(column)

    def merge(self, other: "NumericTally") -> None:
        self._extend(other.present, other.low, other.high)
        self.zeros += other.zeros
        if self._integers and other._integers:
            self._integers.merge(other._integers)
        else:
            self._integers = None

    def _extend(self, present: int, low: float, high: float) -> None:
        self.present += present
        self.low, self.high = min(self.low, float(low)), max(self.high, float(high))  # these pass over a NaN
        # A stray repeat would show here in some row orders and not in others, so it takes many.
        if self._outnumbers_span(times=2):
            self._integers = None

    def _outnumbers_span(self, times: int) -> bool:
        is_exact = self.present > 0 and not self.has_long_integers
        return is_exact and self.present > times * (self.high - self.low + 1)

    @property
    def has_long_integers(self) -> bool:
        return self.field.kind is Kind.INTEGER and max(-self.low, self.high) >= EXACT_INTEGERS

    @property
    def long_integers(self) -> LongIntegers | None:
        return self._integers.described() if self._integers and self.present and self.has_long_integers else None

    @property
    def constant(self) -> bool:
        if self.low != self.high:
            return False
        long = self.long_integers
        return long is None or long.distinct == 1

    @property
    def origin(self) -> int:
        """What to count integers from, so that doubles keep the differences between the usual ones."""
        long = self.long_integers
        is_shifted = long and abs(long.median) >= EXACT_INTEGERS and max(-self.low, self.high) < _LONGEST_SHIFTED
        return long.median if long and is_shifted else 0

    def all_distinct(self) -> bool:
        if self._integers is None or self._outnumbers_span(times=1):
            return False
        return self._integers.all_distinct()


class TextTally:
    def __init__(self, field: Field) -> None:
        self.field = field
        self.present = 0
        self.characters = 0
        self.with_spaces = 0
        self.numbers = NumberTally()
        self.dates = DateTally()
        self.values: pa.Array | None = pa.array([], pa.large_string())  # each once; None if too many
        self._waiting: list[pa.StructArray] = []  # values with their counts
        self._bytes_waiting = 0

    def add(self, column: Column) -> None:
        """Count values. They wait for `settle`, so that one which comes in every batch is seldom examined."""
        texts = column.texts().drop_null()
        if self.values is None:  # too few repeat for counting to pay
            counted = pa.StructArray.from_arrays([texts, pa.array(np.ones(len(texts), np.int64))], ["values", "counts"])
        else:
            counted = texts.value_counts()
        self._waiting += [counted] * bool(len(counted))
        self._bytes_waiting += counted.get_total_buffer_size() + _BYTES_PER_ARRAY
        if self._bytes_waiting > _MOST_BYTES_WAITING:
            self.settle()

    def settle(self) -> None:
        if not self._waiting:
            return
        distinct, counts = pa.concat_arrays(self._waiting).flatten()
        self._waiting, self._bytes_waiting = [], 0
        if self.values is not None:  # with more values than that, few repeat
            encoded = distinct.dictionary_encode()
            distinct, counts = encoded.dictionary, pa.array(np.bincount(encoded.indices, counts).astype(np.int64))
        self.present += pc.sum(counts).as_py()
        self.characters += pc.sum(pc.multiply(pc.utf8_length(distinct), counts)).as_py()
        self.with_spaces += pc.sum(counts.filter(pc.match_substring(distinct, " ")), min_count=0).as_py()
        if self.field.sql_type != "UUID":
            self.numbers.add(distinct, counts)
            self.dates.add(distinct, counts)
        self._include(distinct)

    def merge(self, other: "TextTally") -> None:
        other.settle()
        self.present += other.present
        self.characters += other.characters
        self.with_spaces += other.with_spaces
        self.numbers.merge(other.numbers)
        self.dates.merge(other.dates)
        if other.values is None:
            self.values = None
        else:
            self._include(other.values)

    def _include(self, distinct: pa.Array) -> None:
        if self.values is not None:
            merged = pc.unique(pa.concat_arrays([self.values, distinct]))
            self.values = merged if len(merged) <= MOST_CATEGORIES and merged.nbytes <= _MOST_CATEGORY_BYTES else None

    def verdict(self) -> Verdict[TextNotation] | None:
        """How to read the values, if most are numbers, dates or times."""
        return self.numbers.verdict() or self.dates.verdict(self.numbers.present)

    def code_example(self) -> str | None:
        """A value that shows its numbers to be codes, such as postcodes or phone numbers."""
        return self.numbers.code_example("".join(name_words(self.field.name)[-1:]))

    @property
    def distinct(self) -> int | None:
        """The number of different values, or None if they are too many or too long to keep."""
        return None if self.values is None else len(self.values)

    @property
    def constant(self) -> bool:
        return self.distinct == 1


Tally = NumericTally | TextTally


def tally_for(field: Field) -> Tally:
    return TextTally(field) if field.kind is Kind.TEXT else NumericTally(field)
