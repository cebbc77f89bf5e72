"""Recognises and reads text columns that hold dates or timestamps."""

import re
from collections import Counter
from contextlib import suppress
from enum import Enum
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.evaluate import evaluated
from oddduck.udfs.profile.patterns import regex

DATE_LIKE = r"^ *(\d{1,4}[-/. ]\w{1,9}[-/. ]\d|[A-Za-z]{3,9} \d\d?, \d)"
_PARTS = {
    "%Y": r"\d{4}",  # two digits would leave the century to a guess
    "%m": r"(0?[1-9]|1[0-2])",
    "%d": r"(0?[1-9]|[12]\d|3[01])",
    "%b": r"[A-Za-z]{3}",
    "%B": r"[A-Za-z]{3,9}",
    ".": "[.]",
}
_CLOCK = r"\d\d?:\d\d(:\d\d([.]\d+)?)?"
_ZONE = r"(Z| UTC|[-+]\d\d(:?\d\d)?)"
_CLOCK_FORMATS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_STRICT_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d([.]\d{1,6})?)?)?$"
_EITHER_ORDER = r"^ *(0?[1-9]|1[0-2])[-/](0?[1-9]|1[0-2])[-/]\d{4}"
# Three in five ordinary dates show whether the day comes first. Far fewer than that may be slips of the pen.
_LEAST_SHARE_PROVING = 0.05
_MOST_CONTRADICTING = 0.2  # for each value that proves the order


class DateNotation(Enum):
    """How dates are written, as strptime's format. A time of day may follow. Models store the names."""

    ISO = "%Y-%m-%d"
    ISO_WITH_ZONE = "%Y-%m-%d%z"
    YEAR_FIRST = "%Y/%m/%d"
    DAY_FIRST = "%d/%m/%Y"
    MONTH_FIRST = "%m/%d/%Y"
    DAY_FIRST_WITH_DASHES = "%d-%m-%Y"
    MONTH_FIRST_WITH_DASHES = "%m-%d-%Y"
    DAY_FIRST_WITH_DOTS = "%d.%m.%Y"
    SHORT_MONTH_WITH_DASHES = "%d-%b-%Y"
    SHORT_MONTH = "%d %b %Y"
    FULL_MONTH = "%d %B %Y"
    SHORT_MONTH_FIRST = "%b %d, %Y"
    FULL_MONTH_FIRST = "%B %d, %Y"

    @cached_property
    def pattern(self) -> str:
        day = re.sub(r"%[YmdbB]|\.", lambda part: _PARTS[part[0]], self.value.removesuffix("%z"))
        if self is DateNotation.ISO_WITH_ZONE:
            return f"^ *{day}[T ]{_CLOCK}{_ZONE} *$"
        return f"^ *{day}([T ]{_CLOCK})? *$" if self is DateNotation.ISO else f"^ *{day}( {_CLOCK}( [AaPp][Mm])?)? *$"

    @property
    def sql_type(self) -> str:
        return "TIMESTAMP"

    def sql(self, text: str) -> str:
        """The timestamp that the expression `text` holds, or NULL. DuckDB alone would take 1-2-3 for a date."""
        if self is DateNotation.ISO:
            read = f"TRY_CAST({text} AS TIMESTAMP)"
        elif self is DateNotation.ISO_WITH_ZONE:
            read = f"make_timestamp(epoch_us(TRY_CAST({text} AS TIMESTAMPTZ)))"  # in UTC
        else:
            formats = ", ".join(f"'{self.value}{clock}'" for clock in _CLOCK_FORMATS)
            read = f"try_strptime({text}, [{formats}])"
        return f"CASE WHEN regexp_matches({text}, {regex(self.pattern)}) THEN {read} END"

    def read(self, column: Column) -> Floats:
        """Seconds since 1970 in UTC, NaN where there is no date."""
        indices, distinct = column.distinct_texts()
        moments = Column(Field(column.field.column, self.sql_type), self._moments(distinct))
        return np.append(moments.numbers(), np.nan)[indices]

    def _moments(self, texts: pa.Array) -> pa.Array:
        # Arrow reads the commonest form as DuckDB does, without a query for each chunk.
        if self is DateNotation.ISO and pc.match_substring_regex(texts, _STRICT_ISO).false_count == 0:
            with suppress(pa.ArrowInvalid):  # February 30
                return texts.cast(pa.timestamp("us"))
        return evaluated(self.sql("value"), texts)

    def typed(self, seconds: Floats) -> pa.Array:
        """What `sql` gives for the texts that `read` gives these numbers for."""
        microseconds = pa.array(np.round(seconds * 1e6), from_pandas=True).cast(pa.int64(), safe=False)
        return microseconds.view(pa.timestamp("us"))


_RIVALS = {
    DateNotation.DAY_FIRST: DateNotation.MONTH_FIRST,
    DateNotation.DAY_FIRST_WITH_DASHES: DateNotation.MONTH_FIRST_WITH_DASHES,
}
_RIVALS |= {second: first for first, second in _RIVALS.items()}
_HAS_CLOCK = ":"
# Texts that agree in all of these are alike to a DateTally.
TRAITS = (*(notation.pattern for notation in DateNotation), _EITHER_ORDER, _HAS_CLOCK)


class DateTally:
    """Counts the ways in which a text column's values could be dates."""

    def __init__(self) -> None:
        self.counts: Counter[DateNotation] = Counter()
        self._in_either_order: Counter[DateNotation] = Counter()
        self._with_clock: Counter[DateNotation] = Counter()

    def add(self, distinct: pa.Array, counts: pa.Array) -> None:
        is_date_like = pc.match_substring_regex(distinct, DATE_LIKE)
        if not is_date_like.true_count:
            return
        distinct, counts = distinct.filter(is_date_like), counts.filter(is_date_like)
        for notation in DateNotation:
            fits = pc.match_substring_regex(distinct, notation.pattern)
            if not fits.true_count:
                continue
            self.counts[notation] += _total(counts, fits)
            self._with_clock[notation] += _total(counts, pc.and_(fits, pc.match_substring(distinct, _HAS_CLOCK)))
            if notation in _RIVALS:
                is_open = pc.match_substring_regex(distinct, _EITHER_ORDER)
                self._in_either_order[notation] += _total(counts, pc.and_(fits, is_open))
            elif notation is DateNotation.ISO and fits.true_count == len(fits):
                return  # the usual case, and no other notation reads these

    def merge(self, other: "DateTally") -> None:
        self.counts.update(other.counts)
        self._in_either_order.update(other._in_either_order)
        self._with_clock.update(other._with_clock)

    def commonest(self) -> DateNotation:
        return max(DateNotation, key=self.counts.__getitem__)

    def is_order_clear(self, notation: DateNotation) -> bool:
        """Whether the values show that the day and the month come as they do in this notation."""
        if notation not in _RIVALS:
            return True
        proving, contradicting = (
            self.counts[each] - self._in_either_order[each] for each in (notation, _RIVALS[notation])
        )
        is_proven = proving >= _LEAST_SHARE_PROVING * self.counts[notation]
        return is_proven and contradicting <= _MOST_CONTRADICTING * proving

    def kind(self, notation: DateNotation) -> Kind:
        return Kind.TIMESTAMP if 2 * self._with_clock[notation] > self.counts[notation] else Kind.DATE


def _total(counts: pa.Array, holds: pa.Array) -> int:
    return pc.sum(counts.filter(holds), min_count=0).as_py()
