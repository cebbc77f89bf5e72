"""Cuts points into the nodes of a kd-tree, one tree for each group."""

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.selection import select
from oddduck.udfs.runtime.simd import item, prefetch
from oddduck.udfs.runtime.work import each, threads

# The columns of a table of nodes. A node holds order[START:STOP]; its children are LEFT and LEFT + 1.
START, STOP, LEFT, AXIS, DEPTH = range(5)
NO_CHILD = -1

_SAMPLE = 32
_LOOKAHEAD = 32
LEAST_LEAF = 16
_LEAVES_TO_FILL = 6  # nodes of up to this many leaves are cut so that their leaves are full
_DEEPEST_BY_MEAN = 80
_MOST_ROWS_AT_ONCE = 1 << 19


def split(points: Array, starts: Ints, leaf_size: int, by_position: bool) -> tuple[Ints, Ints]:
    """The nodes, of which node g is group g's root, and the order of the points.

    With `by_position` the points keep their order, and the nodes are merely blocks of them.
    """
    order, spare = np.arange(len(points)), np.empty(len(points), np.int64)

    def grow(roots: Ints, most_rows: int) -> Ints:
        rows = int((roots[:, STOP] - roots[:, START]).sum())
        nodes = np.empty((2 * (len(roots) + rows // LEAST_LEAF), 5), np.int64)
        nodes[: len(roots)] = roots
        scratch = np.empty((2, points.shape[1])), np.empty(_LEAVES_TO_FILL * leaf_size, points.dtype)
        count = _grow(points, order, spare, nodes, len(roots), most_rows, leaf_size, by_position, *scratch)
        return nodes[:count].copy()

    nodes = np.zeros((len(starts) - 1, 5), np.int64)
    nodes[:, START], nodes[:, STOP], nodes[:, LEFT] = starts[:-1], starts[1:], NO_CHILD
    # Each round splits what the last one left, in more and smaller tasks.
    task_rows = min(max(len(points) // (4 * threads()), 16 * leaf_size), _MOST_ROWS_AT_ONCE)
    most_rows = len(points)
    while most_rows > leaf_size:
        most_rows = max(most_rows * 2 // 3 if most_rows > 2 * task_rows else 0, leaf_size)
        sizes = nodes[:, STOP] - nodes[:, START]
        open_nodes = np.flatnonzero((nodes[:, LEFT] == NO_CHILD) & (sizes > most_rows))
        if not len(open_nodes):
            continue
        tasks = np.split(open_nodes, np.flatnonzero(np.diff(np.cumsum(sizes[open_nodes]) // task_rows)) + 1)
        grown = each(lambda task, nodes=nodes, most=most_rows: grow(nodes[task], most), tasks)  # type: ignore[misc]
        nodes = _grafted(nodes, tasks, grown)
    return nodes, order


def _grafted(nodes: Ints, tasks: list[Ints], grown: list[Ints]) -> Ints:
    parts, count = [nodes], len(nodes)
    for roots, subtrees in zip(tasks, grown, strict=True):
        subtrees[subtrees[:, LEFT] != NO_CHILD, LEFT] += count - len(roots)
        nodes[roots] = subtrees[: len(roots)]
        parts.append(subtrees[len(roots) :])
        count += len(parts[-1])
    return np.concatenate(parts)


@bare_kernel
def _grow(
    points: Array,
    order: Ints,
    spare: Ints,
    nodes: Ints,
    count: int,
    most_rows: int,
    leaf_size: int,
    by_position: bool,
    moments: Floats,
    keys: Array,
) -> int:
    """Split nodes until none has over `most_rows`, and return the new count of nodes."""
    node = 0
    while node < count:
        start, stop, depth = nodes[node, START], nodes[node, STOP], nodes[node, DEPTH]
        size = stop - start
        if size > most_rows:
            axis, left = 0, size // 2
            if not by_position and depth < _DEEPEST_BY_MEAN:
                axis, mean = _widest_axis(points, order, start, size, moments)
                if size > len(keys):
                    left = _partition(points, order, spare, start, stop, axis, mean)
                    left = left if 0 < left < size else size // 2
                else:
                    left = 0
                    for index in range(size):
                        keys[index] = points[order[start + index], axis]
                        left += keys[index] <= mean
            if by_position or size <= len(keys):
                left = _filling_leaves(left, size, leaf_size)
            left = min(max(left, LEAST_LEAF), size - LEAST_LEAF)
            if not by_position and size <= len(keys) and depth < _DEEPEST_BY_MEAN:
                select(keys[:size], order[start:stop], left)
            nodes[node, LEFT], nodes[node, AXIS] = count, axis
            for child in range(count, count + 2):
                nodes[child, START] = start if child == count else start + left
                nodes[child, STOP] = start + left if child == count else stop
                nodes[child, LEFT], nodes[child, AXIS], nodes[child, DEPTH] = NO_CHILD, 0, depth + 1
            count += 2
        node += 1
    return count


@bare_subroutine
def _widest_axis(points: Array, order: Ints, start: int, size: int, moments: Floats) -> tuple[int, float]:
    """The axis of greatest variance in a sample of a node, and the mean along it. NaN counts as no spread."""
    axes, samples = points.shape[1], min(size, _SAMPLE + size // 64, 8 * _SAMPLE)
    base, sums, squares = points[order[start]], moments[0], moments[1]
    for axis in range(axes):
        sums[axis] = squares[axis] = 0.0
    for sample in range(samples):
        point = points[order[start + sample * size // samples]]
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
def _partition(points: Array, order: Ints, spare: Ints, start: int, stop: int, axis: int, at: float) -> int:
    """Move the points that lie up to `at` to the front, without a branch, and count them."""
    own, others, axes = order[start:stop], spare[start:stop], points.shape[1]
    front = 0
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
    return min(max(left, size - (leaves - on_left) * leaf_size), on_left * leaf_size)
