"""A column's values in its own units, and conditions on them, both as words and as SQL."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import NamedTuple

import pyarrow as pa
from rapidfuzz.distance import Prefix

from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.sqlgen.dialects import DUCKDB
from oddduck.udfs.sqlgen.literals import identifier, key_subject, literals, string
from oddduck.udfs.sqlgen.subjects import Subject

_DIGITS = 6
_LONGEST_TEXT = 60
MOST_LISTED = 20  # values in one rule
_EPOCH = datetime(1970, 1, 1)
_TIMES = (Kind.DATE, Kind.TIMESTAMP, Kind.TIME, Kind.INTERVAL)
_UNITS = (("day", SECONDS_PER_DAY), ("hour", 3600.0), ("minute", 60.0), ("second", 1.0))


class Condition(NamedTuple):
    words: str  # empty if it goes without saying
    sql: str


def all_of(conditions: Sequence[Condition]) -> Condition:
    words = " and ".join([each.words for each in conditions if each.words])
    return Condition(words, " AND ".join([each.sql for each in conditions if each.sql]))


def spoken_list(items: Sequence[str], conjunction: str = "and", most: int = 1000) -> str:
    """List some items as a sentence would.

    >>> spoken_list(["a", "b", "c"]), spoken_list("abcde", most=2)
    ('a, b and c', 'a, b and 3 more')
    """
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def number_text(value: float, digits: int = _DIGITS) -> str:
    """Write a number for a sentence, to `digits` significant digits or with all of its whole part.

    >>> number_text(1234567.8), number_text(0.1 + 0.2)
    ('1234568', '0.3')
    """
    is_whole = (value.is_integer() or abs(value) >= 10**digits) and abs(value) < 1e15
    return f"{value + 0:.0f}" if is_whole else f"{value:.{digits}g}"


def duration_unit(seconds: float) -> tuple[str, float]:
    """The unit in which a length of time is told, and its seconds."""
    return next((each for each in _UNITS if abs(seconds) >= 2 * each[1]), _UNITS[-1])


def duration_text(seconds: float) -> str:
    """Write a length of time for a sentence, in the largest unit of which it holds two.

    >>> duration_text(86_000), duration_text(60), duration_text(7)
    ('23.9 hours', '60 seconds', '7 seconds')
    """
    unit, size = duration_unit(seconds)
    count = number_text(seconds / size, 3)
    return f"{count} {unit}" + "s" * (count != "1")


def near_difference(text: str, other: str) -> str:
    """Drop the start of a long text, so that cutting its end spares the place where it differs from another.

    >>> near_difference("a" * 70 + " Berlni", "a" * 70 + " Berlin"), near_difference("Berlni", "Berlin")
    ('...aaaaaaaaaaaaaaa Berlni', 'Berlni')
    """
    start = Prefix.similarity(text, other) - _LONGEST_TEXT // 3
    is_cut = max(len(text), len(other)) > _LONGEST_TEXT and start > _LONGEST_TEXT // 3
    return f"...{text[start:]}" if is_cut else text


def literal(value: float) -> str:
    """A number that DuckDB reads as exactly this double."""
    if value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    text = repr(value)
    return text if "e" in text or len(text) < 15 else f"{text}e0"


class Wording:
    def __init__(self, reading: Reading, decimals: int | None, is_secret: bool = False) -> None:
        self.name, self._is_secret = reading.field.name, is_secret
        self._reading, self._field, self._kind, self._decimals = reading, reading.field, reading.kind, decimals
        self.equal = lru_cache(maxsize=1024)(self._equal)

    def __reduce__(self) -> tuple[type["Wording"], tuple[Reading, int | None, bool]]:
        return Wording, (self._reading, self._decimals, self._is_secret)

    @cached_property
    def sql(self) -> str:
        """The column, or the number or date that is read from its text."""
        return Subject(self._field, self._reading.notation).sql(DUCKDB)

    @cached_property
    def number_sql(self) -> str:
        """The double that the detector sees."""
        if self._reading.origin:
            return f"CAST(CAST({self.sql} AS HUGEINT) - {self._reading.origin} AS DOUBLE)"
        if self._kind not in _TIMES:
            return self.sql if self._field.sql_type == "DOUBLE" else f"CAST({self.sql} AS DOUBLE)"
        if self._field.sql_type == "TIME WITH TIME ZONE":
            return f"(epoch({self.sql}) - date_part('timezone', {self.sql}))"
        return f"epoch({self.sql})"

    def quoted(self, text: str | None) -> str:
        """A cell's text, as a sentence shows it."""
        if text is None:
            return "NULL"
        if self._is_secret:
            return "(secret)"
        if self._field.kind is not Kind.TEXT:
            return text
        return "'" + (text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "...") + "'"

    def text(self, value: float, digits: int = _DIGITS) -> str:
        """A number in the column's own form, such as a date."""
        if value != value:
            return "NULL"
        if self._reading.origin and math.isfinite(value):
            return str(self._reading.origin + round(value))
        if self._kind is Kind.BOOLEAN:
            return "true" if value else "false"
        return _time_text(self._kind, value) if self._kind in _TIMES else number_text(value, digits)

    def castable(self, value: float) -> str:
        """Text that DuckDB casts to this value of the column's type."""
        if self._kind is Kind.INTERVAL:
            return f"{value:.6f} seconds"
        return self.text(value, 15) + "+00" * ("TIME ZONE" in self._field.sql_type)

    def texts(self, *values: float) -> list[str]:
        """Write some values with as many digits as it takes to tell the last from the others."""
        for digits in range(_DIGITS, 17, 3):
            texts = [self.text(value, digits) for value in values]
            if texts.count(texts[-1]) == 1 or values[-1] in values[:-1]:
                break
        return texts

    def rounded(self, value: float) -> float:
        """Round a value to the decimals that the column's values have."""
        return (value if self._decimals is None else round(value, self._decimals)) + 0.0

    def literal(self, value: float) -> str:
        """Write a value as a SQL literal that can be compared with `sql`."""
        if self._kind is Kind.BOOLEAN or self._reading.origin:
            return self.text(value)
        if self._kind is Kind.INTERVAL:
            return f"INTERVAL '{value:.6f}' SECOND"
        if self._kind is Kind.TIME:
            return f"CAST('{self.text(value)}' AS TIME)"
        if self._kind not in _TIMES:
            return literal(value)
        text = _time_text(self._kind, value)
        if "TIME ZONE" in self._field.sql_type:
            return f"CAST('{text}+00:00' AS TIMESTAMPTZ)"
        return f"CAST('{text}' AS {self._kind.name})"

    def compared(self, operator: str, value: float) -> str:
        """SQL that compares the column with a number."""
        is_odd_type = self._field.sql_type in ("FLOAT", "TIME WITH TIME ZONE")
        if is_odd_type or (self._kind in _TIMES and "seconds" in self.text(value)):
            return f"{self.number_sql} {operator} {literal(value)}"
        return f"{self.sql} {operator} {self.literal(value)}"

    @property
    def sides(self) -> tuple[str, str]:
        """The words for less and for greater."""
        return ("before", "after") if self._kind in (Kind.DATE, Kind.TIMESTAMP) else ("below", "above")

    def beyond(self, bound: float, is_upper: bool) -> Condition:
        """The values past a bound, which is shortened as far as the column's decimals allow."""
        inwards = math.floor if is_upper else math.ceil
        if self._kind in (Kind.DATE, Kind.INTEGER):
            unit = SECONDS_PER_DAY if self._kind is Kind.DATE else 1.0
            bound = inwards(bound / unit) * unit
        elif self._decimals is not None and abs(bound) < 1e15 and self._field.sql_type != "FLOAT":
            bound = inwards(bound * 10**self._decimals) / 10**self._decimals
        words = f"{self.name} is {self.sides[is_upper]} {self.text(bound, 15)}"
        return Condition(words, self.compared(">" if is_upper else "<", bound))

    def _equal(self, text: str) -> Condition:
        """The rows whose cell reads as this one's."""
        subject, typed = key_subject(self._field)
        if typed.kind is Kind.TEXT:
            subject = f"CAST({subject} AS VARCHAR)" if typed.sql_type.startswith("ENUM") else subject
            value = string(text)
        else:
            value = text if typed.kind is Kind.INTEGER else literals(typed, pa.array([text], pa.large_string()))[0]
        return Condition(f"{self.name} = {self.quoted(text)}", f"{subject} = {value}")

    def one_of(self, texts: Sequence[str]) -> str | None:
        """SQL for the rows of a text column that read as one of these, unless they are too many to read."""
        listed = ", ".join(map(string, sorted(texts)))
        return f"{key_subject(self._field)[0]} IN ({listed})" if 0 < len(texts) <= MOST_LISTED else None

    def within(self, low: float, high: float) -> Condition:
        """Select the values from `low` up to, but without, `high`."""
        sql = f"{self.compared('>=', low)} AND {self.compared('<', high)}"
        unit = SECONDS_PER_DAY if self._kind is Kind.DATE else 1.0
        if self._decimals == 0 and high - low == unit:
            return Condition(f"{self.name} = {self.text(low, 15)}", sql)
        last = high - unit if self._decimals == 0 and self._kind not in (Kind.TIMESTAMP, Kind.TIME) else high
        return Condition(f"{self.name} between {self.text(low, 15)} and {self.text(last, 15)}", sql)

    def nullness(self, is_null: bool) -> Condition:
        words = f"{self.name} NULL" if is_null else f"a value in {self.name}"
        if self._field.sql_type in ("FLOAT", "DOUBLE"):  # NaN counts as NULL
            return Condition(words, f"coalesce(isnan({self.sql}), true)" if is_null else f"NOT isnan({self.sql})")
        subject = self.sql if self._reading.notation else identifier(self._field)
        return Condition(words, f"{subject} IS {'' if is_null else 'NOT '}NULL")


def _time_text(kind: Kind, seconds: float) -> str:
    try:
        length = timedelta(seconds=abs(seconds))
        if kind is Kind.INTERVAL:
            return "-" * (seconds < 0) + str(length)
        if kind is Kind.TIME:
            return "24:00:00" if seconds == SECONDS_PER_DAY else str((_EPOCH + timedelta(seconds=seconds)).time())
        moment = _EPOCH + math.copysign(1, seconds) * length
    except OverflowError:
        return f"{seconds:.6g} seconds" + " from 1970" * (kind is not Kind.INTERVAL)
    return str(moment.date() if kind is Kind.DATE else moment)
