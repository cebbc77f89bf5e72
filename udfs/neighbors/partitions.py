"""The partition method's bounds, with the tree's leaves as partitions."""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.neighbors.coordinates import Rounding
from oddduck.udfs.neighbors.metrics import CHEBYSHEV, as_distance, as_total, lengths
from oddduck.udfs.neighbors.tree import Tree
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.work import Span, each, spans

_LEAVES_AT_ONCE = 256


def bounds(tree: Tree, metric: int, rounding: Rounding, ks: Ints, top: int | None) -> tuple[Floats, Floats]:
    """For each group a k-th distance that `top` rows reach; and for each leaf, one that none of its rows exceeds."""
    rows, lows, highs = tree.copies.sum(axis=1, dtype=np.int64), tree.lows[tree.nodes], tree.highs[tree.nodes]
    # A leaf of over k rows holds their neighbours, and other leaves would seldom lower its MAXDIST to itself.
    radii = np.column_stack([np.zeros(len(rows)), lengths(metric, np.subtract(highs, lows, dtype=float))])
    small = np.flatnonzero((rows > 0) & (rows <= ks[tree.groups]))

    def measure(span: Span) -> None:
        least, stack = np.empty(ks.max() + 1), np.empty(tree.depth + 2, np.int64)
        _find_radii(tree, rows, metric, ks, small[slice(*span)], least, stack, radii)

    each(measure, spans(len(small), _LEAVES_AT_ONCE))
    slacks = rounding.floor + rounding.of_norm * lengths(metric, np.maximum(-lows, highs, dtype=float))
    lower = radii[:, 0] * (1 - rounding.of_distance) - slacks
    upper = (radii[:, 1] + slacks) * (1 + rounding.of_distance)
    # The cutoff is the least `lower` among the leaves of greatest `lower` that hold `top` rows.
    groups, cutoffs = tree.groups, np.zeros(len(ks))
    leaves = np.flatnonzero(lower > 0)
    leaves = leaves[np.lexsort((-lower[leaves], groups[leaves]))]
    held = np.cumulative_sum(rows[leaves], include_initial=True)
    enough = leaves[held[1:] - held[np.searchsorted(groups[leaves], groups[leaves])] >= (top or np.inf)]
    np.maximum.at(cutoffs, groups[enough], lower[enough])
    return cutoffs, upper


@bare_kernel
def _find_radii(
    tree: Tree, rows: Ints, metric: int, ks: Ints, leaves: Ints, least: Floats, stack: Ints, radii: Floats
) -> None:
    for leaf in leaves:
        for side in range(2):
            radii[leaf, side] = _radius(tree, rows, metric, leaf, ks[tree.groups[leaf]], side == 1, least, stack)


@bare_subroutine
def _radius(
    tree: Tree, rows: Ints, metric: int, leaf: int, k: int, farthest: bool, least: Floats, stack: Ints
) -> float:
    """The least r for which the leaves within MINDIST r, or MAXDIST r, hold k rows besides one of `leaf`."""
    box = tree.nodes[leaf]
    for place in range(k + 1):
        least[place] = np.inf
    stack[0], pending = tree.groups[leaf], 1
    while pending:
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
        gap = -min(below, above) if farthest else max(below, above, 0.0)
        total = max(total, gap) if metric == CHEBYSHEV else total + as_total(metric, gap)
    return as_distance(metric, total)
