"""The periods of a result, with and without rows."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.series.cycles import DAY
from oddduck.udfs.series.ragged import Ragged

# NumPy's unit, how many of it make a period, and how many lie between 1970 and the start of one.
UNITS = {
    "minute": ("m", 1, 0),
    "hour": ("h", 1, 0),
    "day": ("D", 1, 0),
    "week": ("D", 7, 4),
    "month": ("M", 1, 0),
    "quarter": ("M", 3, 0),
    "year": ("Y", 1, 0),
}
MOST_CELLS = 10_000_000
_LEAST_STRAY_GAP = 60  # periods
_MOST_STRAY_SHARE = 0.2  # of the rows


def period_numbers(moments: Array, every: str) -> Ints:
    """Number the periods from 1970.

    >>> period_numbers(np.array(["1970-01-04", "1970-01-05"], "M8[s]"), "week").tolist()
    [-1, 0]
    """
    unit, count, start = UNITS[every]
    return (moments.astype(f"M8[{unit}]").astype(np.int64) - start) // count


@dataclass(frozen=True)
class Grid:
    """A cell for each group and period, group by group."""

    every: str
    numbers: Ints  # of the periods, ascending
    is_stray: Bools  # for each period: it lies far from all the others, as 1970-01-01 does
    is_skipped: Bools  # for each period
    groups: int
    row_counts: Ints  # for each cell

    @classmethod
    def of(cls, every: str, groups: Ints, numbers: Ints, row_counts: Floats, until: int | None) -> Self:
        """From the summaries, in the order of group and period. Groups are numbered from 0."""
        present, places = np.unique(numbers, return_inverse=True)
        first, last = _main_stretch(present, np.bincount(places, row_counts))
        last = last if until is None else until
        group_count = int(groups[-1]) + 1
        if (last - first + 1) * group_count > MOST_CELLS:
            raise OddduckError(
                f"period_outliers gives at most {MOST_CELLS:,} rows, but there are {last - first + 1:,} {every}s"
                + f" for each of {group_count:,} groups" * (group_count > 1)
                + ". Use a longer period, fewer groups or less history."
            )
        listed = np.union1d(present, np.arange(first, last + 1))
        counts = np.zeros(group_count * len(listed), np.int64)
        counts[groups * len(listed) + np.searchsorted(listed, numbers)] = row_counts
        return cls(every, listed, (listed < first) | (listed > last), np.zeros(len(listed), bool), group_count, counts)

    def skipping(self, spans: Iterable[tuple[datetime, datetime]], time_zone: str) -> Self:
        """Skip the periods from each first moment to its last, and an hour that the clocks leave out or repeat."""
        is_skipped = np.zeros(len(self.numbers), bool)
        for span in spans:
            first, last = period_numbers(np.array(span, "M8[s]"), self.every)
            is_skipped |= (first <= self.numbers) & (self.numbers <= last)
        if self.step < DAY:
            with suppress(ZoneInfoNotFoundError):  # DuckDB knows some more names
                zone = ZoneInfo(time_zone)
                at = np.flatnonzero(~self.is_stray)
                is_skipped[at] |= [
                    zone.utcoffset(t) != zone.utcoffset(t.replace(fold=1)) for t in self.starts[at].tolist()
                ]
        return replace(self, is_skipped=is_skipped)

    @cached_property
    def is_judged(self) -> Bools:
        """For each period."""
        return ~self.is_stray & ~self.is_skipped

    @cached_property
    def filled(self) -> Ints:
        """The cells that have rows, in periods that are judged."""
        return np.flatnonzero(self.row_counts.reshape(self.groups, -1) * self.is_judged)

    @property
    def size(self) -> int:
        return self.groups * len(self.numbers)

    @cached_property
    def starts(self) -> Array:
        """When each period starts."""
        unit, count, start = UNITS[self.every]
        return (self.numbers * count + start).astype(f"M8[{unit}]").astype("M8[s]")

    @cached_property
    def step(self) -> float:
        """About how many seconds a period lasts."""
        unit, count, _ = UNITS[self.every]
        return float(np.array(count, f"m8[{unit}]").astype("m8[s]").astype(np.int64))

    def periods_of(self, cells: Ints) -> Ints:
        return cells % len(self.numbers)

    def times(self, cells: Ints) -> Floats:
        return self.starts[self.periods_of(cells)].astype(np.int64).astype(float)


def _main_stretch(present: Ints, row_counts: Array) -> tuple[int, int]:
    """The first period and the last, but for a few rows that lie beyond a gap much longer than the history."""
    is_apart = np.diff(present) > max(2 * len(present), _LEAST_STRAY_GAP)
    stretches = Ragged.of_runs(np.append(True, is_apart))
    rows = stretches.sum(row_counts)
    main = rows.argmax()
    if rows[main] < (1 - _MOST_STRAY_SHARE) * rows.sum():
        return present[0], present[-1]
    return present[stretches.firsts[main]], present[stretches.lasts[main]]
