"""Trees of bounding boxes, with each leaf's points stored axis by axis so that they load as vectors."""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.neighbors.coordinates import Frame, points_of
from oddduck.udfs.neighbors.metrics import EUCLIDEAN, lengths
from oddduck.udfs.neighbors.splitting import AXIS, DEPTH, LEFT, START, STOP, split
from oddduck.udfs.runtime.compiled import bare_kernel
from oddduck.udfs.runtime.simd import QUAD_BYTES, aligned, item, load_quad, prefetch
from oddduck.udfs.runtime.vector_math import greatest, least
from oddduck.udfs.runtime.work import each, spans

_MOST_BYTES_HELD_TWICE = 1 << 28  # more points than that are placed again, a few leaves at a time
_LOOKAHEAD = 16  # points whose fetch is under way
_VALUES_AT_ONCE = 1 << 17  # worth a thread


class Tree(NamedTuple):
    """A kd-tree for each group, with node g as the root of group g. A slot is leaf * width + lane."""

    children: Ints  # each node's left child, which its right child follows; or ~leaf
    axes: Ints  # along which each node is split
    lows: Array  # [node, axis]
    highs: Array
    points: Array  # [leaf, axis, lane]
    rows: Ints  # [leaf, lane]; -1 in a leaf's unused lanes
    copies: Array  # [leaf, lane]
    sizes: Ints  # [leaf], as are the next two
    groups: Ints
    nodes: Ints
    depth: int


def build(frame: Frame, rows: Ints, copies: Array, by_position: bool) -> Tree:
    """Build the trees of some rows, which are in order of group."""
    points, starts = points_of(frame, rows), np.searchsorted(rows, frame.starts)
    dtype, width, axes = points.dtype, QUAD_BYTES // points.itemsize, points.shape[1]
    nodes, order = split(points, starts, width, by_position)
    held = points if points.nbytes <= _MOST_BYTES_HELD_TWICE else None
    del points
    leaves = np.flatnonzero(nodes[:, LEFT] < 0)
    leaves = leaves[np.argsort(nodes[leaves, START])]
    firsts = nodes[leaves, START]
    nodes[leaves, LEFT] = ~np.arange(len(leaves))
    tree = Tree(
        children=nodes[:, LEFT].copy(),
        axes=nodes[:, AXIS].copy(),
        lows=np.empty((len(nodes), axes), dtype),
        highs=np.empty((len(nodes), axes), dtype),
        points=aligned((len(leaves), axes, width), dtype),
        rows=np.full((len(leaves), width), -1),
        copies=np.zeros((len(leaves), width), copies.dtype),
        sizes=nodes[leaves, STOP] - firsts,
        groups=np.minimum(np.searchsorted(starts, firsts, "right"), len(starts) - 1) - 1,
        nodes=leaves,
        depth=int(nodes[:, DEPTH].max()),
    )
    tree.points[tree.sizes == 0] = 0

    def fill(span: tuple[int, int]) -> None:
        own = order[firsts[span[0]] :][: tree.sizes[slice(*span)].sum()]
        points, places = (points_of(frame, rows[own]), np.arange(len(own))) if held is None else (held, own)
        _fill_leaves(tree, *span, rows.take(own), copies.take(own), points, places)

    each(fill, spans(len(leaves), max(_VALUES_AT_ONCE // (width * axes), len(leaves) // 256, 1)))
    enclose(tree.children, tree.lows, tree.highs)
    return tree


def diagonals(tree: Tree) -> Floats:
    """The Euclidean length across each leaf's box."""
    return lengths(EUCLIDEAN, tree.highs[tree.nodes] - tree.lows[tree.nodes])


@bare_kernel
def _fill_leaves(tree: Tree, start: int, stop: int, rows: Ints, copies: Array, points: Array, places: Ints) -> None:
    """Deal some rows, whose points lie at `places`, to a run of leaves, and find those leaves' boxes."""
    axes, width, first = points.shape[1], tree.points.shape[2], 0
    for leaf in range(start, stop):
        block, size, node = tree.points[leaf], tree.sizes[leaf], tree.nodes[leaf]
        for lane in range(size):
            tree.rows[leaf, lane], tree.copies[leaf, lane] = item(rows, first + lane), item(copies, first + lane)
        for lane in range(width if size else 0):
            later = item(places, min(first + lane + _LOOKAHEAD, len(places) - 1))
            prefetch(points, later * axes)
            prefetch(points, later * axes + axes - 1)
            place = item(places, first + min(lane, size - 1))  # unused lanes repeat a point
            for axis in range(axes):
                block[axis, lane] = item(points, place * axes + axis)
        for axis in range(axes):
            along = load_quad(block, axis * width)  # NaN counts for neither end
            tree.lows[node, axis], tree.highs[node, axis] = least(min(along, np.inf)), greatest(max(along, -np.inf))
        first += size


@bare_kernel
def enclose(children: Ints, lows: Array, highs: Array) -> None:
    """Give each inner node the box around its children, which come after it."""
    for node in range(len(children) - 1, -1, -1):
        left = children[node]
        if left >= 0:
            for axis in range(lows.shape[1]):
                lows[node, axis] = min(lows[left, axis], lows[left + 1, axis])
                highs[node, axis] = max(highs[left, axis], highs[left + 1, axis])
