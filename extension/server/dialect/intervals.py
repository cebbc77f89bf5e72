"""Reads an interval as Postgres does."""

import re
from decimal import Decimal
from typing import NamedTuple

from oddduck.server.errors import bad_input

DAY = 86_400_000_000  # in microseconds
_DAYS_IN_MONTH = 30
_SPELLINGS = {
    "microsecond": "us usec usecs usecond useconds microsecond microseconds",
    "millisecond": "ms msec msecs msecond mseconds millisecond milliseconds",
    "second": "s sec secs second seconds",
    "minute": "m min mins minute minutes",
    "hour": "h hr hrs hour hours",
    "day": "d day days",
    "week": "w week weeks",
    "month": "mon mons month months",
    "quarter": "qtr quarter",
    "year": "y yr yrs year years",
    "decade": "dec decs decade decades",
    "century": "c cent century centuries",
    "millennium": "mil mils millennia millennium",
}
UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_MICROSECONDS = {"microsecond": 1, "millisecond": 1000, "second": 10**6, "minute": 6 * 10**7, "hour": 36 * 10**8}
_DAYS = {"day": 1, "week": 7}
_MONTHS = {"year": 12, "decade": 120, "century": 1200, "millennium": 12_000}

_AMOUNT = r"(?:\d{1,20}(?:\.\d*)?|\.\d+)"
_FIELD = re.compile(
    rf"""\s*(?P<sign>[-+]?)\s*(?:
        (?P<hours>\d{{1,20}}):(?P<minutes>[0-5]?\d)(?::(?P<seconds>[0-5]?\d(?:\.\d*)?))?(?![\d.:])
        | (?P<years>\d{{1,9}})-(?P<months>1[01]|0?\d)(?!\S)
        | (?P<amount>{_AMOUNT})(?:\s*(?P<unit>[a-z]+)|(?!\S))
    )[\s,]*""",
    re.VERBOSE,
)
_ISO_UNITS = "year", "month", "week", "day", "hour", "minute", "second"
_ISO_8601 = re.compile(
    r"P(?=.)(?:({0})Y)?(?:({0})M)?(?:({0})W)?(?:({0})D)?(?:T(?:({0})H)?(?:({0})M)?(?:({0})S)?)?".format(f"-?{_AMOUNT}")
)


class Interval(NamedTuple):
    months: int
    days: int
    microseconds: int

    def for_duckdb(self) -> str:
        return f"{self.months} months {self.days} days {self.microseconds} microseconds"


def read(text: str) -> Interval:
    """Reads '2 mons', '1 day 02:00:00', '@ 1.5 hr ago', '1-6' and 'P1Y2M'."""
    words = text.strip().lower().removeprefix("@")
    sign = -1 if words.endswith(" ago") else 1
    if iso := _ISO_8601.fullmatch(text):
        amounts = [(unit, Decimal(amount)) for unit, amount in zip(_ISO_UNITS, iso.groups(), strict=True) if amount]
    else:
        amounts = _amounts(words.removesuffix(" ago"))
    units = [unit for unit, _ in amounts]
    if not units or len(set(units)) < len(units) or {"", "quarter"} & set(units):
        raise bad_input("interval", text)
    parts = [_of_unit(unit, sign * amount) for unit, amount in amounts]
    return Interval(*map(sum, zip(*parts, strict=True)))


def _amounts(words: str) -> list[tuple[str, Decimal]]:
    """Each unit with its amount. The unit is empty where the words make no sense."""
    amounts, place = [], 0
    while place < len(words):
        field = _FIELD.match(words, place)
        if field is None:
            return []
        place, sign = field.end(), field["sign"]
        if field["hours"]:
            clock = {"hour": field["hours"], "minute": field["minutes"], "second": field["seconds"] or "0"}
            amounts += [(unit, Decimal(sign + amount)) for unit, amount in clock.items()]
        elif field["years"]:
            amounts += [("year", Decimal(sign + field["years"])), ("month", Decimal(sign + field["months"]))]
        else:
            amounts.append((_unit(field["unit"], words[place:]), Decimal(sign + field["amount"])))
    return amounts


def _unit(word: str | None, rest: str) -> str:
    """The unit of an amount. A bare number counts days before a clock time, and seconds at the end."""
    if word:
        return UNITS.get(word, "")
    if re.match(r"[-+]?\d+:", rest):
        return "day"
    return "" if rest else "second"


def _of_unit(unit: str, amount: Decimal) -> Interval:
    if unit in _MICROSECONDS:
        return Interval(0, 0, round(amount * _MICROSECONDS[unit]))
    if unit in _MONTHS:
        return Interval(round(amount * _MONTHS[unit]), 0, 0)
    months = int(amount) if unit == "month" else 0
    days = (amount - months) * _DAYS.get(unit, _DAYS_IN_MONTH)
    return Interval(months, int(days), round((days - int(days)) * DAY))
