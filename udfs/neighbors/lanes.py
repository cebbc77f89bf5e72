"""The two inner loops of the search. A leaf's points fill the lanes of one quad."""

from typing import Any

from oddduck.udfs.arrays import Array
from oddduck.udfs.neighbors.metrics import EUCLIDEAN, accumulate
from oddduck.udfs.neighbors.tree import Tree
from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.simd import item, lanes_below, load_quad, multiply_add, quad_lane_count, splat_quad, store

_AXES_BETWEEN_CHECKS = 16


@bare_subroutine
def reach_box(metric: int, tree: Tree, node: int, asking: Array, leaf: int, limits: Array) -> int:
    """The points of a leaf of `asking` whose MINDIST to a node's box is below their limits."""
    axes, width = asking.shape[1], quad_lane_count(asking)
    totals = splat_quad(asking.dtype.type(0))
    for axis in range(axes):
        low, high = item(tree.lows, node * axes + axis), item(tree.highs, node * axes + axis)
        points = load_quad(asking, (leaf * axes + axis) * width)
        totals = accumulate(metric, totals, max(max(low - points, points - high), 0))  # NaN gives 0
    return lanes_below(totals, load_quad(limits, 0))


@bare_subroutine
def add_gaps(metric: int, has_nulls: bool, totals: Any, gaps: Any, zero: Any) -> Any:
    """Add gaps of either sign to running totals. With `has_nulls`, NaN adds nothing."""
    if metric == EUCLIDEAN and not has_nulls:
        return multiply_add(gaps, gaps, totals)
    return accumulate(metric, totals, max(abs(gaps), zero))


@bare_subroutine
def scan_leaf(
    metric: int, has_nulls: bool, points: Array, queries: Array, one: int, two: int, limits: Array, totals: Array
) -> bool:
    """Measure a leaf's points from two rows of `queries` at once, which keeps the processor's units busy.

    True if a point is below either's limit; `totals` then holds the first's totals and the second's.
    """
    axes, width = len(points), quad_lane_count(points)
    first = second = zero = splat_quad(points.dtype.type(0))
    axis = 0
    while axis < axes:
        pause = axes if axes - axis < _AXES_BETWEEN_CHECKS * 3 // 2 else axis + _AXES_BETWEEN_CHECKS
        while axis < pause:
            found = load_quad(points, axis * width)
            first = add_gaps(metric, has_nulls, first, found - item(queries, one * axes + axis), zero)
            second = add_gaps(metric, has_nulls, second, found - item(queries, two * axes + axis), zero)
            axis += 1
        if not (lanes_below(first, item(limits, one)) | lanes_below(second, item(limits, two))):
            return False
    store(totals, 0, first)
    store(totals, width, second)
    return True
