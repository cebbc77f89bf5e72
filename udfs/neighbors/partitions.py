"""The partition method's bounds, with the tree's leaves as partitions."""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.neighbors.coordinates import Rounding
from oddduck.udfs.neighbors.metrics import accumulate_one, as_distance
from oddduck.udfs.neighbors.tree import Tree
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.work import each, spans

_LEAVES_AT_ONCE = 1024


def bounds(tree: Tree, metric: int, rounding: Rounding, ks: Ints, top: int | None) -> tuple[Floats, Floats]:
    """For each group a k-th distance that `top` rows reach; and for each leaf, one that none of its rows exceeds."""
    rows = tree.copies.sum(axis=1, dtype=np.int64)
    found = each(lambda span: _bound(tree, rows, metric, rounding, ks, *span), spans(len(rows), _LEAVES_AT_ONCE))
    lower, upper = np.hstack(found)
    # The cutoff is the least `lower` among the leaves of greatest `lower` that hold `top` rows.
    groups, cutoffs = tree.groups, np.zeros(len(ks))
    leaves = np.flatnonzero(lower > 0)
    leaves = leaves[np.lexsort((-lower[leaves], groups[leaves]))]
    held = np.cumulative_sum(rows[leaves], include_initial=True)
    enough = leaves[held[1:] - held[np.searchsorted(groups[leaves], groups[leaves])] >= (top or np.inf)]
    np.maximum.at(cutoffs, groups[enough], lower[enough])
    return cutoffs, upper


@kernel
def _bound(tree: Tree, rows: Ints, metric: int, rounding: Rounding, ks: Ints, start: int, stop: int) -> Floats:
    """Some leaves' `lower` and `upper`, between which their rows' k-th distances lie."""
    found, stack = np.empty((2, stop - start)), np.empty(tree.depth + 2, np.int64)
    for leaf in range(start, stop):
        box, k = tree.nodes[leaf], ks[tree.groups[leaf]]
        norm = 0.0
        for axis in range(tree.lows.shape[1]):
            norm = accumulate_one(metric, norm, max(-np.float64(tree.lows[box, axis]), tree.highs[box, axis]))
        slack = rounding.floor + rounding.of_norm * as_distance(metric, norm)
        if rows[leaf] > k:  # the leaf holds its rows' neighbours, and other leaves would seldom lower `upper`
            low, high = 0.0, _between(tree, metric, box, box, True)
        else:
            least = np.empty(k + 1)
            low = _radius(tree, rows, metric, leaf, k, False, least, stack)
            high = _radius(tree, rows, metric, leaf, k, True, least, stack)
        found[0, leaf - start] = max(low * (1 - rounding.of_distance) - slack, 0.0)
        found[1, leaf - start] = (high + slack) * (1 + rounding.of_distance) if rows[leaf] else 0.0
    return found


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
