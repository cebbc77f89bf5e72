"""Each row's distance to its k-th neighbour, by nested loop, index or partition."""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.leaders import Leaders
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.neighbors import partitions
from oddduck.udfs.neighbors.census import Census
from oddduck.udfs.neighbors.index import Index, diagonals, index_rows
from oddduck.udfs.neighbors.metrics import EUCLIDEAN
from oddduck.udfs.neighbors.search import Answers, Question, search
from oddduck.udfs.neighbors.tree import Tree
from oddduck.udfs.runtime.work import each, spans, threads

METHODS = ("auto", "nested_loop", "index", "partition")
MOST_COMPARISONS = 1e15  # of one value with another: hours on a few cores
_LEAVES_TRIED = 8
_MOST_FEATURES_FOR_PARTITION = 12
_WAVE_GROWTH = 3
_MOST_LEAVES_AT_ONCE = 128


class Neighbours:
    """A search of a [feature, row] matrix. A group with no more complete rows than its k is not judged."""

    def __init__(
        self, values: Floats, rows: Census, ks: Ints, scale: str, metric: int, method: str, top: int | None
    ) -> None:
        if method == "auto":
            method = "partition" if top and len(values) <= _MOST_FEATURES_FOR_PARTITION else "index"
        self._values, self._rows, self._method, self._top = values, rows, method, top
        self._ks = ks * (rows.complete > ks)
        self._is_asked = rows.is_asked
        if not self._ks.all():
            in_judged_group = np.repeat(self._ks > 0, np.diff(rows.starts))
            self._is_asked = in_judged_group if rows.is_asked is None else in_judged_group & rows.is_asked
        if len(rows.infinite_rows):  # they take no part in judging the others
            values = values.copy()
            values[:, rows.infinite_rows] = np.nan
        self._neighbours = np.zeros(values.shape[1], np.int64)
        self._index: Index | None = None
        if self._ks.any():
            uses_boxes = method != "nested_loop"
            self._index = index_rows(values, rows.starts, rows.is_complete, self._is_asked, scale, metric, uses_boxes)

    def distances(self) -> Floats:
        """NaN for a row that is not judged. Under `top`, one that cannot rank that well in its group may get 0."""
        distances = np.zeros(self._values.shape[1])
        if self._index:
            leaders, answers = Leaders(self._top or 0, len(self._ks)), Answers(distances, self._neighbours)
            for question in self._questions(self._index):
                self._search(self._index, question, leaders, answers)
            distances = distances[self._index.firsts]
        if self._is_asked is not None:
            distances[~self._is_asked] = np.nan
        distances[self._rows.infinite_rows] = np.inf
        return distances

    def blame(self, rows: Ints) -> Floats:
        """[row, feature]: each feature's part in the distances of rows that score above 0."""
        own = self._values[:, rows].T
        gaps = np.zeros_like(own)
        if self._index:
            theirs = self._values[:, self._neighbours[self._index.firsts[rows]]].T
            half_units = self._index.space.half_units[np.searchsorted(self._rows.starts, rows, "right") - 1]
            with np.errstate(all="ignore"):
                gaps = np.abs(own / 2 - theirs / 2) / half_units
                gaps /= np.fmax.reduce(gaps, axis=1, keepdims=True)
            gaps **= 2 if self._index.space.metric == EUCLIDEAN else 1
        return np.where(np.isinf(own).any(axis=1, keepdims=True), np.isinf(own), gaps)

    def _questions(self, index: Index) -> list[Question]:
        return [
            Question(
                index.space,
                index.frame.rounding,
                index.complete,
                asking,
                has_nulls=asking is not index.complete,
                uses_boxes=self._method != "nested_loop",
                ks=self._ks,
                cutoffs=np.zeros(len(self._ks)),
                ceilings=np.full(len(asking.sizes), np.inf),
            )
            for asking in (index.complete, index.incomplete)
            if asking
        ]

    def _search(self, index: Index, question: Question, leaders: Leaders, answers: Answers) -> None:
        asking, frame, groups = question.asking, index.frame, question.asking.groups
        if self._method == "partition" and not question.has_nulls:
            lower, upper, rows = partitions.bounds(asking, question.space.metric, frame.rounding, self._ks)
            question.ceilings[:] = upper
            if self._top:
                question.cutoffs[:] = partitions.cutoffs(lower, rows, groups, self._top, len(self._ks))
        if not self._top:
            _refuse_if_endless(question, answers)
            _search_leaves(question, np.flatnonzero(asking.sizes), answers, "searching")
            return
        for leaves in _waves(asking, self._top):
            np.maximum(question.cutoffs, leaders.cutoffs / frame.units * frame.extent, out=question.cutoffs)
            leaves = leaves[question.ceilings[leaves] >= question.cutoffs[groups[leaves]]]
            _search_leaves(question, leaves, answers, "searching")
            rows = asking.rows.reshape(len(groups), -1)[leaves]
            leaders.add(answers.distances[rows[rows >= 0]], np.repeat(groups[leaves], asking.sizes[leaves]))


def _waves(asking: Tree, top: int) -> list[Ints]:
    """Sparse leaves go first, since their rows raise the cutoff that lets most others be dropped."""
    leaves = np.flatnonzero(asking.sizes)
    leaves = leaves[np.lexsort((-diagonals(asking)[leaves], asking.groups[leaves]))]
    groups = asking.groups[leaves]
    place = np.arange(1, len(leaves) + 1) - np.searchsorted(groups, groups)
    first_wave = max(2 * top // asking.points.shape[2] + 1, 2)
    wave = np.ceil(np.log(np.maximum(place / first_wave, 1)) / np.log(_WAVE_GROWTH))
    return [np.sort(leaves[wave == number]) for number in range(int(wave.max()) + 1)]


def _search_leaves(question: Question, leaves: Ints, answers: Answers, stage: str = "") -> int:
    """Returns the number of comparisons made."""
    parts = spans(len(leaves), min(max(len(leaves) // (6 * threads()), 1), _MOST_LEAVES_AT_ONCE))
    return sum(each(lambda span: search(question, leaves[slice(*span)], answers), parts, stage))


def _refuse_if_endless(question: Question, answers: Answers) -> None:
    """How well the boxes prune shows only in a trial."""
    asking, axes = question.asking, question.tree.points.shape[1]
    if float(len(asking.rows)) * len(question.tree.rows) * axes < MOST_COMPARISONS:
        return
    leaves = np.flatnonzero(asking.sizes)
    tried = leaves[:: -(-len(leaves) // _LEAVES_TRIED)]
    expected = _search_leaves(question, tried, answers) * len(leaves) / len(tried)
    if expected > MOST_COMPARISONS:
        raise OddduckError(
            f"An exact search for each of {asking.sizes.sum():,} rows of {axes:,} columns needs about {expected:.0e} "
            f"comparisons, and the limit is {MOST_COMPARISONS:.0e}. Use top, fewer columns, or outliers."
        )
