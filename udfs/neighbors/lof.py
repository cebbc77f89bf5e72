"""The local outlier factor: how much sparser a row's surroundings are than its neighbours'."""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.neighbors.index import Index, Request
from oddduck.udfs.neighbors.metrics import Space, exact_distance, stretch_of
from oddduck.udfs.neighbors.search import search
from oddduck.udfs.neighbors.walk import Answers
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.work import each, spans

BYTES_PER_NEIGHBOUR = 8
_TINIEST, _LARGEST = float(np.finfo(np.float64).tiny), float(np.finfo(np.float64).max)
_STEPS = 2.0**46  # of a term in fixed point; 2**17 terms, more than the greatest k, still add up in 63 bits
_VALUES_AT_ONCE = 1 << 19


def outlier_factors(index: Index, ks: Ints, request: Request) -> tuple[Floats, Ints]:
    """For each row that was searched for, its factor and its k-th neighbour."""
    count, most = len(index.firsts), int(ks.max())
    # The search lists other rows only. The places that it leaves go to the row's own copies.
    answers = Answers(np.zeros(count), np.repeat(np.arange(count), most).reshape(count, most), needs_all=True)
    search(index, ks, request, answers)
    _spread_piles(index, ks, answers)

    rows = np.concatenate([tree.rows[tree.rows >= 0] for tree in index.asking])  # near ones together, for the cache
    groups = np.concatenate([np.repeat(tree.groups, tree.sizes) for tree in index.asking])
    parts = [slice(*span) for span in spans(len(rows), _VALUES_AT_ONCE // (most * len(index.space.values)) + 1)]
    reaches, factors = np.zeros(count), np.zeros(count)
    each(lambda part: _mean_reaches(index.space, answers, rows[part], groups[part], ks, np.empty(most), reaches), parts)
    each(lambda part: _mean_ratios(answers, rows[part], groups[part], ks, np.empty(most), reaches, factors), parts)
    return factors, answers.neighbours[:, 0].copy()


def _spread_piles(index: Index, ks: Ints, answers: Answers) -> None:
    """Give a k-distance to each pile of more than k equal rows, whose density would be infinite.

    Its rows count as spread evenly over the distance to the nearest other row, which the search has found.
    """
    tree = index.complete
    is_pile = tree.copies > ks[tree.groups, None]
    piles = tree.rows[is_pile]
    room = np.nan_to_num(answers.distances[piles], posinf=1.0)  # one unit, if there is no other row
    answers.distances[piles] = room * (ks[tree.groups[is_pile.nonzero()[0]]] / tree.copies[is_pile])
    answers.neighbours[piles] = piles[:, None]


@bare_kernel
def _mean_reaches(
    space: Space, answers: Answers, rows: Ints, groups: Ints, ks: Ints, terms: Floats, reaches: Floats
) -> None:
    """The mean reachability distance from each row to its neighbours: the inverse of its local density."""
    for index in range(len(rows)):
        row, group = rows[index], groups[index]
        stretch = stretch_of(space, row)
        for place in range(ks[group]):
            other = answers.neighbours[row, place]
            reach = answers.distances[other]
            if reach < answers.distances[row]:  # otherwise no neighbour is farther than that
                reach = max(reach, exact_distance(space, group, row, other, stretch))
            terms[place] = reach
        reaches[row] = _mean(terms, ks[group])


@bare_kernel
def _mean_ratios(
    answers: Answers, rows: Ints, groups: Ints, ks: Ints, terms: Floats, reaches: Floats, factors: Floats
) -> None:
    for index in range(len(rows)):
        row, k = rows[index], ks[groups[index]]
        for place in range(k):
            terms[place] = reaches[row] / reaches[answers.neighbours[row, place]]
        factors[row] = _mean(terms, k)


@bare_subroutine
def _mean(terms: Floats, count: int) -> float:
    """The mean, held finite and above 0. It is summed in fixed point, so that the terms' order changes no bit."""
    largest = _TINIEST
    for place in range(count):
        terms[place] = min(terms[place], _LARGEST)
        largest = max(largest, terms[place])
    total = 0
    for place in range(count):
        total += int(terms[place] / largest * _STEPS + 0.5)
    return max(largest * (total / _STEPS / count), _TINIEST)
