"""Trees of bounding boxes, with each leaf's points stored axis by axis so that they load as vectors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.neighbors.splitting import AXIS, DEPTH, LEFT, NO_CHILD, START, STOP, split
from oddduck.udfs.runtime.compiled import bare_kernel
from oddduck.udfs.runtime.simd import (
    QUAD_BYTES,
    aligned,
    item,
    like,
    load_quad,
    prefetch,
    quad_lane_count,
    splat_quad,
    store,
)
from oddduck.udfs.runtime.vector_math import greatest, least
from oddduck.udfs.runtime.work import each, spans

_MOST_BYTES_HELD_TWICE = 1 << 28  # more points than that are placed again, a few leaves at a time
_LOOKAHEAD = 16
_VALUES_AT_ONCE = 1 << 17


class Tree(NamedTuple):
    """A kd-tree for each group, with node g as the root of group g. A slot is leaf * width + lane."""

    children: Ints  # each node's left child, which its right child follows; or ~leaf
    axes: Ints  # along which each node is split
    lows: Array  # [node, axis]
    highs: Array
    points: Array  # [leaf, axis, lane]
    rows: Ints  # [slot]; -1 in a leaf's unused lanes
    copies: Array  # [slot]
    sizes: Ints  # [leaf], as are the next two
    groups: Ints
    nodes: Ints
    depth: int


def build(place: Callable[[Ints], Array], rows: Ints, copies: Array, starts: Ints, by_position: bool) -> Tree:
    """Build the trees of the points that `place` gives. Group g is rows[starts[g]:starts[g + 1]]."""
    points = place(rows)
    dtype, width, axes = points.dtype, QUAD_BYTES // points.itemsize, points.shape[1]
    nodes, order = split(points, starts, width, by_position)
    held = points if points.nbytes <= _MOST_BYTES_HELD_TWICE else None
    del points
    leaves = np.flatnonzero(nodes[:, LEFT] == NO_CHILD)
    leaves = leaves[np.argsort(nodes[leaves, START])]
    children, firsts = nodes[:, LEFT].copy(), nodes[leaves, START]
    children[leaves] = ~np.arange(len(leaves))
    tree = Tree(
        children,
        nodes[:, AXIS].copy(),
        np.empty((len(nodes), axes), dtype),
        np.empty((len(nodes), axes), dtype),
        aligned((len(leaves), axes, width), dtype),
        np.full(len(leaves) * width, -1),
        np.zeros(len(leaves) * width, copies.dtype),
        nodes[leaves, STOP] - firsts,
        np.minimum(np.searchsorted(starts, firsts, "right"), len(starts) - 1) - 1,
        leaves,
        int(nodes[:, DEPTH].max()),
    )

    def fill(span: tuple[int, int]) -> None:
        if held is not None:
            _fill_leaves(tree, held, rows, copies, order, firsts[slice(*span)], span[0])
            return
        first = firsts[span[0]]
        own = order[first : first + tree.sizes[slice(*span)].sum()]
        _fill_leaves(
            tree, place(rows[own]), rows[own], copies[own], np.arange(len(own)), firsts[slice(*span)] - first, span[0]
        )

    each(fill, spans(len(leaves), max(_VALUES_AT_ONCE // (width * axes), len(leaves) // 256, 1)))
    enclose(tree.children, tree.lows, tree.highs)
    return tree


def diagonals(tree: Tree) -> Floats:
    """The Euclidean length across each leaf's box."""
    sides = tree.highs[tree.nodes] - tree.lows[tree.nodes]
    return np.sqrt(np.einsum("ij,ij->i", sides, sides, dtype=np.float64))


@bare_kernel
def _fill_leaves(tree: Tree, points: Array, rows: Ints, copies: Array, order: Ints, firsts: Ints, start: int) -> None:
    axes, width, endless = points.shape[1], quad_lane_count(points), like(points, np.inf)
    for leaf in range(start, start + len(firsts)):
        block, first, size = tree.points[leaf], firsts[leaf - start], tree.sizes[leaf]
        for lane in range(width if size else 0):
            later = item(order, min(first + lane + _LOOKAHEAD, len(order) - 1))
            prefetch(points, later * axes)
            prefetch(points, later * axes + axes - 1)
            prefetch(rows, later)
            prefetch(copies, later)
            index = item(order, first + min(lane, size - 1))  # unused lanes repeat a point
            if lane < size:
                slot = np.uintp(leaf * width + lane)
                tree.rows[slot], tree.copies[slot] = item(rows, index), item(copies, index)
            for axis in range(axes):
                block[axis, lane] = item(points, index * axes + axis)
        lows, highs = tree.lows[tree.nodes[leaf]], tree.highs[tree.nodes[leaf]]
        for axis in range(axes):
            if not size:
                store(block, axis * width, splat_quad(like(points, 0)))
            along = load_quad(block, axis * width)
            lows[axis] = least(min(along, splat_quad(endless)))  # NaN counts for neither
            highs[axis] = greatest(max(along, splat_quad(-endless)))


@bare_kernel
def enclose(children: Ints, lows: Array, highs: Array) -> None:
    """Give each inner node the box around its children, which come after it."""
    for node in range(len(children) - 1, -1, -1):
        left = children[node]
        if left >= 0:
            for axis in range(lows.shape[1]):
                lows[node, axis] = min(lows[left, axis], lows[left + 1, axis])
                highs[node, axis] = max(highs[left, axis], highs[left + 1, axis])
