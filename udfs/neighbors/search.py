"""Runs the search over an index: for every row, or in waves for the top few."""

from queue import SimpleQueue

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.groups import places_in_groups
from oddduck.udfs.columns.leaders import Leaders
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.neighbors import partitions
from oddduck.udfs.neighbors.candidates import Candidates
from oddduck.udfs.neighbors.index import Index
from oddduck.udfs.neighbors.screen import Screen
from oddduck.udfs.neighbors.tree import Tree, diagonals
from oddduck.udfs.neighbors.walk import Answers, Question, Scratch, walk, workspace
from oddduck.udfs.runtime.work import checkpoint, each, spans, threads

MOST_COMPARISONS = 1e15  # of one value with another: hours on a few cores
_LEAVES_TRIED = 8
MOST_FEATURES_FOR_PARTITION = 12
_WAVE_GROWTH = 3
_TASKS_PER_THREAD = 10  # so that the threads finish together
_MOST_LEAVES_AT_ONCE = 128
_LEAVES_RANKED_AT_ONCE = 1 << 14


def search(
    index: Index,
    ks: Ints,
    answers: Answers,
    method: str,
    top: int | None,
    floor: float = 0.0,
    needs_all: bool = False,
    reaches: Floats | None = None,
) -> None:
    """Fill in `answers`: with `top`, at least for the rows that rank that well and reach `floor`.

    `reaches` has for each row a distance beyond which it needs no neighbour.
    """
    frame = index.frame
    if method == "auto":
        method = "partition" if top and len(frame.features) <= MOST_FEATURES_FOR_PARTITION else "index"
    leaders = Leaders(top or 0, len(ks))
    leaders.cutoffs[:] = floor
    for asking in index.asking:
        groups, has_nulls = asking.groups, asking is not index.complete
        cutoffs, ceilings = np.zeros(len(ks)), np.full(len(groups), np.inf)
        if method == "partition" and not has_nulls:
            lower, ceilings, counts = partitions.bounds(asking, index.space.metric, frame.rounding, ks)
            cutoffs = partitions.cutoffs(lower, counts, groups, top, len(ks)) if top else cutoffs
        elif reaches is not None:
            farthest = np.where(asking.rows >= 0, reaches[asking.rows], 0).reshape(len(groups), -1).max(axis=1)
            ceilings = farthest / frame.units[groups] * frame.extent
        question = Question(
            index.space,
            frame.rounding,
            index.complete,
            asking,
            has_nulls,
            method != "nested_loop",
            ks,
            needs_all,
            cutoffs,
            ceilings,
        )
        searcher = _Searcher(question, None if has_nulls else index.screen, answers)
        if not top:
            searcher.refuse_if_endless()
            searcher.answer(np.flatnonzero(asking.sizes), "searching")
            continue
        for wave in _waves(asking, top):
            np.maximum(cutoffs, leaders.cutoffs / frame.units * frame.extent, out=cutoffs)
            leaves = wave[ceilings[wave] >= cutoffs[groups[wave]]]
            searcher.answer(leaves, "searching")
            _add_to(leaders, asking, leaves, answers.distances)


def _waves(asking: Tree, top: int) -> list[Ints]:
    """The leaves in growing waves. Sparse ones go first, since they raise the cutoff that drops most other rows."""
    leaves = np.flatnonzero(asking.sizes)
    leaves = leaves[np.lexsort((-diagonals(asking)[leaves], asking.groups[leaves]))]
    groups = asking.groups[leaves]
    place = places_in_groups(groups) + 1
    first_wave = max(2 * top // asking.points.shape[2] + 1, 2)
    wave = np.ceil(np.log(np.maximum(place / first_wave, 1)) / np.log(_WAVE_GROWTH))
    return [np.sort(leaves[wave == number]) for number in range(int(wave.max()) + 1)]


def _add_to(leaders: Leaders, asking: Tree, leaves: Ints, distances: Floats) -> None:
    for part in spans(len(leaves), _LEAVES_RANKED_AT_ONCE):
        some = leaves[slice(*part)]
        rows = asking.rows.reshape(len(asking.sizes), -1)[some]
        leaders.add(distances[rows[rows >= 0]], np.repeat(asking.groups[some], asking.sizes[some]))


class _Searcher:
    """Answers one question for some leaves at a time, on all threads."""

    def __init__(self, question: Question, screen: Screen | None, answers: Answers) -> None:
        self._question, self._screen, self._answers = question, screen, answers
        self._idle: SimpleQueue[tuple[Candidates, Scratch]] = SimpleQueue()

    def answer(self, leaves: Ints, stage: str = "") -> int:
        """Search for these leaves' rows, and return about how many comparisons of two values that took."""
        size = min(max(len(leaves) // (_TASKS_PER_THREAD * threads()), 1), _MOST_LEAVES_AT_ONCE)
        tasks = [leaves[slice(*span)] for span in spans(len(leaves), size)]
        for _ in range(min(threads(), len(tasks)) - self._idle.qsize()):
            self._idle.put(workspace(self._question, self._screen))
        return sum(each(self._walk, tasks, stage)) * self._question.tree.points.shape[2]

    def refuse_if_endless(self) -> None:
        """Refuse a search that would take hours, judging by a trial of how well the boxes prune."""
        asking, tree = self._question.asking, self._question.tree
        axes = tree.points.shape[1]
        if float(len(asking.rows)) * len(tree.rows) * axes < MOST_COMPARISONS:
            return
        leaves = np.flatnonzero(asking.sizes)
        tried = leaves[:: -(-len(leaves) // _LEAVES_TRIED)]
        expected = self.answer(tried) * len(leaves) / len(tried)
        if expected > MOST_COMPARISONS:
            raise OddduckError(
                f"An exact search for each of {asking.sizes.sum():,} rows of {axes:,} columns needs about "
                f"{expected:.0e} comparisons, and the limit is {MOST_COMPARISONS:.0e}. "
                "Use fewer columns, outliers, or knn_outliers with top."
            )

    def _walk(self, leaves: Ints) -> int:
        found, scratch = self._idle.get()
        try:
            done = spent = 0
            while done < len(leaves):
                checkpoint()
                finished, work = walk(self._question, self._screen, found, scratch, leaves[done:], self._answers)
                done, spent = done + finished, spent + work
            return spent
        finally:
            self._idle.put((found, scratch))
