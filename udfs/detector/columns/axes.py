"""An axis sorts rows into classes by one column. One or two axes define peer groups."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Words
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import Condition
from oddduck.udfs.detector.counts import KeyIndex, keys_of
from oddduck.udfs.detector.rows import Row, Rows, Sample
from oddduck.udfs.runtime.compiled import kernel

_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")  # from 1970-01-01
LATEST_TIME = 1e12  # seconds, which is far beyond the year 9999


@dataclass(frozen=True, eq=False)
class Labels:
    """An axis with a class for each value."""

    feature: Feature

    def classes(self, rows: Rows) -> Floats:
        """Each row's class, or NaN for a row that is in none."""
        return rows.values[self.feature.index]

    def condition(self, row: Row) -> Condition:
        """Selects the row's class."""
        return self.feature.wording.equal(row.text(self.feature) or "")


@dataclass(frozen=True, eq=False)
class Groups:
    """An axis with a class for each `per` group, where the groups share a detector."""

    feature: Feature

    def classes(self, rows: Rows) -> Floats:
        return rows.values[self.feature.index]

    def condition(self, row: Row) -> Condition:
        return Condition("", "")  # every peer group names it


@dataclass(frozen=True, eq=False)
class Ranges:
    """An axis of ranges: class c holds the values from edges[c] up to, but without, edges[c + 1]."""

    feature: Feature
    edges: Floats

    def __post_init__(self) -> None:
        if len(self.edges) < 2:
            raise ValueError("ranges lack their edges")

    def classes(self, rows: Rows) -> Floats:
        return rows.memo(self, lambda: _classes(self.edges, rows.values[self.feature.index]))

    def condition(self, row: Row) -> Condition:
        place = int(self.classes(row.rows)[row.place])
        return self.spanning(place, place)

    @cached_property
    def _conditions(self) -> dict[tuple[int, int], Condition]:
        return {}

    def spanning(self, first: int, last: int) -> Condition:
        """Selects these classes and those between."""
        if (first, last) not in self._conditions:
            self._conditions[first, last] = self._spanning(first, last)
        return self._conditions[first, last]

    def _spanning(self, first: int, last: int) -> Condition:
        low, high = self.edges.item(first), self.edges.item(last + 1)
        if math.isinf(low) or math.isinf(high):
            operator, words, edge = ("<", "below", high) if math.isinf(low) else (">=", "from", low)
            wording = self.feature.wording
            return Condition(f"{wording.name} {words} {wording.text(edge, 15)}", wording.compared(operator, edge))
        return self.feature.wording.within(low, high)


@dataclass(frozen=True, eq=False)
class Cycle:
    """An axis whose classes are the hours of the day or the days of the week, in UTC."""

    feature: Feature
    is_weekly: bool

    def classes(self, rows: Rows) -> Floats:
        def compute() -> Floats:
            unit, count = (SECONDS_PER_DAY, 7) if self.is_weekly else (3600, 24)
            places = np.floor(rows.values[self.feature.index] / unit)
            return places - count * np.floor(places / count)

        return rows.memo((self.feature.index, "cycle", self.is_weekly), compute)

    def condition(self, row: Row) -> Condition:
        place, wording = int(self.classes(row.rows)[row.place]), self.feature.wording
        has_zone = "TIME ZONE" in self.feature.field.sql_type
        utc = f"make_timestamp(epoch_us({wording.sql}))" if has_zone else wording.sql
        if self.is_weekly:
            return Condition(f"{wording.name} on a {_WEEKDAYS[place]}", f"dayofweek({utc}) = {(place + 4) % 7}")
        return Condition(f"{wording.name} in hour {place} of the day", f"hour({utc}) = {place}")


@dataclass(frozen=True, eq=False)
class SeriesScope:
    """The rows that have a time, and belong to one of some series."""

    time: Feature
    keys: tuple[Feature, ...]  # the labels that tell the series apart
    series: Words

    def has(self, rows: Rows) -> Bools:
        def compute() -> Bools:
            is_timed = np.abs(rows.values[self.time.index]) < LATEST_TIME
            return is_timed & (KeyIndex(self.series).places(series_keys(rows, self.keys)) >= 0)

        return rows.memo(self, compute)


