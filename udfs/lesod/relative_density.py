"""The kernel of step 2: a row's density against its neighbours', within the row's own subspace.

A reference row's neighbour distances are found when a query first needs them, and serve every later
query of that subspace.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.lesod.density import TIE, share_ties, sharpness
from oddduck.udfs.lesod.projection import BATCH, MEDIANS, Points, Projection, measure, project
from oddduck.udfs.lesod.search import Search, aim, nearest
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.simd import aligned, item, load, multiply_add, splat, store
from oddduck.udfs.runtime.vector_math import DOUBLES, exp, total
from oddduck.udfs.runtime.work import Span

_STEPS_BETWEEN_CHECKPOINTS = 100_000_000  # a step is about a processor cycle
REACH, CEILING, SCORE = range(3)  # what `answer` can be asked for, cheapest first
_GROUP, _LISTED = range(2)  # the parts of `Lists.state`
# NumPy scalars, because Numba compiles a kernel anew for each Python literal that it is called with.
_OWN: Any = np.int64(0)  # the query's place in a batch
_ALONE: Any = np.int64(1)
_IS_REFERENCE: Any = np.True_


class Queries(NamedTuple):
    values: Floats  # [column, query], NaN outside the query's subspace
    groups: Ints
    are_reference: bool
    order: Ints  # those with a subspace: the same subspaces together, and within them the same values


class Lists(NamedTuple):
    """The k least squared distances of reference rows in the current subspace. Slot 0 is the query's."""

    squares: Floats  # [slot, neighbour], with a vector of room after the k-th
    closest: Floats  # [slot]
    slots: Ints  # [reference row], 0 until it is listed
    state: Ints
    neighbours: Ints  # of the query, with their weights
    weights: Floats
    unlisted: Ints


Room = tuple[Projection, Search, Lists]  # what one thread needs


