"""Reads an interval as Postgres does."""

import re
from decimal import Decimal
from typing import NamedTuple

from oddduck.server.errors import bad_input, unsupported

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

_LONGEST_TEXT = 256
_FIELD = re.compile(r"\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+))\s*([a-z]+)[\s,]*")
# The forms without units, and how each is spelt out.
_SHORTHANDS = {
    r"([-+])\s+": r"\1",
    r"(?<!\S)([-+]?)(\d+)-(1[01]|0?\d)(?!\S)": r"\1\2 years \1\3 months",
    r"(\d)\s+(?=[-+]?\d+:)": r"\1 days ",
    r"([-+]?)(\d+):([0-5]?\d)(?::([0-5]?\d(?:\.\d*)?))?(?![\d.:])": r"\1\2 hours \1\3 minutes \g<1>0\4 seconds ",
    r"([\d.])$": r"\1 seconds",
}


class Interval(NamedTuple):
    months: int
    days: int
    microseconds: int


def read(text: str) -> Interval:
    """Reads '2 mons', '1 day 02:00:00', '@ 1.5 hr ago', '1-6' and 'P1Y2M'."""
    words = text[:_LONGEST_TEXT].strip().lower().removeprefix("@")
    sign, words = -1 if words.endswith(" ago") else 1, words.removesuffix(" ago")
    if text.startswith("P"):  # ISO 8601, where M is a month before the T and a minute after it
        calendar, _, clock = words[1:].partition("t")
        words = calendar.replace("m", "mon") + clock
    for shorthand, spelt_out in _SHORTHANDS.items():
        words = re.sub(shorthand, spelt_out, words)
    fields = _FIELD.findall(words)
    amounts = {UNITS.get(word, ""): Decimal(amount) for amount, word in fields}
    is_all_read = len(text) <= _LONGEST_TEXT and not _FIELD.sub("", words)
    if not is_all_read or not 0 < len(amounts) == len(fields) or amounts.keys() & {"", "quarter"}:
        raise bad_input("interval", text)
    parts = [_of_unit(unit, sign * amount) for unit, amount in amounts.items()]
    return Interval(*map(sum, zip(*parts, strict=True)))


def time_unit(word: str) -> str:
    """The usual spelling of a unit that date_trunc takes."""
    if found := UNITS.get(word.lower()) or UNITS.get(word.lower().removesuffix("s")):
        return found
    raise unsupported(f'unit "{word}" not supported')


def _of_unit(unit: str, amount: Decimal) -> Interval:
    if unit in _MICROSECONDS:
        return Interval(0, 0, round(amount * _MICROSECONDS[unit]))
    if unit in _MONTHS:
        return Interval(round(amount * _MONTHS[unit]), 0, 0)
    months = int(amount) if unit == "month" else 0
    days = (amount - months) * _DAYS.get(unit, _DAYS_IN_MONTH)
    return Interval(months, int(days), round((days - int(days)) * DAY))
