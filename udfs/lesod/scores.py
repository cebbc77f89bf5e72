"""Step 2: a row's density against its neighbours', within the row's own subspace.

Queries are taken subspace by subspace. A reference row's neighbour distances are found when a query
first needs them, and serve every later query of that subspace.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.lesod.density import TIE, share_ties, sharpness
from oddduck.udfs.lesod.projection import (
    BATCH,
    Points,
    Projection,
    aligned,
    empty_projection,
    measure,
    project,
)
from oddduck.udfs.lesod.search import Search, aim, empty_search, nearest
from oddduck.udfs.lesod.vector_math import DOUBLES, exp, total
from oddduck.udfs.runtime.compiled import kernel, subroutine
from oddduck.udfs.runtime.simd import item, load, multiply_add, splat, store
from oddduck.udfs.runtime.work import checkpoint, each, threads

_TASKS_PER_THREAD = 8
_LEAST_TASK = 64
_STEPS_BETWEEN_CHECKPOINTS = 200_000_000  # a step is about a processor cycle
_GROUP, _LISTED = range(2)  # the parts of `Lists.state`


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


def queries_of(values: Floats, groups: Ints, are_reference: bool) -> Queries:
    outside = np.isnan(values)
    subspaces = row_hashes(outside.astype(float), 0) + groups.astype(np.uint64) * 0x9E3779B97F4A7C15
    order = np.argsort(subspaces >> 32 << 32 | row_hashes(values, 0) >> 32)
    return Queries(values, groups, are_reference, order[~outside.all(axis=0)[order]])


def reaches(points: Points, k: int, queries: Queries) -> Floats:
    """Each query's mean distance to its neighbours; NaN without a subspace."""
    return _answers(points, k, queries, np.empty((0, 2)), np.nan)


def scores(points: Points, k: int, queries: Queries, reach_limits: Floats) -> Floats:
    """log(1 + RDOF), given the shortest and longest reach in each group; 0 without a subspace."""
    return _answers(points, k, queries, reach_limits, 0.0)


def _answers(points: Points, k: int, queries: Queries, reach_limits: Floats, default: float) -> Floats:
    answers = np.full(len(queries.groups), default)
    rows, padded_k = points.exact.shape[1], (-(-k // DOUBLES) + 1) * DOUBLES

    def answer(span: tuple[int, int]) -> None:
        projection, search = empty_projection(points), empty_search(points, k)
        lists = Lists(
            squares=aligned((rows + 1, padded_k), float),
            closest=np.empty(rows + 1),
            slots=np.empty(rows, np.int64),
            state=np.array([-1, 0]),
            neighbours=np.empty(rows, np.int64),
            weights=np.empty(rows),
            unlisted=np.empty(rows, np.int64),
        )
        start, stop = span
        while start < stop:
            checkpoint()
            start = _answer(points, k, queries, reach_limits, projection, search, lists, answers, start, stop)

    each(answer, _tasks(queries))
    return answers


def _tasks(queries: Queries) -> list[tuple[int, int]]:
    """Few and long, since each starts with no lists."""
    count = len(queries.order)
    tasks = 1 if threads() == 1 else max(1, min(_TASKS_PER_THREAD * threads(), count // _LEAST_TASK))
    return list(pairwise(count * task // tasks for task in range(tasks + 1)))


@subroutine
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


@subroutine
def _same_point(values: Floats, a: int, b: int) -> bool:
    for column in range(values.shape[0]):
        x, y = values[column, a], values[column, b]
        if x != y and (x == x or y == y):
            return False
    return True


@subroutine
def _kernel_sums(squares: Floats, slot: int, shift: float, sharp: float) -> Floats:
    """Lanes that add up to the sum of exp(-sharp * (square - shift)) over a list."""
    sums = splat(0.0)
    for at in range(slot * squares.shape[1], (slot + 1) * squares.shape[1] - DOUBLES, DOUBLES):
        sums = sums + exp((splat(shift) - load(squares, at)) * splat(sharp))
    return sums


@subroutine
def _score(lists: Lists, count: int, k: int, sharp: float) -> float:
    squares, closest, slots, _, neighbours, weights, _ = lists
    shift = np.inf
    for at in range(count):
        shift = min(shift, item(closest, item(slots, neighbours[at])))
    theirs = splat(0.0)
    for at in range(count):
        sums = _kernel_sums(squares, item(slots, neighbours[at]), shift, sharp)
        theirs = multiply_add(sums, splat(weights[at]), theirs)
    own = total(_kernel_sums(squares, 0, closest[0], sharp))
    log_ratio = math.log(total(theirs) / (k * own)) + sharp * (closest[0] - shift)
    return max(log_ratio, 0.0) + math.log1p(math.exp(-abs(log_ratio)))


@kernel
def _answer(
    points: Points,
    k: int,
    queries: Queries,
    reach_limits: Floats,
    projection: Projection,
    search: Search,
    lists: Lists,
    answers: Floats,
    start: int,
    stop: int,
) -> int:
    """Answer with reaches, or, given their limits, with scores. Returns where to go on after a checkpoint."""
    exact, _, medians = points
    values, groups, are_reference, order = queries
    mask, columns, panels, counts, _, _ = projection
    negated, factors, _, rough, minima, _, found, distances, candidate_weights = search
    squares, closest, slots, state, neighbours, weights, unlisted = lists
    rows, steps = exact.shape[1], 0
    for place in range(start, stop):
        query, before = order[place], order[place - 1]
        group = groups[query]
        if place > start and group == groups[before] and _same_point(values, query, before):
            answers[query] = answers[before]
            continue
        if steps > _STEPS_BETWEEN_CHECKPOINTS:
            return place
        width, changed = _take_query(values, query, mask, columns, negated)
        if changed or group != state[_GROUP]:
            project(points, group, projection, width)
            for row in range(rows):
                slots[row] = 0
            state[_GROUP], state[_LISTED] = group, 0
            steps += rows * (width + 8)

        aim(search, np.int64(0), medians, group, columns, width)
        measure(panels, width, factors, np.int64(1), rough, minima)
        size, closest[0], kth = nearest(
            exact, group, mask, counts, width, search, np.int64(0), k, are_reference, squares, np.int64(0)
        )
        steps += rows * (width + 4) // 16 + size * len(mask) + 1000
        reach = 0.0
        for at in range(k):
            reach += math.sqrt(squares[0, at])
        reach /= k
        if len(reach_limits) == 0:
            answers[query] = reach
            continue
        scott = float(rows) ** (-1.0 / (width + 4))
        sharp, radius = (
            sharpness(reach, reach_limits[group, 0], reach_limits[group, 1], scott),
            math.sqrt(kth),
        )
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
        for first in range(0, missing, BATCH):
            batch = min(BATCH, missing - first)
            for at in range(batch):
                for column in range(0, len(mask), DOUBLES):
                    point = load(exact, (group * rows + unlisted[first + at]) * len(mask) + column)
                    store(negated, at * len(mask) + column, splat(0.0) - point * load(mask, column))
                aim(search, at, medians, group, columns, width)
            measure(panels, width, factors, batch, rough, minima)
            for at in range(batch):
                state[_LISTED] += 1
                slot = slots[unlisted[first + at]] = state[_LISTED]
                size, closest[slot], _ = nearest(
                    exact, group, mask, counts, width, search, at, k, np.bool_(True), squares, slot
                )
                steps += rows * (width + 4) // 16 + size * len(mask) + 1000
            if steps > _STEPS_BETWEEN_CHECKPOINTS:
                return place
        answers[query] = _score(lists, count, k, sharp)
        steps += count * k
    return stop
