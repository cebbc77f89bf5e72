"""What a column's name suggests. The values have the last word."""

from functools import lru_cache
from typing import NamedTuple

from oddduck.udfs.columns.roles import name_words

_CALENDAR_RANGES = {
    **dict.fromkeys(("month", "mon", "mnth"), (0, 12)),
    **dict.fromkeys(("weekday", "dow", "dayofweek", "isodow", "wday"), (0, 7)),
    **dict.fromkeys(("day", "dom"), (0, 31)),
    **dict.fromkeys(("doy", "dayofyear", "yday"), (0, 366)),
    **dict.fromkeys(("hour", "hr"), (0, 24)),
    **dict.fromkeys(("quarter", "qtr"), (1, 4)),
    "week": (0, 53),
    "minute": (0, 59),
}
_RATE_WORDS = frozenset({"per", "count", "n", "total", "last", "this", "next", "a"})  # as in orders_per_day
_COUNT_WORDS = _RATE_WORDS | {"num", "of", "in", "by"}
_ANGLE_WORDS = frozenset({"dir", "direction", "angle", "heading", "bearing", "azimuth", "hue", "aspect"})
_CLOCK_WORDS = frozenset({"time", "hhmm", "clock"})
_CODE_WORDS = frozenset(
    {"code", "cd", "zip", "zipcode", "postcode", "type", "status", "category", "class", "kind", "sku", "port"}
    | {"no", "nr", "number", "ref", "store", "region", "department", "dept", "channel", "group"}
)
_END_WORDS = frozenset({"to", "until", "till", "through", "thru", "end", "ends", "expires", "expiry", "expiration"})


class Hints(NamedTuple):
    is_angle: bool
    is_clock: bool
    is_code: bool
    is_year: bool
    is_end: bool  # of a period, which may be open
    legal: tuple[int, int] | None  # the least and greatest value of a part of a date


@lru_cache(maxsize=4096)
def hints_of(name: str) -> Hints:
    """
    >>> hints_of("day_of_week").legal, hints_of("orders_per_day").legal
    ((0, 7), None)
    """
    words = tuple(name_words(name)) or ("",)
    unit = words[0] if words[1:2] == ("of",) else words[-1]
    if words[-3:] == ("day", "of", "year"):
        unit = "doy"
    elif words[-3:] == ("day", "of", "week"):
        unit = "dow"
    if _RATE_WORDS.intersection(words):
        unit = ""
    return Hints(
        is_angle=not _ANGLE_WORDS.isdisjoint(words),
        is_clock=not _CLOCK_WORDS.isdisjoint(words),
        is_code=(words[-1] in _CODE_WORDS or words[-1].endswith(("zip", "code"))) and _COUNT_WORDS.isdisjoint(words),
        is_year=unit in ("year", "yr"),
        is_end=not _END_WORDS.isdisjoint(words),
        legal=_CALENDAR_RANGES.get(unit),
    )