def series_keys(rows: Rows, keys: tuple[Feature, ...]) -> Words:
    if not keys:
        return np.zeros(rows.count, np.uint64)
    return rows.memo(("series", keys), lambda: keys_of([rows.values[key.index] for key in keys]))


Axis = Labels | Groups | Ranges | Cycle
Kept = TypeVar("Kept")


def is_period(axis: Axis) -> bool:
    return isinstance(axis, Ranges) and axis.feature.role is Role.TIME


def equidepth_edges(ordered: Floats, count: int) -> Floats:
    """Cut sorted values into at most `count` equi-depth ranges. Cuts move to wide gaps nearby, to keep clusters whole.

    >>> equidepth_edges(np.array([1.0, 2, 3, 10, 11, 12, 13, 14]), 2).tolist()
    [1.0, 6.5, 14.5]
    """
    half_gaps = np.diff(ordered / 2)
    cuts = np.flatnonzero(half_gaps)
    if len(cuts) >= count:
        depth = len(half_gaps) // count
        first = (len(half_gaps) - depth * (count - 1)) // 2
        windows = half_gaps[first : first + depth * (count - 1)].reshape(count - 1, depth)
        nearness = 1.25 - np.abs(np.arange(depth) * (2 / depth) - 1.0137)  # lopsided, so even steps never tie
        cuts = first + depth * np.arange(count - 1) + (windows * nearness).argmax(axis=1)
        cuts = cuts[half_gaps[cuts] > 0]
    last_half_gap = half_gaps[half_gaps > 0][-1:].sum()
    return np.concatenate([ordered[:1], ordered[cuts] + half_gaps[cuts], ordered[-1:] + last_half_gap])


def readable(axis: Kept, sample: Sample) -> Kept | Ranges:
    """Give an axis of ranges readable edges. It is made once, so that checks share its classes."""
    if not isinstance(axis, Ranges):
        return axis
    return sample.memo((axis, "readable"), lambda: _with_short_edges(axis, sample.ordered(axis.feature)))


def _with_short_edges(axis: Ranges, ordered: Floats) -> Ranges:
    """Move edges to short numbers that keep the sample's classes, and that are no row's own value unless whole."""
    feature, edges = axis.feature, axis.edges.copy()
    if feature.decimals == 0:
        unit = SECONDS_PER_DAY if feature.kind is Kind.DATE else 1.0
        return Ranges(feature, np.ceil(edges / unit) * unit)
    margin = (ordered[-1] - ordered[0]) / 1000
    padded = np.concatenate([ordered[:1] - margin, ordered, ordered[-1:] + margin])
    places = np.searchsorted(padded, edges).clip(1, len(padded) - 1)
    for place, (below, above) in enumerate(zip(padded[places - 1].tolist(), padded[places].tolist(), strict=True)):
        if math.isfinite(edges[place]):
            edges[place] = short_number(below, above)
    return Ranges(feature, edges)


def short_number(below: float, above: float) -> float:
    """The number of fewest digits that lies between two others.

    >>> short_number(12.31, 12.78)
    12.5
    """
    middle = below / 2 + above / 2
    candidates = (float(f"{middle:.{digits}g}") for digits in range(1, 16))
    return next((each for each in candidates if below < each < above), above)


@kernel
def _classes(edges: Floats, values: Floats) -> Floats:
    places = np.zeros(len(values), np.uint32)
    left = len(edges) - 1
    while left > 1:  # every row's binary search advances together, without branches
        half = np.uint32(left // 2)
        for row in range(len(values)):
            places[row] += half * np.uint32(values[row] >= edges[places[row] + half])
        left -= left // 2
    classes = np.empty(len(values))
    for row in range(len(values)):
        classes[row] = places[row] if edges[0] <= values[row] < edges[-1] else np.nan
    return classes
