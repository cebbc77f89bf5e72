"""The two inner loops of the search. Each returns a bit for every lane of a leaf that is near enough."""

from typing import Any

from oddduck.udfs.arrays import Array
from oddduck.udfs.neighbors.metrics import EUCLIDEAN, accumulate
from oddduck.udfs.neighbors.tree import VECTORS_PER_LEAF, Tree
from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.quads import four, store_four
from oddduck.udfs.runtime.simd import item, lane_count, lanes_below, like, multiply_add, splat

_AXES_BETWEEN_CHECKS = 16


@bare_subroutine
def leaf_width(points: Array) -> int:
    return VECTORS_PER_LEAF * lane_count(points)


@bare_subroutine
def first_lanes(count: int) -> int:
    return -1 if count == 64 else (1 << count) - 1


@bare_subroutine
def _bits(totals: Any, limits: Any, step: int) -> int:
    return (
        lanes_below(totals[0], limits[0])
        | lanes_below(totals[1], limits[1]) << step
        | lanes_below(totals[2], limits[2]) << 2 * step
        | lanes_below(totals[3], limits[3]) << 3 * step
    )


@bare_subroutine
def totals_below(totals: Array, at: int, limit: float) -> int:
    """Among the leaf's worth of totals that starts at `at`."""
    each = splat(like(totals, limit))
    return _bits(four(totals, at), (each, each, each, each), lane_count(totals))


@bare_subroutine
def _to_box(metric: int, total: Any, points: Any, low: Any, high: Any, zero: Any) -> Any:
    return accumulate(metric, total, max(max(low - points, points - high), zero))  # NaN gives 0


@bare_subroutine
def reach_box(metric: int, tree: Tree, node: int, asking: Array, leaf: int, limits: Array) -> int:
    """The points of a leaf of `asking` whose MINDIST to a node's box is below their limits."""
    axes, width = asking.shape[1], leaf_width(asking)
    a = b = c = d = zero = splat(like(asking, 0))
    for axis in range(axes):
        low, high = splat(item(tree.lows, node * axes + axis)), splat(item(tree.highs, node * axes + axis))
        points = four(asking, (leaf * axes + axis) * width)
        a, b = _to_box(metric, a, points[0], low, high, zero), _to_box(metric, b, points[1], low, high, zero)
        c, d = _to_box(metric, c, points[2], low, high, zero), _to_box(metric, d, points[3], low, high, zero)
    return _bits((a, b, c, d), four(limits, 0), lane_count(asking))


@bare_subroutine
def _to_point(metric: int, has_nulls: bool, total: Any, points: Any, coordinate: Any, zero: Any) -> Any:
    gaps = coordinate - points
    if metric == EUCLIDEAN and not has_nulls:
        return multiply_add(gaps, gaps, total)
    return accumulate(metric, total, max(abs(gaps), zero) if has_nulls else abs(gaps))  # NaN gives 0


@bare_subroutine
def to_points(metric: int, has_nulls: bool, totals: Any, points: Any, coordinate: Any, zero: Any) -> Any:
    return (
        _to_point(metric, has_nulls, totals[0], points[0], coordinate, zero),
        _to_point(metric, has_nulls, totals[1], points[1], coordinate, zero),
        _to_point(metric, has_nulls, totals[2], points[2], coordinate, zero),
        _to_point(metric, has_nulls, totals[3], points[3], coordinate, zero),
    )


@bare_subroutine
def scan_leaf(
    metric: int,
    has_nulls: bool,
    points: Array,
    leaf: int,
    queries: Array,
    one: int,
    two: int,
    limits: Array,
    totals: Array,
) -> bool:
    """Measure a leaf from two rows of `queries` at once, which keeps the processor's units busy.

    True if a point is below either's limit; `totals` then holds the first's totals and the second's.
    """
    axes, width = points.shape[1], leaf_width(points)
    zero = splat(like(points, 0))
    first = second = (zero, zero, zero, zero)
    first_limit, second_limit = splat(item(limits, one)), splat(item(limits, two))
    axis = 0
    while axis < axes:
        pause = axes if axes - axis < _AXES_BETWEEN_CHECKS * 3 // 2 else axis + _AXES_BETWEEN_CHECKS
        while axis < pause:
            found = four(points, (leaf * axes + axis) * width)
            first = to_points(metric, has_nulls, first, found, splat(item(queries, one * axes + axis)), zero)
            second = to_points(metric, has_nulls, second, found, splat(item(queries, two * axes + axis)), zero)
            axis += 1
        if not (lanes_below(_least(first), first_limit) | lanes_below(_least(second), second_limit)):
            return False
    store_four(totals, 0, first)
    store_four(totals, width, second)
    return True


@bare_subroutine
def _least(vectors: Any) -> Any:
    return min(min(vectors[0], vectors[1]), min(vectors[2], vectors[3]))


@bare_subroutine
def measure_from_origin(metric: int, points: Array, leaf: int, totals: Array) -> None:
    axes, zero = points.shape[1], splat(like(points, 0))
    found = (zero, zero, zero, zero)
    for axis in range(axes):
        found = to_points(metric, True, found, four(points, (leaf * axes + axis) * leaf_width(points)), zero, zero)
    store_four(totals, 0, found)
