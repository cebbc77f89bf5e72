"""Each row's distance to its k-th neighbour, by nested loop, index or partition."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.neighbors import partitions
from oddduck.udfs.neighbors.index import Index, diagonals
from oddduck.udfs.neighbors.search import Question, search
from oddduck.udfs.neighbors.tree import Tree
from oddduck.udfs.runtime.work import each, spans, threads

METHODS = ("auto", "nested_loop", "index", "partition")
_WAVE_GROWTH = 3
_MOST_LEAVES_AT_ONCE = 128
_NO_BLAME = np.empty((0, 0))


@dataclass(frozen=True)
class Neighbours:
    index: Index
    ks: Ints  # for each group; less than its number of complete rows
    method: str

    def distances(self, top: int | None) -> Floats:
        """Each indexed row's distance. With `top`, a row that cannot rank that well in its group may get 0."""
        distances = np.zeros(len(self.index.firsts))
        leaders = _Leaders(top, len(self.ks))
        for asking in self._askers():
            self._search_in_waves(asking, leaders, distances)
        return distances[self.index.firsts]

    def blame(self, rows: Ints) -> Floats:
        """[row, feature]: how much of the way to its k neighbours each feature accounts for."""
        firsts, back = np.unique(self.index.firsts[rows], return_inverse=True)
        is_wanted = np.zeros(len(self.index.firsts) + 1, bool)
        is_wanted[firsts] = True
        blame = np.zeros((len(firsts), len(self.index.space.values)))
        for asking in self._askers():
            slots = np.flatnonzero(is_wanted[asking.rows])
            blame[np.searchsorted(firsts, asking.rows[slots])] = self._blame_slots(asking, slots)
        return blame[back]

    def _askers(self) -> list[Tree]:
        return [self.index.complete] + ([self.index.incomplete] if self.index.incomplete else [])

    def _question(self, asking: Tree) -> Question:
        index = self.index
        return Question(
            index.space,
            index.frame.rounding,
            index.complete,
            asking,
            has_nulls=asking is not index.complete,
            uses_boxes=self.method != "nested_loop",
            ks=self.ks,
            cutoffs=np.zeros(len(self.ks)),
            ceilings=np.full(len(asking.sizes), np.inf),
        )

    def _search_in_waves(self, asking: Tree, leaders: "_Leaders", distances: Floats) -> None:
        """Sparse leaves go first, since their rows raise the cutoff that lets most others be dropped."""
        question, frame, groups = self._question(asking), self.index.frame, asking.groups
        if self.method == "partition" and not question.has_nulls:
            lower, upper, rows = partitions.bounds(asking, question.space.metric, frame.rounding, self.ks)
            question.ceilings[:] = upper
            if leaders.top:
                question.cutoffs[:] = partitions.cutoffs(lower, rows, groups, leaders.top, len(self.ks))
        leaves = np.flatnonzero(asking.sizes)
        width = asking.points.shape[2]
        waves = [leaves]
        if leaders.top:
            leaves = leaves[np.lexsort((-diagonals(asking)[leaves], groups[leaves]))]
            place = np.arange(len(leaves)) - np.searchsorted(groups[leaves], groups[leaves])
            first_wave = max(2 * leaders.top // width + 1, 2)
            wave = np.ceil(np.emath.logn(_WAVE_GROWTH, np.maximum((place + 1) / first_wave, 1)))
            waves = [np.sort(leaves[wave == number]) for number in range(int(wave.max()) + 1)]
        for leaves in waves:
            np.maximum(question.cutoffs, leaders.cutoffs / frame.units * frame.extent, out=question.cutoffs)
            leaves = leaves[question.ceilings[leaves] >= question.cutoffs[groups[leaves]]]
            lanes = (np.uint64(2**64 - 1) >> (64 - asking.sizes[leaves]).astype(np.uint64)).view(np.int64)
            each(
                lambda part, leaves=leaves, lanes=lanes: search(
                    question, leaves[part], lanes[part], distances, _NO_BLAME
                ),  # type: ignore[misc]
                _tasks(len(leaves)),
                "searching",
            )
            if leaders.top:
                rows = asking.rows.reshape(-1, width)[leaves]
                leaders.add(np.where(rows >= 0, distances[rows], 0), groups[leaves])

    def _blame_slots(self, asking: Tree, slots: Ints) -> Floats:
        question, width = self._question(asking), asking.points.shape[2]
        leaves, starts = np.unique(slots // width, return_index=True)
        lanes = np.bitwise_or.reduceat(1 << slots % width, starts)
        blame, unused = np.zeros((len(slots), len(question.space.values))), np.empty(len(self.index.firsts))
        each(
            lambda part: search(question, leaves[part], lanes[part], unused, blame[starts[part.start] :]),
            _tasks(len(leaves)),
        )
        return blame


def _tasks(leaves: int) -> list[slice]:
    size = min(max(leaves // (8 * threads()), 1), _MOST_LEAVES_AT_ONCE)
    return [slice(*span) for span in spans(leaves, size)]


class _Leaders:
    """Each group's `top` greatest distances so far."""

    def __init__(self, top: int | None, group_count: int) -> None:
        self.top = top
        self.cutoffs = np.zeros(group_count)
        self._distances, self._groups = np.empty(0), np.empty(0, np.int64)

    def add(self, distances: Floats, groups: Ints) -> None:
        """Take a [leaf, lane] matrix of distances, and each leaf's group."""
        leaves, lanes = np.nonzero(distances > self.cutoffs[groups, None])
        distances = np.concatenate([self._distances, distances[leaves, lanes]])
        groups = np.concatenate([self._groups, groups[leaves]])
        order = np.lexsort((-distances, groups))
        place = np.arange(1, len(order) + 1) - np.searchsorted(groups[order], groups[order])
        last, best = order[place == self.top], order[place <= (self.top or 0)]
        self.cutoffs[groups[last]] = distances[last]
        self._distances, self._groups = distances[best], groups[best]
