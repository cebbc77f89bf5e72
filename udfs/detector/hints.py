"""What a column's type and name suggest, before its values are seen."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Array
from oddduck.udfs.columns.roles import name_words
from oddduck.udfs.detector.features import Feature

_HINT = np.dtype(
    [
        ("kind", "O"),
        ("has_labels", "?"),
        ("angle", "?"),
        ("year", "?"),
        ("hhmm", "?"),
        ("code", "?"),
        ("legal", "f8", (2,)),  # the least and greatest value of a part of a date; NaN for other names
    ]
)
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
_ANGLE_WORDS = frozenset({"dir", "direction", "angle", "heading", "bearing", "azimuth", "hue", "aspect"})
_CLOCK_WORDS = frozenset({"time", "hhmm", "clock"})
_CODE_WORDS = frozenset(
    {"code", "cd", "zip", "zipcode", "postcode", "type", "status", "category", "class", "kind", "sku", "port"}
    | {"no", "nr", "number", "ref", "store", "region", "department", "dept", "channel", "group", "flight"}
)
_COUNT_WORDS = _RATE_WORDS | {"num", "of", "in", "by"}


def hints_of(features: Sequence[Feature]) -> Array:
    return np.array([(each.kind, each.labels is not None, *_by_name(each.name)) for each in features], _HINT)


@lru_cache(maxsize=4096)
def _by_name(name: str) -> tuple[Any, ...]:
    words = tuple(name_words(name)) or ("",)
    unit = words[0] if words[1:2] == ("of",) else words[-1]
    if words[-3:] == ("day", "of", "year"):
        unit = "doy"
    if _RATE_WORDS.intersection(words):
        unit = ""
    return (
        not _ANGLE_WORDS.isdisjoint(words),
        unit in ("year", "yr"),
        not _CLOCK_WORDS.isdisjoint(words),
        words[-1] in _CODE_WORDS and _COUNT_WORDS.isdisjoint(words),
        _CALENDAR_RANGES.get(unit, (np.nan, np.nan)),
    )
