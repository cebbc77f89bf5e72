"""Runs the search over an index: for every row, or in waves for the top few."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from oddduck.udfs.arrays import Ints
from oddduck.udfs.columns.groups import places_in_groups
from oddduck.udfs.columns.leaders import Leaders
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.neighbors import partitions
from oddduck.udfs.neighbors.index import Index, Request
from oddduck.udfs.neighbors.screen import Screen
from oddduck.udfs.neighbors.tree import Tree, diagonals
from oddduck.udfs.neighbors.walk import Answers, Question, Workspace, walk, workspace
from oddduck.udfs.runtime.work import checkpoint, each, spans, threads, worker

MOST_COMPARISONS = 1e15  # of one value with another: hours on a few cores
_LEAVES_TRIED = 8
MOST_FEATURES_FOR_PARTITION = 12
_WAVE_GROWTH = 3
_TASKS_PER_THREAD = 10  # so that the threads finish together
_MOST_LEAVES_AT_ONCE = 128
_LEAVES_RANKED_AT_ONCE = 1 << 14


def search(index: Index, ks: Ints, request: Request, answers: Answers) -> None:
    """Fill in `answers`: with `top`, at least for the rows that rank that well and reach the floor."""
    frame, top, method = index.frame, request.top, request.method
    if method == "auto":
        method = "partition" if top and len(frame.features) <= MOST_FEATURES_FOR_PARTITION else "index"
    leaders = Leaders(top or 0, len(ks))
    leaders.cutoffs[:] = request.floor
    for asking in index.asking:
        groups, has_nulls, uses_boxes = asking.groups, asking is not index.complete, method != "nested_loop"
        cutoffs, ceilings = np.zeros(len(ks)), np.full(len(groups), np.inf)
        if method == "partition" and not has_nulls:
            cutoffs, ceilings = partitions.bounds(asking, request.metric, frame.rounding, ks, top)
        elif request.reaches is not None:
            farthest = request.reaches[asking.rows].max(axis=1, where=asking.rows >= 0, initial=0)
            ceilings = farthest / frame.units[groups] * frame.extent
        trees = index.complete, asking
        question = Question(index.space, frame.rounding, *trees, has_nulls, uses_boxes, ks, cutoffs, ceilings, answers)
        answer = _answerer(question, None if has_nulls else index.screen)
        if not top:
            _refuse_if_endless(question, answer)
            answer(np.flatnonzero(asking.sizes))
            continue
        for wave in _waves(asking, top):
            np.maximum(cutoffs, leaders.cutoffs / frame.units * frame.extent, out=cutoffs)
            leaves = wave[ceilings[wave] >= cutoffs[groups[wave]]]
            answer(leaves)
            for start, stop in spans(len(leaves), _LEAVES_RANKED_AT_ONCE):
                some = leaves[start:stop]
                rows = asking.rows[some]
                leaders.add(answers.distances[rows[rows >= 0]], np.repeat(groups[some], asking.sizes[some]))


def _waves(asking: Tree, top: int) -> list[Ints]:
    """The leaves in growing waves. Sparse ones go first, since they raise the cutoff that drops most other rows."""
    leaves = np.flatnonzero(asking.sizes)
    leaves = leaves[np.lexsort((-diagonals(asking)[leaves], asking.groups[leaves]))]
    place = places_in_groups(asking.groups[leaves]) + 1
    first_wave = max(2 * top // asking.points.shape[2] + 1, 2)
    wave = np.ceil(np.log(np.maximum(place / first_wave, 1)) / np.log(_WAVE_GROWTH))
    return [np.sort(leaves[wave == number]) for number in range(int(wave.max()) + 1)]


def _answerer(question: Question, screen: Screen | None) -> Callable[[Ints], int]:
    """Make a function that searches for some leaves' rows on all threads, and returns about the values compared."""
    workspaces: dict[int, Workspace] = defaultdict(lambda: workspace(question, screen))

    def walk_through(leaves: Ints) -> int:
        done = spent = 0
        while done < len(leaves):
            checkpoint()
            finished, work = walk(question, screen, *workspaces[worker()], leaves[done:])
            done, spent = done + finished, spent + work
        return spent

    def answer(leaves: Ints) -> int:
        size = min(max(len(leaves) // (_TASKS_PER_THREAD * threads()), 1), _MOST_LEAVES_AT_ONCE)
        tasks = [leaves[start:stop] for start, stop in spans(len(leaves), size)]
        return sum(each(walk_through, tasks, "searching")) * question.tree.points.shape[2]

    return answer


def _refuse_if_endless(question: Question, answer: Callable[[Ints], int]) -> None:
    """Refuse a search that would take hours, judging by a trial of how well the boxes prune."""
    asking, points = question.asking, question.tree.points
    if asking.rows.size * points.size < MOST_COMPARISONS:
        return
    leaves = np.flatnonzero(asking.sizes)
    tried = leaves[:: -(-len(leaves) // _LEAVES_TRIED)]
    expected = answer(tried) * len(leaves) / len(tried)
    if expected > MOST_COMPARISONS:
        raise OddduckError(
            f"An exact search for each of {asking.sizes.sum():,} rows of {points.shape[1]:,} columns needs about "
            f"{expected:.0e} comparisons, and the limit is {MOST_COMPARISONS:.0e}. "
            "Use fewer columns, outliers, or knn_outliers with top."
        )
