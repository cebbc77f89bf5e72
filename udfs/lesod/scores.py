"""Step 2: puts rows in an order in which they can share work, and spreads them over the threads."""

from itertools import pairwise

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.lesod.projection import Points, empty_projection
from oddduck.udfs.lesod.relative_density import CEILING, REACH, SCORE, Queries, answer, empty_lists
from oddduck.udfs.lesod.search import empty_search
from oddduck.udfs.runtime.work import checkpoint, each, threads

_TASKS_PER_THREAD = 8
_LEAST_TASK = 64
_GROWTH = 8  # each round under `top` scores this many times more rows, so that rounds stay few


def queries_of(values: Floats, groups: Ints, are_reference: bool) -> Queries:
    outside = np.isnan(values)
    subspaces = row_hashes(outside.astype(float), 0) + groups.astype(np.uint64) * 0x9E3779B97F4A7C15
    # Rows that lie near each other need the same lists, which are then still in the processor's cache.
    strips = (np.fmax.reduce(values, initial=0).clip(max=1) * 1023).astype(np.uint64)
    order = np.argsort(subspaces >> 32 << 32 | strips << 22 | row_hashes(values, 0) >> 42)
    return Queries(values, groups, are_reference, order[np.take(~outside.all(axis=0), order)])


def reaches(points: Points, k: int, queries: Queries) -> Floats:
    """Each query's mean distance to its neighbours; NaN without a subspace."""
    return _answers(points, k, queries, REACH, np.empty((0, 2)))


def scores(points: Points, k: int, queries: Queries, reach_limits: Floats) -> Floats:
    """log(1 + RDOF), given the shortest and longest reach in each group; 0 without a subspace."""
    return _answers(points, k, queries, SCORE, reach_limits)


def top_scores(points: Points, k: int, queries: Queries, reach_limits: Floats, top: int, rivals: Floats) -> Floats:
    """As `scores` for one group, but 0 for many that cannot be among the `top` best of these and `rivals`.

    A ceiling on a score takes one search instead of k + 1. The highest ceilings are scored first, until
    the rest lie below the scores found.
    """
    found, waiting, count = np.zeros(len(queries.groups)), queries.order, _GROWTH * top
    if count >= len(waiting):
        return scores(points, k, queries, reach_limits)
    ceilings = _answers(points, k, queries, CEILING, reach_limits)
    while len(waiting := waiting[ceilings[waiting] >= highest(np.append(rivals, found), top).min()]):
        if found.any() and 2 * len(waiting) > len(queries.order):  # loose ceilings: rather share lists
            count = len(waiting)
        is_next = ceilings[waiting] >= highest(ceilings[waiting], count).min()
        found += scores(points, k, queries._replace(order=waiting[is_next]), reach_limits)
        waiting, count = waiting[~is_next], count * _GROWTH
    return found


def highest(values: Floats, count: int) -> Floats:
    return np.partition(values, -count)[-count:] if len(values) > count else values


def _answers(points: Points, k: int, queries: Queries, wanted: int, reach_limits: Floats) -> Floats:
    answers = np.full(len(queries.groups), np.nan if wanted == REACH else 0.0)

    def work_through(span: tuple[int, int]) -> None:
        projection, search = empty_projection(points), empty_search(points, k)
        lists = empty_lists(points.exact.shape[1], k)
        start, stop = span
        while start < stop:
            checkpoint()
            start = answer(points, k, queries, wanted, reach_limits, projection, search, lists, answers, start, stop)

    each(work_through, _tasks(queries))
    return answers


def _tasks(queries: Queries) -> list[tuple[int, int]]:
    """Cut the queries into tasks: few and long, since each starts with no lists."""
    count = len(queries.order)
    tasks = 1 if threads() == 1 else max(1, min(_TASKS_PER_THREAD * threads(), count // _LEAST_TASK))
    return list(pairwise(count * task // tasks for task in range(tasks + 1)))
