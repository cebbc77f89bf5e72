"""Each row's distance to its k-th neighbour, by nested loop, index or partition."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.leaders import Leaders
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.neighbors import partitions
from oddduck.udfs.neighbors.census import Census
from oddduck.udfs.neighbors.index import Index, index_rows
from oddduck.udfs.neighbors.metrics import EUCLIDEAN
from oddduck.udfs.neighbors.screen import Screen
from oddduck.udfs.neighbors.search import Answers, Question, search
from oddduck.udfs.neighbors.tree import Tree, diagonals
from oddduck.udfs.runtime.work import each, spans, threads

METHODS = ("auto", "nested_loop", "index", "partition")
MOST_COMPARISONS = 1e15  # of one value with another: hours on a few cores
_LEAVES_TRIED = 8
_MOST_FEATURES_FOR_PARTITION = 12
_WAVE_GROWTH = 3
_MOST_LEAVES_AT_ONCE = 128
_LEAVES_RANKED_AT_ONCE = 1 << 14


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
        own, theirs = self.values[:, rows].T, self.values[:, self.kth[self.firsts[rows]]].T
        with np.errstate(all="ignore"):
            gaps = np.abs(own / 2 - theirs / 2) / self.half_units[np.searchsorted(self.starts, rows, "right") - 1]
            gaps /= np.fmax.reduce(gaps, axis=1, keepdims=True, initial=0)
        gaps **= 2 if self.metric == EUCLIDEAN else 1
        return np.where(np.isinf(own).any(axis=1, keepdims=True), np.isinf(own), gaps)


def kth_distances(index: Index, ks: Ints, request: Request) -> tuple[Floats, Ints]:
    """For each row that was searched for, the distance to its k-th neighbour, and that neighbour."""
    answers = Answers(np.zeros(len(index.firsts)), np.zeros((len(index.firsts), 1), np.int64))
    search_index(index, ks, request, answers, needs_all=False)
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
        judged = values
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


def search_index(index: Index, ks: Ints, request: Request, answers: Answers, needs_all: bool) -> None:
    method, top, frame = request.method, request.top, index.frame
    if method == "auto":
        method = "partition" if top and len(frame.features) <= _MOST_FEATURES_FOR_PARTITION else "index"
    leaders = Leaders(top or 0, len(ks))
    for asking in filter(None, (index.complete, index.incomplete)):
        groups, has_nulls = asking.groups, asking is index.incomplete
        cutoffs, ceilings = np.zeros(len(ks)), np.full(len(groups), np.inf)
        if method == "partition" and not has_nulls:
            lower, ceilings, counts = partitions.bounds(asking, request.metric, frame.rounding, ks)
            cutoffs = partitions.cutoffs(lower, counts, groups, top, len(ks)) if top else cutoffs
        uses_boxes = method != "nested_loop"
        question = Question(
            index.space,
            frame.rounding,
            index.complete,
            asking,
            has_nulls,
            uses_boxes,
            ks,
            needs_all,
            cutoffs,
            ceilings,
        )
        screen = None if has_nulls else index.screen
        if not top:
            _refuse_if_endless(question, screen, answers)
            _search_leaves(question, screen, np.flatnonzero(asking.sizes), answers, "searching")
            continue
        for wave in _waves(asking, top):
            np.maximum(cutoffs, leaders.cutoffs / frame.units * frame.extent, out=cutoffs)
            leaves = wave[ceilings[wave] >= cutoffs[groups[wave]]]
            _search_leaves(question, screen, leaves, answers, "searching")
            for part in spans(len(leaves), _LEAVES_RANKED_AT_ONCE):
                some = leaves[slice(*part)]
                rows = asking.rows.reshape(len(groups), -1)[some]
                leaders.add(answers.distances[rows[rows >= 0]], np.repeat(groups[some], asking.sizes[some]))


def _waves(asking: Tree, top: int) -> list[Ints]:
    """Sparse leaves go first, since their rows raise the cutoff that lets most others be dropped."""
    leaves = np.flatnonzero(asking.sizes)
    leaves = leaves[np.lexsort((-diagonals(asking)[leaves], asking.groups[leaves]))]
    groups = asking.groups[leaves]
    place = np.arange(1, len(leaves) + 1) - np.searchsorted(groups, groups)
    first_wave = max(2 * top // asking.points.shape[2] + 1, 2)
    wave = np.ceil(np.log(np.maximum(place / first_wave, 1)) / np.log(_WAVE_GROWTH))
    return [np.sort(leaves[wave == number]) for number in range(int(wave.max()) + 1)]


def _search_leaves(question: Question, screen: Screen | None, leaves: Ints, answers: Answers, stage: str = "") -> int:
    """Returns the number of comparisons made."""
    parts = spans(len(leaves), min(max(len(leaves) // (6 * threads()), 1), _MOST_LEAVES_AT_ONCE))
    return sum(each(lambda span: search(question, screen, leaves[slice(*span)], answers), parts, stage))


def _refuse_if_endless(question: Question, screen: Screen | None, answers: Answers) -> None:
    """How well the boxes prune shows only in a trial."""
    asking, axes = question.asking, question.tree.points.shape[1]
    if float(len(asking.rows)) * len(question.tree.rows) * axes < MOST_COMPARISONS:
        return
    leaves = np.flatnonzero(asking.sizes)
    tried = leaves[:: -(-len(leaves) // _LEAVES_TRIED)]
    expected = _search_leaves(question, screen, tried, answers) * len(leaves) / len(tried)
    if expected > MOST_COMPARISONS:
        raise OddduckError(
            f"An exact search for each of {asking.sizes.sum():,} rows of {axes:,} columns needs about {expected:.0e} "
            f"comparisons, and the limit is {MOST_COMPARISONS:.0e}. "
            "Use fewer columns, outliers, or knn_outliers with top."
        )
