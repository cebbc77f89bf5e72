"""Exact search: shares the groups and their column sets out among threads."""

from collections.abc import Iterator
from math import ceil, comb

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.cubes import exact_kernel
from oddduck.udfs.cubes.cost import Cost
from oddduck.udfs.cubes.ranges import CutTable
from oddduck.udfs.cubes.sparsity import record_width, sparsest
from oddduck.udfs.runtime.work import Span, each, spans, threads

_LEAST_TASK_STEPS, _MOST_TASK_STEPS = 4e6, 2e8
_STEPS_PER_KEPT_CUBE = 1000
_MOST_LEADS = 256  # bounds the kernel's table of complete rows

_Task = tuple[Ints, Span, Span]  # groups, the span of prefixes, and that of the next column


def exact_search(table: CutTable, presence: Words, groups: Ints, dims: int, most: int, cost: Cost) -> Floats:
    """The records of the `most` sparsest cubes of each of `groups`. A group's are adjacent and in order."""
    columns = (table.ranges.counts > 1).sum(axis=0)
    kept, thresholds = np.minimum(cost.filled_cubes, most).astype(np.int64), np.zeros(len(columns))
    steps = (cost.steps + kept * _STEPS_PER_KEPT_CUBE)[groups]
    budget = float(np.clip(steps.sum() / (8 * threads()), _LEAST_TASK_STEPS, _MOST_TASK_STEPS))

    def run(task: _Task) -> Floats:
        some, prefixes, leads = task
        sets = _combinations(np.arange(*prefixes), int(columns[some].max()), dims - 2)
        out = np.empty((kept[some].sum() + 1, record_width(dims)))
        return out[: exact_kernel.search(table, presence, some, sets, leads, kept, thresholds, out)].copy()

    def parts_of(group: int) -> Iterator[_Task]:
        prefixes = comb(columns[group] - 2, dims - 2)
        # Each share of a prefix packs the rows anew, so sharing pays only while counting costs more.
        shares = cost.counting_steps[group] / max(budget * prefixes, cost.packing_steps[group])
        for run in spans(prefixes, max(1, int(prefixes * budget / cost.steps[group]))):
            for leads in spans(int(columns[group]) - 1, min(_MOST_LEADS, ceil(columns[group] / max(shares, 1)))):
                yield np.array([group]), run, leads

    is_small = (steps <= budget) & (columns[groups] <= _MOST_LEADS)
    together = np.split(groups[is_small], np.flatnonzero(np.diff(np.cumsum(steps[is_small]) // budget)) + 1)
    whole = [(some, (0, comb(columns[some].max() - 2, dims - 2)), (0, _MOST_LEADS)) for some in together if len(some)]
    parts = [task for group in groups[~is_small] for task in parts_of(group)]
    found = each(run, parts + whole, "counting cubes")
    merged = [sparsest(np.concatenate(found[: len(parts)]), most)] if parts else []
    return np.concatenate(merged + found[len(parts) :])


def _combinations(ranks: Ints, choices: int, size: int) -> Ints:
    """The ascending sets at these ranks, when all are ordered by their last number, then their last but one, and so on.

    >>> _combinations(np.arange(4), 5, 2).tolist()
    [[0, 1], [0, 2], [1, 2], [0, 3]]
    """
    sets = np.empty((len(ranks), size), np.int64)
    for place in reversed(range(size)):
        earlier = np.array([min(comb(choice, place + 1), 2**62) for choice in range(choices)])
        sets[:, place] = np.searchsorted(earlier, ranks, "right") - 1
        ranks = ranks - earlier[sets[:, place]]
    return sets
