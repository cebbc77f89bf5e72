"""A column as it arrives from SQL, and its values as numbers or text."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Array, Floats


class Kind(Enum):
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIME = "time"
    INTERVAL = "interval"
    TEXT = "text"
    ARRAY = "array"
    LIST = "list"
    OTHER = "other"


_NUMERIC = r"(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\))"
_KIND_PATTERNS = (
    (r'U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|"NULL"', Kind.INTEGER),
    (r"DECIMAL\((1[6-9]|[23]\d),0\)", Kind.INTEGER),  # as Oracle and Snowflake export theirs
    (_NUMERIC, Kind.NUMBER),
    (r"BOOLEAN", Kind.BOOLEAN),
    (r"DATE", Kind.DATE),
    (r"TIMESTAMP[A-Z_ ]*", Kind.TIMESTAMP),
    (r"TIME[A-Z_ ]*", Kind.TIME),
    (r"INTERVAL", Kind.INTERVAL),
    (r"VARCHAR( COLLATE [\w.]+)?|UUID|ENUM\(.*\)", Kind.TEXT),
    (_NUMERIC + r"\[\d+\]", Kind.ARRAY),
    (_NUMERIC + r"\[\]", Kind.LIST),
)
_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_DOUBLE = pa.float64()
_NUMPY_NUMBERS = frozenset(pa.from_numpy_dtype(code).id for code in "bhiqBHIQfd")
_WIDE_INTEGER = pa.decimal256(75)
EXACT_INTEGERS = 2.0**53  # from here on, a double stands for several
SECONDS_PER_DAY = 86_400.0


@cache
def kind_of(sql_type: str) -> Kind:
    matches = (kind for pattern, kind in _KIND_PATTERNS if re.fullmatch(pattern, sql_type, re.DOTALL))
    return next(matches, Kind.OTHER)


@dataclass(frozen=True)
class Field:
    """A source column, or one element of an array column."""

    column: str
    sql_type: str
    element: int | None = None  # counted from 1, as in SQL
    collation: str = "binary"

    @property
    def name(self) -> str:
        return self.column if self.element is None else f"{self.column}[{self.element}]"

    @property
    def kind(self) -> Kind:
        return kind_of(self.sql_type)


@dataclass(frozen=True)
class Column:
    """Some rows of a field, in their own Arrow type.

    Types that Arrow would damage are a struct of `number` and `text`; see `arrival.py`.
    """

    field: Field
    values: pa.Array

    def take(self, rows: Array | pa.Array) -> "Column":
        return Column(self.field, self.values.take(rows))

    def numbers(self, origin: int = 0) -> Floats:
        """The values as doubles, NaN for NULL; perhaps a read-only view. Integers count from `origin`.

        Dates and timestamps are seconds since 1970 in UTC, times are seconds since midnight, and
        intervals are seconds.
        """
        values = self.values
        if values.type.id in _NUMPY_NUMBERS and not origin:
            return values.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
        if origin and self.field.kind is Kind.INTEGER:
            whole = pc.struct_field(values, "text") if pa.types.is_struct(values.type) else values
            return _doubles(pc.subtract(whole.cast(_WIDE_INTEGER), pa.scalar(origin, _WIDE_INTEGER)))
        if origin:
            return self.numbers() - origin
        if pa.types.is_struct(values.type):
            values = pc.struct_field(values, "number")
        elif pa.types.is_temporal(values.type):
            return _seconds(values)
        elif pa.types.is_decimal(values.type):
            return _nearest_doubles(values)
        return _doubles(values)

    def texts(self) -> pa.Array:
        """The values as text that DuckDB casts back to the same value."""
        values = self.values
        if pa.types.is_struct(values.type):
            values = pc.struct_field(values, "text")
        elif self.field.kind in (Kind.ARRAY, Kind.LIST):  # as a group's key
            lists = values.cast(pa.list_(pa.string())).to_pylist()
            values = pa.array([None if each is None else _list_text(each) for each in lists])
        elif pa.types.is_floating(values.type):
            values = pc.add(values, pa.scalar(0, values.type))  # -0.0 equals 0.0
        elif self.field.kind in (Kind.DATE, Kind.TIMESTAMP):
            return _calendar_texts(values)
        elif self.field.kind is Kind.TIME:  # Arrow cannot write 24:00:00
            is_day_end = _seconds(values) == SECONDS_PER_DAY
            return pc.if_else(is_day_end, "24:00:00", values.cast(pa.string())).cast(pa.large_string())
        return values.cast(pa.large_string())

    def distinct_texts(self) -> tuple[Array, pa.Array]:
        """Each row's index into the different texts, or -1 for NULL; and those texts."""
        is_hashable = not self.values.type.num_fields
        encoded = pc.dictionary_encode(self.values if is_hashable else self.texts())
        distinct = Column(self.field, encoded.dictionary).texts() if is_hashable else encoded.dictionary
        return encoded.indices.fill_null(-1).to_numpy(), distinct


def _list_text(elements: list[str | None]) -> str:
    return "[" + ", ".join(element or "NULL" for element in elements) + "]"


def _doubles(values: pa.Array) -> Floats:
    doubles = values if values.type == _DOUBLE else values.cast(_DOUBLE, safe=False)  # even a cast to itself is slow
    return doubles.to_numpy(zero_copy_only=False)


def _nearest_doubles(decimals: pa.Array) -> Floats:
    """Arrow's own cast is slow, and turns 63.69 into 63.690000000000005."""
    wide = decimals.cast(pa.decimal128(38, decimals.type.scale)) if decimals.type.bit_width != 128 else decimals
    low, high = np.frombuffer(wide.buffers()[1], np.int64, 2 * len(wide), 16 * wide.offset).reshape(-1, 2).T
    numbers = (low + (high + (low < 0)) * 2.0**64) / 10.0**wide.type.scale
    if wide.null_count:
        numbers[wide.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return numbers


def _seconds(values: pa.Array) -> Floats:
    is_date = pa.types.is_date(values.type)
    ticks = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64())
    seconds = _doubles(ticks)
    seconds = seconds * SECONDS_PER_DAY if is_date else seconds / _TICKS_PER_SECOND[values.type.unit]
    # DuckDB stores 'infinity' as the largest tick.
    largest = 2 ** (values.type.bit_width - 1) - 1
    seconds[ticks.fill_null(0).to_numpy() == largest] = np.inf
    seconds[ticks.fill_null(0).to_numpy() == -largest] = -np.inf
    return seconds


def _calendar_texts(values: pa.Array) -> pa.Array:
    seconds = _seconds(values)
    texts = np.datetime_as_string(values.to_numpy(zero_copy_only=False)).astype(np.dtypes.StringDType())
    if pa.types.is_timestamp(values.type):
        texts = np.strings.replace(texts, "T", " ")
        if values.type.unit != "s":
            texts = np.strings.rstrip(np.strings.rstrip(texts, "0"), ".")
        if values.type.tz:
            texts = np.strings.add(texts, "+00")
    texts[seconds == np.inf], texts[seconds == -np.inf] = "infinity", "-infinity"
    return pa.array(texts.astype(object), pa.large_string(), mask=np.isnan(seconds))
