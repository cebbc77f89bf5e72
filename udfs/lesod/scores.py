"""Step 2: puts rows in an order in which they can share work, and spreads them over the threads."""

from itertools import pairwise

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.lesod.projection import Points, empty_projection
from oddduck.udfs.lesod.relative_density import CEILING, REACH, SCORE, Queries, answer, empty_lists
from oddduck.udfs.lesod.search import empty_search
from oddduck.udfs.runtime.work import Span, checkpoint, each, threads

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


def answers(points: Points, queries: Queries, wanted: int, reach_limits: Floats) -> Floats:
    """Each query's REACH, or its CEILING or SCORE given each group's shortest and longest reach.

    A query without a subspace has a reach of NaN, and a score of 0.
    """
    found, count = np.full(len(queries.groups), np.nan if wanted == REACH else 0.0), len(queries.order)

    def work_through(span: Span) -> None:
        room, (start, stop) = (empty_projection(points), empty_search(points), empty_lists(points)), span
        while start < stop:
            checkpoint()
            start = answer(points, queries, wanted, reach_limits, room, found, (start, stop))

    # Few and long, since each starts with no lists.
    tasks = 1 if threads() == 1 else max(1, min(_TASKS_PER_THREAD * threads(), count // _LEAST_TASK))
    each(work_through, list(pairwise(count * task // tasks for task in range(tasks + 1))))
    return found


def top_scores(points: Points, queries: Queries, reach_limits: Floats, top: int, rivals: Floats) -> Floats:
    """The scores in one group, but 0 for many that cannot be among the `top` best of these and `rivals`.

    A ceiling on a score takes one search instead of k + 1. The highest ceilings are scored first, until
    the rest lie below the scores found.
    """
    found, waiting, count = np.zeros(len(queries.groups)), queries.order, _GROWTH * top
    if count >= len(waiting):
        return answers(points, queries, SCORE, reach_limits)
    ceilings = answers(points, queries, CEILING, reach_limits)
    while len(waiting := waiting[ceilings[waiting] >= highest(np.append(rivals, found), top).min()]):
        if found.any() and 2 * len(waiting) > len(queries.order):  # loose ceilings: rather share lists
            count = len(waiting)
        is_next = ceilings[waiting] >= highest(ceilings[waiting], count).min()
        found += answers(points, queries._replace(order=waiting[is_next]), SCORE, reach_limits)
        waiting, count = waiting[~is_next], count * _GROWTH
    return found


def highest(values: Floats, count: int) -> Floats:
    return np.partition(values, -count)[-count:] if len(values) > count else values
