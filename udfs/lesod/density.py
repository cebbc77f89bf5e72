"""The definitions that both steps share: neighbours, their weights and the bandwidth."""

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.simd import load, splat, store
from oddduck.udfs.runtime.vector_math import DOUBLES, if_below, total

TIE = 1e-12  # distances this close are equal
SERIES_LIMIT = 4.0  # beyond this argument cancellation costs a density's power series too many digits
DISTANCES_PER_TASK = 1 << 26  # some hundredths of a second
_WIDTH = 0.5  # the paper's c
_FLOOR = 1e-5  # the paper's epsilon


@bare_subroutine
def sharpness(reach: float, shortest: float, longest: float, narrowing: float) -> float:
    """1 / (2 h^2) for a row whose mean distance to its neighbours is `reach`.

    The kernel is wide where the data are dense. A row beyond the reference rows' longest reach gets
    the narrowest kernel.
    """
    bandwidth = narrowing * _WIDTH * (max(longest - reach, 0.0) + shortest + _FLOOR)
    return 0.5 / (bandwidth * bandwidth)


@bare_subroutine
def share_ties(distances: Floats, weights: Floats, size: int, radius: float, k: int) -> None:
    """Turn counts of rows into neighbour weights that sum to k. Rows at `radius` share what the closer leave.

    Both arrays must have a vector of room after `size`.
    """
    inner, outer = radius - TIE, radius + TIE
    store(distances, size, splat(np.inf))
    closer = within = splat(0.0)
    for at in range(0, size, DOUBLES):
        distance, count = load(distances, at), load(weights, at)
        closer = closer + if_below(distance, inner, count, 0)
        within = within + if_below(outer, distance, 0, count)
    share = (k - total(closer)) / total(within - closer)
    for at in range(0, size, DOUBLES):
        distance, count = load(distances, at), load(weights, at)
        store(weights, at, if_below(distance, inner, count, if_below(outer, distance, 0, count * share)))
