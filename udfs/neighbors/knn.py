"""Scores each row by its neighbours: by default, by the distance to the k-th."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.neighbors.census import Census
from oddduck.udfs.neighbors.index import Index, index_rows
from oddduck.udfs.neighbors.metrics import EUCLIDEAN
from oddduck.udfs.neighbors.search import search
from oddduck.udfs.neighbors.walk import Answers

METHODS = ("auto", "nested_loop", "index", "partition")


@dataclass(frozen=True)
class Request:
    scale: str
    metric: int
    method: str
    top: int | None


@dataclass(frozen=True)
class Neighbours:
    values: Floats
    starts: Ints
    half_units: Floats  # [group, feature]
    metric: int
    scores: Floats  # NaN for a row not judged; under `top`, perhaps 0 for one that cannot rank that well
    firsts: Ints  # for each row, the equal row that was searched for
    kth: Ints  # for those that score above 0, the k-th neighbour

    def blame(self, rows: Ints) -> Floats:
        """[row, feature]: each feature's part in the distance to the k-th neighbour, for rows that score above 0."""
        own, theirs = self.values.T[rows], self.values.T[self.kth[self.firsts[rows]]]
        with np.errstate(all="ignore"):
            gaps = np.abs(0.5 * own - 0.5 * theirs)
            gaps /= self.half_units[np.searchsorted(self.starts, rows, "right") - 1]
            gaps /= np.fmax.reduce(gaps, axis=1, keepdims=True, initial=0)
        gaps **= 2 if self.metric == EUCLIDEAN else 1
        infinite = np.flatnonzero(np.isinf(own).any(axis=1))
        gaps[infinite] = np.isinf(own[infinite])
        return gaps


def kth_distances(index: Index, ks: Ints, request: Request) -> tuple[Floats, Ints]:
    """For each row that was searched for, the distance to its k-th neighbour, and that neighbour."""
    answers = Answers(np.zeros(len(index.firsts)), np.zeros((len(index.firsts), 1), np.int64))
    search(index, ks, answers, request.method, request.top)
    return answers.distances, answers.neighbours[:, 0]


def find_neighbours(
    values: Floats,
    rows: Census,
    ks: Ints,
    request: Request,
    score: Callable[[Index, Ints, Request], tuple[Floats, Ints]] = kth_distances,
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
        index = index_rows(
            judged, rows.starts, rows.is_complete, is_asked, request.scale, request.metric, uses_boxes, not request.top
        )
        scores, kth = score(index, ks, request)
        firsts, half_units = index.firsts, index.space.half_units[:, : len(values)]
        del index  # the trees are as large as all that follows
        scores = scores[firsts]
    if is_asked is not None:
        scores[~is_asked] = np.nan
    scores[rows.infinite_rows] = np.inf
    return Neighbours(values, rows.starts, half_units, request.metric, scores, firsts, kth)
