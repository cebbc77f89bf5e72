"""Fine bins for a quantity within peer groups, so that medians and tails of any number of rows are a GROUP BY.

A key is a peer group's hash in its high bits and a bin in its low ones, so sorted keys are sorted values.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.detector.counts import NO_KEY, Counts
from oddduck.udfs.runtime.compiled import kernel

BIN_BITS = np.uint64(20)
# Like the values of a float: 2 ** 13 even bins on each side, then as many for each doubling, 63 times.
_EVEN_BINS = 2.0**13
_FIRST = np.float64(_EVEN_BINS).view(np.uint64)
_DROPPED_BITS = np.uint64(52 - 13)
_MIDDLE = np.uint64(1 << 19)
_FARTHEST = 2.0**75
_NEAR = 256  # bins on each side: sixteen spreads
_FIRST_NEAR = _MIDDLE - np.uint64(_NEAR)
NO_GROUPS = np.empty(0, np.uint64)


@dataclass(frozen=True)
class Grid:
    """Maps values to the bins of a histogram and back. Bins are even near the origin, and widen far from it.

    >>> grid = Grid(origin=10, width=0.5)
    >>> grid.values(grid.keys(np.array([7.1, 10.0, 1e6]), NO_GROUPS)).tolist()
    [7.0, 10.0, 999946.0]
    """

    origin: float
    width: float

    def keys(self, values: Floats, groups: Words) -> Words:
        return _keys(values, groups, float(self.origin), 1 / self.width)

    def values(self, keys: Words) -> Floats:
        bins = (keys & np.uint64((1 << BIN_BITS) - 1)).view(np.int64) - int(_MIDDLE)
        sizes = ((np.abs(bins).view(np.uint64) << _DROPPED_BITS) + _FIRST).view(np.float64) - _EVEN_BINS
        return self.origin + np.copysign(sizes, bins) * self.width


class Histogram:
    """The rows in each bin of each group. Without groups, most fall near the origin and need no hashing."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._near = np.zeros(2 * _NEAR, np.int64)
        self._counts: Counts | None = None

    def add(self, values: Floats, groups: Words) -> None:
        keys = self._grid.keys(values, groups)
        if not len(groups):
            keys = keys[: _count_near(keys, self._near)]
        if len(keys):
            self._counts = self._counts or Counts()
            self._counts.add(keys)

    def merge(self, other: Self) -> None:
        self._near += other._near
        if self._counts and other._counts:
            self._counts.merge(other._counts)
        else:
            self._counts = self._counts or other._counts

    def items(self) -> tuple[Words, Ints]:
        """The keys, ascending, and their counts; none if there were too many."""
        used = np.flatnonzero(self._near)
        near_keys, near_counts = used.view(np.uint64) + _FIRST_NEAR, self._near[used]
        if not self._counts:
            return near_keys, near_counts
        keys, counts = self._counts.items()
        middle = np.searchsorted(keys, _MIDDLE)
        return np.insert(keys, middle, near_keys), np.insert(counts, middle, near_counts)


@kernel
def _count_near(keys: Words, near: Ints) -> int:
    """Count the keys near the origin, move the others to the front, and return their number."""
    others = 0
    for row in range(len(keys)):
        place = keys[row] - _FIRST_NEAR
        if place < 2 * _NEAR:
            near[place] += 1
        elif keys[row] != NO_KEY:
            keys[others] = keys[row]
            others += 1
    return others


@kernel
def _keys(values: Floats, groups: Words, origin: float, per_width: float) -> Words:
    keys = np.empty(len(values), np.uint64)
    for row in range(len(values)):
        offset = (values[row] - origin) * per_width
        size = abs(offset) if abs(offset) < _FARTHEST else _FARTHEST
        steps = (np.float64(size + (_EVEN_BINS + 0.5)).view(np.uint64) - _FIRST) >> _DROPPED_BITS
        key = _MIDDLE + steps if offset > 0 else _MIDDLE - steps
        keys[row] = key if offset == offset else NO_KEY
    for row in range(len(groups)):
        keys[row] = NO_KEY if groups[row] == NO_KEY else keys[row] | groups[row] >> BIN_BITS << BIN_BITS
    return keys
