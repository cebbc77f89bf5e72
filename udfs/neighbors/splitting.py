"""Cuts points into the nodes of a kd-tree, one tree for each group."""

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.selection import select
from oddduck.udfs.runtime.simd import item, prefetch
from oddduck.udfs.runtime.work import each, threads

# The columns of a table of nodes. A node holds order[START:STOP]; its children are LEFT and LEFT + 1, or LEFT is -1.
START, STOP, LEFT, AXIS, DEPTH = range(5)

_SAMPLE = 32
_LOOKAHEAD = 32
LEAST_LEAF = 16
_LEAVES_TO_FILL = 6  # nodes of up to this many leaves are cut so that their leaves are full
_DEEPEST_BY_MEAN = 80  # below that, as among values of ever greater magnitude, nodes are simply halved
_MOST_ROWS_AT_ONCE = 1 << 19  # between checkpoints

_Room = tuple[Ints, Floats, Array]  # for an order of the points, the moments of a sample, and a small node's keys


def split(points: Array, starts: Ints, leaf_size: int, by_position: bool) -> tuple[Ints, Ints]:
    """The nodes, of which node g is group g's root, and the order of the points.

    With `by_position` the points keep their order, and the nodes are merely blocks of them.
    """
    order, spare, deepest = (
        np.arange(len(points)),
        np.empty(len(points), np.int64),
        _DEEPEST_BY_MEAN * (not by_position),
    )
    task_rows = min(max(len(points) // (4 * threads()), 16 * leaf_size), _MOST_ROWS_AT_ONCE)

    def grow(roots: Ints, most_rows: int) -> Ints:
        table = np.empty((len(roots) + 2 * (roots[:, STOP] - roots[:, START]).sum() // LEAST_LEAF, 5), np.int64)
        table[: len(roots)] = roots
        room = spare, np.empty((2, points.shape[1])), np.empty(_LEAVES_TO_FILL * leaf_size, points.dtype)
        return table[: _grow(points, order, room, table, len(roots), most_rows, leaf_size, deepest)]

    def grown(nodes: Ints, most_rows: int) -> Ints:
        """Split all nodes of over `most_rows`, each task's in a table of its own, and graft those together."""
        sizes = nodes[:, STOP] - nodes[:, START]
        large = np.flatnonzero((nodes[:, LEFT] < 0) & (sizes > most_rows))
        tasks = np.split(large, np.flatnonzero(np.diff(np.cumsum(sizes[large]) // task_rows)) + 1)
        tables = each(lambda roots: grow(nodes[roots], most_rows), tasks)
        parts = [nodes]
        for roots, table in zip(tasks, tables, strict=True):
            table[table[:, LEFT] >= 0, LEFT] += sum(map(len, parts)) - len(roots)
            nodes[roots] = table[: len(roots)]
            parts.append(table[len(roots) :])
        return np.concatenate(parts)

    nodes, most_rows = np.zeros((len(starts) - 1, 5), np.int64), len(points)
    nodes[:, START], nodes[:, STOP], nodes[:, LEFT] = starts[:-1], starts[1:], -1
    while most_rows > 2 * task_rows:  # each round splits what the last one left, in more and smaller tasks
        most_rows = most_rows * 2 // 3
        nodes = grown(nodes, most_rows)
    return grown(nodes, leaf_size), order


@bare_kernel
def _grow(
    points: Array, order: Ints, room: _Room, nodes: Ints, count: int, most_rows: int, leaf_size: int, deepest: int
) -> int:
    """Split the first `count` nodes until none has over `most_rows`, and return the new count."""
    (spare, moments, keys), node = room, 0
    while node < count:
        start, stop, depth = nodes[node, START], nodes[node, STOP], nodes[node, DEPTH]
        if stop - start > most_rows:
            if depth < deepest:
                left, nodes[node, AXIS] = _cut(points, order[start:stop], spare[start:stop], leaf_size, moments, keys)
            else:
                left = _filling_leaves((stop - start) // 2, stop - start, leaf_size)
            nodes[node, LEFT] = count
            for first, end in ((start, start + left), (start + left, stop)):
                child, count = nodes[count], count + 1
                child[START], child[STOP], child[LEFT], child[AXIS], child[DEPTH] = first, end, -1, 0, depth + 1
        node += 1
    return count


@bare_subroutine
def _cut(points: Array, own: Ints, spare: Ints, leaf_size: int, moments: Floats, keys: Array) -> tuple[int, int]:
    """Part a node's points at about the mean of their widest axis. Returns how many come first, and that axis."""
    size, below = len(own), 0
    axis, mean = _widest_axis(points, own, moments)
    if size > len(keys):
        left = _partition(points, own, spare, axis, mean)
        return min(max(left, LEAST_LEAF), size - LEAST_LEAF) if 0 < left < size else size // 2, axis
    for index in range(size):
        keys[index] = item(points, own[index] * points.shape[1] + axis)
        below += keys[index] <= mean
    left = _filling_leaves(below, size, leaf_size)
    select(keys[:size], own, left)
    return left, axis


@bare_subroutine
def _widest_axis(points: Array, own: Ints, moments: Floats) -> tuple[int, float]:
    """The axis of greatest variance in a sample of a node, and the mean along it. NaN counts as no spread."""
    axes, samples = points.shape[1], min(len(own), _SAMPLE + len(own) // 64, 8 * _SAMPLE)
    base, sums, squares = points[own[0]], moments[0], moments[1]
    for axis in range(axes):
        sums[axis] = squares[axis] = 0.0
    for sample in range(samples):
        point = points[own[sample * len(own) // samples]]
        for axis in range(axes):
            offset = (np.float64(point[axis]) - base[axis]) / 256  # so that the sums cannot overflow
            offset = offset if offset == offset else 0.0
            sums[axis] += offset
            squares[axis] += offset * offset
    widest, most = 0, 0.0
    for axis in range(axes):
        spread = squares[axis] - sums[axis] * (sums[axis] / samples)
        if spread > most:
            widest, most = axis, spread
    return widest, base[widest] + 256 * sums[widest] / samples


@bare_subroutine
def _partition(points: Array, own: Ints, others: Ints, axis: int, at: float) -> int:
    """Move the points that lie up to `at` to the front, without a branch, and count them."""
    axes, front = points.shape[1], 0
    for index in range(len(own)):
        prefetch(points, item(own, min(index + _LOOKAHEAD, len(own) - 1)) * axes + axis)
        point = item(own, index)
        own[np.uintp(front)] = others[np.uintp(index - front)] = point  # unsigned, to spare the test for a negative
        front += item(points, point * axes + axis) <= at
    back = own[front:]
    for index in range(len(back)):
        back[index] = others[index]
    return front


@bare_subroutine
def _filling_leaves(left: int, size: int, leaf_size: int) -> int:
    """The cut nearest to `left` that adds no leaf."""
    leaves = -(-size // leaf_size)
    on_left = min(max((left * leaves + size // 2) // size, 1), leaves - 1)
    return min(max(left, size - (leaves - on_left) * leaf_size, LEAST_LEAF), on_left * leaf_size, size - LEAST_LEAF)
