"""Decides how each column is read: as a magnitude, a label, context, or a position on a circle."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.columns.roles import name_words
from oddduck.udfs.detector.features import Feature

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
_SECONDS_PER_YEAR = 365.25 * SECONDS_PER_DAY
_YEARS_OF_SLACK = 5  # dates are context: only one that is decades away is odd in itself
_FEWEST_FOR_SHAPE = 30
_COMMON_SHARE = 0.3
_STRAY_SHARE = 0.01  # so few values may break a pattern without changing the column's role


class Role(StrEnum):
    NUMBER = "number"
    FLAG = "flag"
    CATEGORY = "category"
    CODE = "code"
    CALENDAR = "calendar"
    MOMENT = "time"
    CLOCK = "clock"
    ANGLE = "angle"
    EMPTY = "empty"


@dataclass(frozen=True)
class Reading:
    role: Role
    why: str
    ordered: Floats  # the sample's values without NULLs, sorted
    resolution: float = 1.0  # the usual step from one value to the next
    knee: float = 0.0  # where the logarithmic scale turns linear; 0 if that scale is of no use
    is_heavy: bool = False  # judged on the logarithmic scale
    period: float = 0.0
    is_hhmm: bool = False
    slack: float = 0.0  # the least spread that the column is taken to have
    legal: tuple[int, int] | None = None
    common: float | None = None  # a value, such as 0, that a large share of the rows have

    @property
    def is_label(self) -> bool:
        return self.role in (Role.FLAG, Role.CATEGORY, Role.CODE)

    @property
    def varies(self) -> bool:
        return bool(len(self.ordered) and self.ordered[0] < self.ordered[-1])

    @property
    def is_measure(self) -> bool:
        return self.role in (Role.NUMBER, Role.CLOCK, Role.ANGLE)


def read(feature: Feature, column: Floats) -> Reading:
    ordered = np.sort(column)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if not len(ordered):
        return Reading(Role.EMPTY, "the sample holds no value", ordered)
    if feature.labels is not None:
        return Reading(Role.CATEGORY, "its values form peer groups", ordered)
    if feature.kind is Kind.BOOLEAN:
        return Reading(Role.FLAG, "its two values form peer groups", ordered)
    starts = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    distinct, counts = ordered[starts[:-1]], starts[1:] - starts[:-1]
    if feature.kind in (Kind.DATE, Kind.TIMESTAMP):
        step = SECONDS_PER_DAY if feature.kind is Kind.DATE else 1.0
        step = max(step, float(np.diff(distinct).min())) if len(distinct) > 1 else step
        why = "it is context for other columns, and odd in itself only when decades away"
        return Reading(Role.MOMENT, why, ordered, step, slack=_YEARS_OF_SLACK * _SECONDS_PER_YEAR)
    number = Reading(Role.NUMBER, "it is a magnitude", ordered, _resolution(distinct, counts))
    if len(distinct) > 1 and counts.max() > _COMMON_SHARE * len(ordered) and len(ordered) >= _FEWEST_FOR_SHAPE:
        common = float(distinct[counts.argmax()])
        number = replace(
            number,
            common=common,
            why=f"it is a magnitude that is often {common:g}" + ", and common zeros are ordinary" * (common == 0),
        )
    if feature.kind is Kind.TIME:
        return replace(number, role=Role.CLOCK, why="times of day wrap at midnight", period=SECONDS_PER_DAY)
    is_whole = feature.kind is not Kind.INTERVAL and bool((distinct == np.floor(distinct)).all())
    return _by_name(number, feature, is_whole) or _by_values(number, feature, distinct, counts) or _with_scale(number)


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(name_words(name)) or ("",)


def _by_name(number: Reading, feature: Feature, is_whole: bool) -> Reading | None:
    """A name only suggests a role: the values must bear it out."""
    words, ordered = _words(feature.name), number.ordered
    strays = int(_STRAY_SHARE * len(ordered) + 0.9) if len(ordered) >= _FEWEST_FOR_SHAPE else 0
    low, high = ordered[strays], ordered[-1 - strays]
    if _ANGLE_WORDS.intersection(words) and low >= 0 and 270 < high <= 360:
        return replace(number, role=Role.ANGLE, why="by its name and range it wraps at 360", period=360.0)
    if not is_whole:
        return None
    if not _RATE_WORDS.intersection(words):
        unit = words[0] if words[1:2] == ("of",) else words[-1]
        legal = _CALENDAR_RANGES.get("doy" if words[-3:] == ("day", "of", "year") else unit)
        if legal and legal[0] <= low and high <= legal[1]:
            why = "by its name and range it is part of a date or time, so it is context"
            return replace(number, role=Role.CALENDAR, why=why, legal=legal, resolution=1.0)
        if unit in ("year", "yr") and low >= 1000 and high <= 2200:
            is_recent = high - low <= _YEARS_OF_SLACK
            return replace(number, why="it is a year", resolution=1.0, slack=_YEARS_OF_SLACK * is_recent)
    is_clock = _CLOCK_WORDS.intersection(words) and low >= 0 and 1200 < high <= 2400
    if is_clock and strays and np.count_nonzero(ordered % 100 >= 60) <= strays:
        why = "by its name and digits it is a time of day as HHMM, which wraps at midnight"
        return replace(number, role=Role.CLOCK, why=why, period=1440.0, is_hhmm=True)
    if words[-1] in _CODE_WORDS and not _COUNT_WORDS.intersection(words) and feature.kind is Kind.INTEGER:
        return Reading(Role.CODE, "its name marks it as a code, which has no magnitude", ordered)
    return None


def _by_values(number: Reading, feature: Feature, distinct: Floats, counts: Ints) -> Reading | None:
    rows = len(number.ordered)
    is_common = counts >= max(5, _STRAY_SHARE * rows)
    if len(distinct) == 2 and (is_common.all() or (distinct[0] == 0 and distinct[1] == 1)):
        return Reading(Role.FLAG, "its two values form peer groups", number.ordered)
    common = distinct[is_common]
    if feature.kind is Kind.INTEGER and 3 <= len(common) <= 20 and counts.min() >= 3:
        steps = np.diff(common)
        is_scattered = steps.max() >= 20 * steps.min() and counts[is_common].sum() >= 0.98 * rows
        if is_scattered and common[0] > 0:
            why = "it has a few whole values at very uneven steps, as codes do"
            return Reading(Role.CODE, why, number.ordered)
    return None


def _resolution(distinct: Floats, counts: Ints) -> float:
    if len(distinct) <= 2:  # no step to go by
        size = abs(distinct[counts.argmax()]) or abs(distinct).max() or 10.0
        return max(float(size) / 10, 1e-305)
    half_steps = distinct[1:] / 2 - distinct[:-1] / 2
    mode = int(counts.argmax())
    if 2 * counts[mode] > counts.sum():
        half_step = half_steps[max(mode - 1, 0) : mode + 1].min()
    else:
        half_step = np.partition(half_steps, len(half_steps) // 4)[len(half_steps) // 4]
    return min(max(2 * float(half_step), 1e-305), 1e305)


def _with_scale(number: Reading) -> Reading:
    """Choose the logarithmic scale where it makes the values likelier under a normal curve (Box and Cox)."""
    ordered = number.ordered
    if len(ordered) < _FEWEST_FOR_SHAPE:
        return number
    negative, not_positive = np.searchsorted(ordered, 0.0), np.searchsorted(ordered, 0.0, "right")
    nonzero = np.concatenate((ordered[:negative], ordered[not_positive:]))
    if len(nonzero) < _FEWEST_FOR_SHAPE / 3:
        return number
    body = nonzero[(np.arange(2.5, 48) / 50 * len(nonzero)).astype(np.intp)]
    sizes = np.abs(body)
    is_positive = not_positive <= max(1, _STRAY_SHARE * len(ordered))
    knee = float(ordered[not_positive] if is_positive else np.sort(sizes)[len(sizes) // 4])
    if body[0] == body[-1] or (is_positive and body[-1] / 1.5 < body[0]):
        return number
    logs = np.log(np.maximum(sizes, knee)) - math.log(knee)
    bent = np.sign(body) * (logs + np.minimum(sizes, knee) / knee)
    largest = sizes.max()
    plain_width = math.log((body / largest).std()) + math.log(largest) - math.log(knee)
    if plain_width - math.log(bent.std()) - logs.mean() > 0.03:
        why = f"{number.why}; its tail is heavy, so it is judged on a logarithmic scale"
        return replace(number, why=why, knee=knee, is_heavy=True)
    return replace(number, knee=knee * is_positive)
