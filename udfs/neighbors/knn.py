"""Scores each row by its neighbours: by default, by the distance to the k-th."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.scaling import Scaling, scaling
from oddduck.udfs.neighbors.completeness import Completeness, completeness
from oddduck.udfs.neighbors.index import Index, index_rows
from oddduck.udfs.neighbors.metrics import EUCLIDEAN, Space, exact_distance, stretch_of
from oddduck.udfs.neighbors.search import search
from oddduck.udfs.neighbors.walk import Answers
from oddduck.udfs.runtime.compiled import bare_kernel

METHODS = ("auto", "nested_loop", "index", "partition")
_MOST_QUERIES_WITHOUT_TREE = 128  # so few scan all rows in less time than it takes to sort those into a tree


@dataclass(frozen=True)
class Request:
    scale: str
    metric: int
    method: str
    top: int | None
    floor: float = 0.0  # under `top`, a distance below which no row is wanted


@dataclass(frozen=True)
class Neighbours:
    values: Floats
    starts: Ints
    scores: Floats  # NaN for a row not judged; under `top`, perhaps 0 for one that cannot rank that well
    blame: Callable[[Ints], Floats]  # the `feature_shares` of rows that score above 0


def feature_shares(own: Floats, theirs: Floats, half_units: Floats, metric: int) -> Floats:
    """Each feature's part in the distance between two rows, relative to the greatest part. All are [row, feature]."""
    with np.errstate(all="ignore"):
        gaps = np.abs(0.5 * own - 0.5 * theirs)
        gaps /= half_units
        gaps /= np.fmax.reduce(gaps, axis=1, keepdims=True, initial=0)
    gaps **= 2 if metric == EUCLIDEAN else 1
    infinite = np.flatnonzero(np.isinf(own).any(axis=1))
    gaps[infinite] = np.isinf(own[infinite])
    return gaps


def kth_distances(index: Index, ks: Ints, request: Request) -> tuple[Floats, Ints]:
    """For each row that was searched for, the distance to its k-th neighbour, and that neighbour."""
    answers = Answers(np.zeros(len(index.firsts)), np.zeros((len(index.firsts), 1), np.int64))
    search(index, ks, answers, request.method, request.top, request.floor)
    return answers.distances, answers.neighbours[:, 0]


def find_neighbours(
    values: Floats,
    rows: Completeness,
    ks: Ints,
    request: Request,
    score: Callable[[Index, Ints, Request], tuple[Floats, Ints]] = kth_distances,
    scaled: Scaling | None = None,
) -> Neighbours:
    """Search a [feature, row] matrix. A group with no more complete rows than its k is not judged."""
    ks, is_asked = ks * (rows.complete > ks), rows.is_asked
    if not ks.all():
        in_judged_group = np.repeat(ks > 0, np.diff(rows.starts))
        is_asked = in_judged_group if is_asked is None else in_judged_group & is_asked
    scores, kth = np.zeros(values.shape[1]), np.zeros(values.shape[1], np.int64)
    firsts, half_units = kth, np.ones((len(ks), len(values)))
    if ks.any():
        judged = np.ascontiguousarray(values)
        if len(rows.infinite_rows):  # they take no part in judging the others
            judged = values.copy()
            judged[:, rows.infinite_rows] = np.nan
        uses_boxes = request.method != "nested_loop"
        scaled = scaled or scaling(judged, rows.starts, request.scale)
        index = index_rows(
            judged, replace(rows, is_asked=is_asked), scaled, request.metric, uses_boxes, not request.top
        )
        scores, kth = score(index, ks, request)
        firsts, half_units = index.firsts, scaled.half_unit
        del index  # the trees are as large as all that follows
        scores = scores[firsts]
    if is_asked is not None:
        scores[~is_asked] = np.nan
    scores[rows.infinite_rows] = np.inf

    def blame(some: Ints) -> Floats:
        units = half_units[np.searchsorted(rows.starts, some, "right") - 1]
        return feature_shares(values.T[some], values.T[kth[firsts[some]]], units, request.metric)

    return Neighbours(values, rows.starts, scores, blame)


def nearest(
    queries: Floats, others: Floats, count: int, scaled: Scaling, metric: int, reaches: Floats | None = None
) -> tuple[Ints, Floats]:
    """[query, place]: the `count` nearest complete rows of `others` in any order, or -1; and their distances.

    Rows beyond a query's reach may be missing.
    """
    values, size = np.ascontiguousarray(np.hstack([queries, others])), queries.shape[1]
    is_query, is_complete = np.arange(values.shape[1]) < size, ~np.isnan(values).any(axis=0)
    marks = completeness(values, np.array([0, values.shape[1]]), True)
    marks = replace(marks, is_asked=is_query | is_complete, is_complete=is_complete & ~is_query)
    index = index_rows(values, marks, scaled, metric, size > _MOST_QUERIES_WITHOUT_TREE, False, queries=size)
    answers, distances = Answers(np.zeros(size), np.full((size, count), -1)), np.zeros((size, count))
    search(index, np.array([count]), answers, "index", top=None, needs_all=True, reaches=reaches)
    neighbours = answers.neighbours[index.firsts[:size]]
    _measure(index.space, neighbours, distances)
    return np.maximum(neighbours - size, -1), distances


@bare_kernel
def _measure(space: Space, neighbours: Ints, distances: Floats) -> None:
    for row in range(len(neighbours)):
        stretch = stretch_of(space, row)
        for place in range(neighbours.shape[1]):
            if neighbours[row, place] >= 0:
                distances[row, place] = exact_distance(space, 0, row, neighbours[row, place], stretch)
