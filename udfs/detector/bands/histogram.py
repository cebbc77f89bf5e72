"""Fine bins for a quantity within peer groups, so that medians and tails of any number of rows are a GROUP BY.

A key is a peer group's hash in its high bits and a bin in its low ones, so sorted keys are sorted values.
"""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Words
from oddduck.udfs.detector.counts import NO_KEY
from oddduck.udfs.runtime.compiled import kernel

BIN_BITS = np.uint64(20)
# Like the values of a float: 2 ** 13 even bins on each side, then as many for each doubling, 63 times.
_EVEN_BINS = 2.0**13
_FIRST = np.float64(_EVEN_BINS).view(np.uint64)
_DROPPED_BITS = np.uint64(52 - 13)
_MIDDLE = np.uint64(1 << 19)
_FARTHEST = 2.0**75
NO_GROUPS = np.empty(0, np.uint64)


@dataclass(frozen=True)
class Grid:
    """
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
