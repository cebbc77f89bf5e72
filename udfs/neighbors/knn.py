"""Scores each row by its neighbours: by default, by the distance to the k-th."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.matrix import Matrix, matrix_of
from oddduck.udfs.columns.scaling import Scaling, scaling
from oddduck.udfs.neighbors.index import Index, Request, index_rows
from oddduck.udfs.neighbors.metrics import EUCLIDEAN
from oddduck.udfs.neighbors.search import search
from oddduck.udfs.neighbors.walk import Answers

METHODS = ("auto", "nested_loop", "index", "partition")
_MOST_QUERIES_WITHOUT_TREE = 128  # so few scan all rows in less time than it takes to sort those into a tree


Scoring = Callable[[Index, Ints, Request], tuple[Floats, Ints]]


class Neighbours(NamedTuple):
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
    search(index, ks, request, answers)
    return answers.distances, answers.neighbours[:, 0]


def find_neighbours(
    matrix: Matrix, ks: Ints, scale: str | Scaling, request: Request, score: Scoring = kth_distances
) -> Neighbours:
    """Score the rows, in a scale that is named or given. A group of no more complete rows than its k is not judged."""
    values, starts = matrix.values, matrix.starts
    ks = ks * (matrix.count(matrix.is_complete) > ks)
    is_judged = matrix.is_judged if ks.all() else matrix.is_judged & np.repeat(ks > 0, np.diff(starts))
    scores, kth = np.zeros(values.shape[1]), np.zeros(values.shape[1], np.int64)
    firsts, half_units = kth, np.ones((len(ks), len(values)))
    if ks.any():
        finite = np.ascontiguousarray(values)
        if len(matrix.infinite_rows):  # they take no part in judging the others
            finite = values.copy()
            finite[:, matrix.infinite_rows] = np.nan
        scaled = scaling(finite, starts, scale) if isinstance(scale, str) else scale
        index = index_rows(replace(matrix, values=finite, is_judged=is_judged), scaled, request)
        scores, kth = score(index, ks, request)
        firsts, half_units = index.firsts, scaled.half_unit
        del index  # the trees are as large as all that follows
        scores = scores[firsts]
    scores[~is_judged] = np.nan
    scores[matrix.infinite_rows] = np.inf

    def blame(some: Ints) -> Floats:
        units = half_units[np.searchsorted(starts, some, "right") - 1]
        return feature_shares(values.T[some], values.T[kth[firsts[some]]], units, request.metric)

    return Neighbours(values, starts, scores, blame)


def nearest(
    queries: Floats, others: Floats, k: int, scaled: Scaling, metric: int, reaches: Floats
) -> tuple[Floats, Floats, Floats]:
    """Find each query's k nearest complete rows among `others`. Those beyond its reach may be missed.

    Returns the distances to the k-th; the values of the k-th; and the values of all rows found, with enough copies.
    """
    matrix, size = matrix_of(np.ascontiguousarray(np.hstack([queries, others]))), len(reaches)
    is_other = np.arange(matrix.values.shape[1]) >= size
    is_complete = matrix.is_complete & is_other
    if not is_complete.any():
        return np.full(size, np.inf), queries, others[:, :0]
    request = Request(metric, "index" if size > _MOST_QUERIES_WITHOUT_TREE else "nested_loop", reaches=reaches)
    index = index_rows(replace(matrix, is_judged=is_complete | ~is_other, is_complete=is_complete), scaled, request)
    answers = Answers(np.zeros(size), np.full((size, k), -1), needs_all=True)
    search(index, np.array([k]), request, answers)
    asked, found = index.firsts[:size], np.unique(answers.neighbours[answers.neighbours >= 0])
    found = found.repeat(np.minimum(np.bincount(index.firsts)[found], k))
    return answers.distances[asked], matrix.values[:, answers.neighbours[asked, 0]], matrix.values[:, found]