def empty_lists(points: Points) -> Lists:
    rows, k = points.exact.shape[1], points.k
    return Lists(
        squares=aligned((rows + 1, (-(-k // DOUBLES) + 1) * DOUBLES), float),
        closest=np.empty(rows + 1),
        slots=np.empty(rows, np.int64),
        state=np.array([-1, 0]),
        neighbours=np.empty(rows, np.int64),
        weights=np.empty(rows),
        unlisted=np.empty(rows, np.int64),
    )


@bare_subroutine
def _take_query(values: Floats, query: int, mask: Floats, columns: Ints, negated: Floats) -> tuple[int, bool]:
    """Make its subspace and point the current ones. Returns the width, and whether the subspace is new."""
    width, changed = 0, False
    for column in range(values.shape[0]):
        value = values[column, query]
        inside = value == value
        changed |= mask[column] != inside
        mask[column] = inside
        negated[0, column] = -value if inside else 0.0
        columns[width] = column
        width += inside
    return width, changed


@bare_subroutine
def _same_point(values: Floats, a: int, b: int) -> bool:
    for column in range(values.shape[0]):
        x, y = values[column, a], values[column, b]
        if x != y and (x == x or y == y):
            return False
    return True


@bare_subroutine
def _kernel_sums(squares: Floats, slot: int, shift: float, sharp: float) -> Floats:
    """Lanes that add up to the sum of exp(-sharp * (square - shift)) over a list."""
    sums = splat(0.0)
    for at in range(slot * squares.shape[1], (slot + 1) * squares.shape[1] - DOUBLES, DOUBLES):
        sums = sums + exp((shift - load(squares, at)) * sharp)
    return sums


@bare_subroutine
def _score(lists: Lists, count: int, k: int, sharp: float) -> float:
    squares, closest, slots, _, neighbours, weights, _ = lists
    shift = np.inf
    for at in range(count):
        shift = min(shift, item(closest, item(slots, neighbours[at])))
    theirs = splat(0.0)
    for at in range(count):
        sums = _kernel_sums(squares, item(slots, neighbours[at]), shift, sharp)
        theirs = multiply_add(sums, weights[at], theirs)
    return _against_own(lists, total(theirs) / k, shift, sharp)


@bare_subroutine
def _against_own(lists: Lists, theirs: float, shift: float, sharp: float) -> float:
    """log(1 + RDOF), if the neighbours' mean kernel sum is theirs * exp(-sharp * shift)."""
    own = total(_kernel_sums(lists.squares, 0, lists.closest[0], sharp))
    log_ratio = math.log(theirs / own) + sharp * (lists.closest[0] - shift)
    return max(log_ratio, 0.0) + math.log1p(math.exp(-abs(log_ratio)))


@bare_kernel
def answer(
    points: Points, queries: Queries, wanted: int, reach_limits: Floats, room: Room, answers: Floats, span: Span
) -> int:
    """Answer the queries order[start:stop]. Returns `stop`, or where to go on after a checkpoint."""
    (projection, search, lists), (start, stop), k = room, span, points.k
    values, groups, are_reference, order = queries
    mask, columns, panels = projection.mask, projection.columns, projection.panels
    negated, factors, _, rough, minima, _, found, distances, candidate_weights = search
    squares, closest, slots, state, neighbours, weights, unlisted = lists
    rows, steps = points.exact.shape[1], 0
    for place in range(start, stop):
        query, before = order[place], order[place - 1]
        group = groups[query]
        if place > start and group == groups[before] and _same_point(values, query, before):
            answers[query] = answers[before]
            continue
        if steps > _STEPS_BETWEEN_CHECKPOINTS:
            return place
        exact = points.exact[group]
        width, changed = _take_query(values, query, mask, columns, negated)
        if changed or group != state[_GROUP]:
            project(points, group, projection, width, MEDIANS)
            for row in range(rows):
                slots[row] = 0
            state[_GROUP], state[_LISTED] = group, 0
            steps += rows * (width + 8)

        aim(search, _OWN, projection, width)
        measure(panels, width, factors, _ALONE, rough, minima)
        size, closest[0], kth = nearest(exact, projection, width, search, _OWN, k, are_reference, squares[0])
        steps += rows * (width + 4) // 16 + size * len(mask) + 1000
        reach = 0.0
        for at in range(k):
            reach += math.sqrt(squares[0, at])
        reach /= k
        if wanted == REACH:
            answers[query] = reach
            continue
        scott = float(rows) ** (-1.0 / (width + 4))  # Scott's rule: more rows allow a narrower kernel
        sharp, radius = sharpness(reach, reach_limits[group, 0], reach_limits[group, 1], scott), math.sqrt(kth)
        if wanted == CEILING:  # no neighbour's density is above 1
            answers[query] = _against_own(lists, float(k), 0.0, sharp) * (1 + 1e-9)
            continue
        if sharp * (2 * (radius + TIE)) ** 2 < 1e-16:  # every kernel value would round to 1
            answers[query] = math.log(2)
            continue

        for at in range(size):
            distances[at] = math.sqrt(distances[at])
        share_ties(distances, candidate_weights, size, radius, k)
        count = missing = 0
        for at in range(size):
            neighbours[count], weights[count], unlisted[missing] = found[at], candidate_weights[at], found[at]
            count += candidate_weights[at] > 0
            missing += (candidate_weights[at] > 0) & (item(slots, found[at]) == 0)
        if missing > BATCH and size > 4 * count + 64:  # the filter is too coarse this far from its origin
            project(points, group, projection, width, neighbours[0])
        for first in range(0, missing, BATCH):
            batch = min(BATCH, missing - first)
            for at in range(batch):
                for column in range(0, len(mask), DOUBLES):
                    point = load(exact, unlisted[first + at] * len(mask) + column)
                    store(negated, at * len(mask) + column, 0 - point * load(mask, column))
                aim(search, at, projection, width)
            measure(panels, width, factors, batch, rough, minima)
            for at in range(batch):
                state[_LISTED] += 1
                slot = slots[unlisted[first + at]] = state[_LISTED]
                size, closest[slot], _ = nearest(exact, projection, width, search, at, k, _IS_REFERENCE, squares[slot])
                steps += rows * (width + 4) // 16 + size * len(mask) + 1000
            if steps > _STEPS_BETWEEN_CHECKPOINTS:
                return place
        answers[query] = _score(lists, count, k, sharp)
        steps += count * k
    return stop
