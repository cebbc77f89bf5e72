"""The partition method's bounds, with the tree's leaves as partitions."""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.neighbors.coordinates import Rounding
from oddduck.udfs.neighbors.metrics import accumulate_one, as_distance
from oddduck.udfs.neighbors.tree import Tree
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.work import each, spans

_LEAVES_AT_ONCE = 256


def bounds(tree: Tree, metric: int, rounding: Rounding, ks: Ints) -> tuple[Floats, Floats, Ints]:
    """Each leaf's `lower` and `upper`, between which its rows' k-th distances lie; and its count of rows."""
    lower, upper = np.empty((2, len(tree.sizes)))
    rows = tree.copies.reshape(len(tree.sizes), -1).sum(axis=1, dtype=np.int64)

    def fill(span: tuple[int, int]) -> None:
        scratch = np.empty(int(ks.max()) + 2), np.empty(tree.depth + 2, np.int64)
        _bound(tree, rows, metric, rounding, ks, *span, *scratch, lower, upper)

    each(fill, spans(len(rows), _LEAVES_AT_ONCE))
    return lower, upper, rows


def cutoffs(lower: Floats, rows: Ints, groups: Ints, top: int, group_count: int) -> Floats:
    """For each group, the least `lower` among the leaves of greatest `lower` that hold `top` rows."""
    leaves = np.flatnonzero(lower > 0)
    leaves = leaves[np.lexsort((-lower[leaves], groups[leaves]))]
    held = np.cumulative_sum(rows[leaves], include_initial=True)
    enough = leaves[held[1:] - held[np.searchsorted(groups[leaves], groups[leaves])] >= top]
    found = np.zeros(group_count)
    np.maximum.at(found, groups[enough], lower[enough])
    return found


@bare_kernel
def _bound(
    tree: Tree,
    rows: Ints,
    metric: int,
    rounding: Rounding,
    ks: Ints,
    start: int,
    stop: int,
    least: Floats,
    stack: Ints,
    lower: Floats,
    upper: Floats,
) -> None:
    for leaf in range(start, stop):
        box, k = tree.nodes[leaf], ks[tree.groups[leaf]]
        norm = 0.0
        for axis in range(tree.lows.shape[1]):
            norm = accumulate_one(metric, norm, max(-np.float64(tree.lows[box, axis]), tree.highs[box, axis]))
        slack = rounding.floor + rounding.of_norm * as_distance(metric, norm)
        if rows[leaf] > k:  # the leaf holds its rows' neighbours, and other leaves would seldom lower `upper`
            low, high = 0.0, _between(tree, metric, box, box, True)
        else:
            low = _radius(tree, rows, metric, leaf, k, False, least, stack)
            high = _radius(tree, rows, metric, leaf, k, True, least, stack)
        lower[leaf] = max(low * (1 - rounding.of_distance) - slack, 0.0)
        upper[leaf] = (high + slack) * (1 + rounding.of_distance) if rows[leaf] else 0.0


@bare_subroutine
def _radius(
    tree: Tree, rows: Ints, metric: int, leaf: int, k: int, farthest: bool, least: Floats, stack: Ints
) -> float:
    """The least r for which the leaves within MINDIST r, or MAXDIST r, hold k rows besides one of `leaf`."""
    box = tree.nodes[leaf]
    for place in range(k + 1):
        least[place] = np.inf
    stack[0], pending = tree.groups[leaf], 1
    while pending and rows[leaf]:
        pending -= 1
        node = stack[pending]
        child = tree.children[node]
        if _between(tree, metric, box, node, False) >= least[k]:
            continue
        if child >= 0:
            right_first = _between(tree, metric, box, child + 1, False) < _between(tree, metric, box, child, False)
            stack[pending], stack[pending + 1] = child + (not right_first), child + right_first
            pending += 2
            continue
        distance = _between(tree, metric, box, node, farthest)
        for place in range(k, -1, -1):  # merge in one entry for each of its rows
            earlier = least[place - rows[~child]] if place >= rows[~child] else 0.0
            least[place] = min(least[place], max(earlier, distance))
    return least[k]


@bare_subroutine
def _between(tree: Tree, metric: int, one: int, other: int, farthest: bool) -> float:
    """MAXDIST or MINDIST between two nodes' boxes."""
    total = 0.0
    for axis in range(tree.lows.shape[1]):
        below = np.float64(tree.lows[other, axis]) - tree.highs[one, axis]
        above = np.float64(tree.lows[one, axis]) - tree.highs[other, axis]
        total = accumulate_one(metric, total, -min(below, above) if farthest else max(below, above, 0.0))
    return as_distance(metric, total)
