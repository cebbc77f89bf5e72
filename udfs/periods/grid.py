"""The periods of a result, with and without rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.errors import OddduckError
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
    """A cell for each group and period, group by group. `filled` cells have rows, and so have a summary."""

    every: str
    numbers: Ints  # of the periods, ascending
    is_stray: Bools  # for each period: it lies far from all the others, as 1970-01-01 does
    groups: int
    filled: Ints  # ascending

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
        filled = groups * len(listed) + np.searchsorted(listed, numbers)
        return cls(every, listed, (listed < first) | (listed > last), group_count, filled)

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

    @cached_property
    def summaries(self) -> Ragged:
        """Those of each group."""
        return Ragged.of_lengths(np.bincount(self.filled // len(self.numbers)))


def _main_stretch(present: Ints, row_counts: Array) -> tuple[int, int]:
    """The first period and the last, but for a few rows that lie beyond a gap much longer than the history."""
    is_apart = np.diff(present) > max(2 * len(present), _LEAST_STRAY_GAP)
    stretches = Ragged.of_runs(np.append(True, is_apart))
    rows = stretches.sum(row_counts)
    main = rows.argmax()
    if rows[main] < (1 - _MOST_STRAY_SHARE) * rows.sum():
        return present[0], present[-1]
    return present[stretches.firsts[main]], present[stretches.lasts[main]]
