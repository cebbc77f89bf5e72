"""A feature's values in its own units, and conditions on them, both as words and as SQL."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from oddduck.udfs.columns.column import SECONDS_PER_DAY, Field, Kind
from oddduck.udfs.detector.features import Feature
from oddduck.udfs.sqlgen.dialects import DUCKDB
from oddduck.udfs.sqlgen.literals import key_subject, string
from oddduck.udfs.sqlgen.subjects import Subject

_DIGITS = 6
_LONGEST_TEXT = 60
_EPOCH = datetime(1970, 1, 1)
_WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_EPOCH_WEEKDAY = 4
_TIMES = (Kind.DATE, Kind.TIMESTAMP, Kind.TIME, Kind.INTERVAL)


@dataclass(frozen=True)
class Condition:
    words: str
    sql: str


class Wording:
    def __init__(self, feature: Feature) -> None:
        self.name, self._kind, self._labels = feature.name, feature.kind, feature.labels
        self._field = feature.field or Field(feature.name, "DOUBLE")
        self._sql = Subject(self._field, feature.notation).sql(DUCKDB)
        self._is_number = self._labels is None and self._kind not in (Kind.BOOLEAN, *_TIMES)
        self._is_decimal = self._field.sql_type.startswith("DECIMAL")

    def text(self, value: float, digits: int = _DIGITS) -> str:
        if value != value:
            return "NULL"
        if self._is_number:
            is_whole = (value.is_integer() or abs(value) >= 10**digits) and abs(value) < 1e15
            return f"{value + 0:.0f}" if is_whole else f"{value:.{digits}g}"
        if self._labels is not None:
            return self.label(self._labels[int(value)] if 0 <= value < len(self._labels) else "")
        if self._kind is Kind.BOOLEAN:
            return "true" if value else "false"
        return _time_text(self._kind, round(value, 0) if digits < _DIGITS else value)

    def exact(self, value: float) -> float:
        """The double nearest to the source's value, which the cast of a long decimal can miss."""
        return float(f"{value:.15g}") if self._is_decimal else value

    def label(self, text: str) -> str:
        if self._kind is Kind.INTEGER:
            return text
        return "'" + (text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "...") + "'"

    def texts(self, *values: float, digits: int = _DIGITS) -> list[str]:
        """With as many digits as it takes to tell the last value from the others."""
        while True:
            texts = [self.text(value, digits) for value in values]
            if texts.count(texts[-1]) == 1 or values[-1] in values[:-1] or digits >= 15:
                return texts
            digits += 3

    @property
    def number_sql(self) -> str:
        """The number that the detector sees."""
        if self._kind not in _TIMES:
            return self._sql if self._field.sql_type == "DOUBLE" else f"{self._sql}::DOUBLE"
        zone = f" - date_part('timezone', {self._sql})" * (self._field.sql_type == "TIME WITH TIME ZONE")
        return f"(epoch({self._sql}){zone})" if zone else f"epoch({self._sql})"

    def equal(self, value: float) -> Condition:
        if self._labels is not None:
            subject = key_subject(self._field)[0]
            subject += "::VARCHAR" * self._field.sql_type.startswith("ENUM")
            sql = f"{subject} = {string(self._labels[int(value)])}"
        elif self._kind is Kind.BOOLEAN:
            sql = f"{self._sql} = {self.text(value)}"
        else:
            sql = self.between(value, value).sql
        return Condition(f"{self.name} = {self.text(value)}", sql)

    def between(self, low: float, high: float) -> Condition:
        subject, bounds = self.number_sql, [literal(low), literal(high)]
        if self._kind is Kind.INTERVAL:
            subject, bounds = self._sql, [f"to_microseconds({round(each * 1e6)})" for each in (low, high)]
        elif self._kind is Kind.INTEGER and max(-low, high) < 2**53:
            subject = self._sql
        if low == high:
            return Condition(f"{self.name} = {self.text(low, 15)}", f"{subject} = {bounds[0]}")
        return Condition(
            f"{self.name} between {self.text(low, 15)} and {self.text(high, 15)}",
            f"{subject} BETWEEN {bounds[0]} AND {bounds[1]}",
        )

    def rounded_out(self, value: float, neighbour: float) -> float:
        """A short number from `value` towards `neighbour`, which it never reaches."""
        value, neighbour = self.exact(value), self.exact(neighbour)
        if self._kind in _TIMES or value.is_integer():
            return value
        rounding = ROUND_CEILING if neighbour > value else ROUND_FLOOR
        for digits in range(4, 16):
            short = float(Context(digits, rounding).create_decimal(Decimal(repr(value))))
            if min(value, neighbour) < short < max(value, neighbour) or short == value:
                return short
        return value

    def nullness(self, is_null: bool) -> Condition:
        if self._kind is Kind.NUMBER and self._labels is None:  # NaN counts as NULL
            sql = f"isfinite({self.number_sql})" + " IS NOT TRUE" * is_null
        else:
            sql = f"{self._sql} IS {'' if is_null else 'NOT '}NULL"
        return Condition(f"{self.name} NULL" if is_null else f"a value in {self.name}", sql)

    def hour(self, hour: int) -> Condition:
        return Condition(f"{self.name} in hour {hour} of the day", f"hour({self._utc}) = {hour}")

    def weekday(self, days_after_epoch: int) -> Condition:
        day = (days_after_epoch + _EPOCH_WEEKDAY) % 7
        return Condition(f"{self.name} on a {_WEEKDAYS[day]}", f"dayofweek({self._utc}) = {day}")

    @property
    def _utc(self) -> str:
        return f"make_timestamp(epoch_us({self._sql}))"


def literal(value: float) -> str:
    """A number that DuckDB reads as exactly this double."""
    if value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    text = repr(value)
    return text if "e" in text or len(text) < 15 else f"{text}e0"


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
