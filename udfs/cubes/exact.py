"""Exact search: shares the groups and their column sets out among threads."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, comb

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.cubes import exact_kernel
from oddduck.udfs.cubes.cost import Cost
from oddduck.udfs.cubes.ranges import CutTable
from oddduck.udfs.cubes.sparsity import record_width, sparsest
from oddduck.udfs.runtime.work import each, threads

_LEAST_TASK_STEPS, _MOST_TASK_STEPS = 4e6, 2e8
_STEPS_PER_KEPT_CUBE = 1000
_MOST_LEADS = 256  # bounds the kernel's table of complete rows
_ALL = 2**62


@dataclass(frozen=True)
class _Task:
    """The arguments of `exact_kernel.search` that say what to search."""

    groups: Ints
    first_prefix: Ints
    prefixes: int = _ALL
    first_lead: int = 0
    leads: int = _ALL


def exact_search(table: CutTable, present_rows: Words, groups: Ints, dims: int, most: int, cost: Cost) -> Floats:
    """The records of the `most` sparsest cubes of each of `groups`. A group's are adjacent and in order."""
    ranges = table.ranges
    thresholds = np.zeros(len(ranges.judged))
    kept = np.minimum(cost.filled_cubes, most).astype(np.int64)

    def run(task: _Task) -> Floats:
        out = np.empty((kept[task.groups].sum(), record_width(dims)))
        written = exact_kernel.search(
            table.codes, present_rows, table.starts, ranges.first_slot, ranges.depths, ranges.counts,
            ranges.present, ranges.has_nulls, task.groups, task.first_prefix, task.prefixes, task.first_lead,
            task.leads, kept[task.groups].max(), thresholds, out,
        )  # fmt: skip
        return out[:written].copy()

    steps = (cost.steps + kept * _STEPS_PER_KEPT_CUBE)[groups]
    budget = float(np.clip(steps.sum() / (8 * threads()), _LEAST_TASK_STEPS, _MOST_TASK_STEPS))
    columns = (ranges.counts > 1).sum(axis=0)
    is_small = (steps <= budget) & (columns[groups] <= _MOST_LEADS)
    cuts = np.flatnonzero(np.diff(np.cumsum(steps[is_small]) // budget)) + 1
    whole = [_Task(some, np.arange(dims - 2)) for some in np.split(groups[is_small], cuts) if len(some)]
    parts = [task for group in groups[~is_small] for task in _split(group, int(columns[group]), dims, cost, budget)]
    found = each(run, parts + whole, "counting cubes")
    merged = [sparsest(np.concatenate(found[: len(parts)]), most)] if parts else []
    return np.concatenate(merged + found[len(parts) :])


def _split(group: int, columns: int, dims: int, cost: Cost, budget: float) -> Iterator[_Task]:
    prefixes = comb(columns - 2, dims - 2)
    run = max(1, int(prefixes * budget / cost.steps[group]))
    # Each share of a prefix packs the rows anew, so sharing pays only while counting costs more.
    shares = cost.counting_steps[group] / max(budget * prefixes, cost.packing_steps[group])
    leads = min(_MOST_LEADS, ceil(columns / max(shares, 1)))
    for first in range(0, prefixes, run):
        prefix = _combination(first, columns - 2, dims - 2)
        for lead in range(0, columns - 1, leads):
            if run > 1 or lead + leads > prefix.max(initial=-1) + 1:
                yield _Task(np.array([group]), prefix, run, lead, leads)


def _combination(rank: int, choices: int, size: int) -> Ints:
    """The set at place `rank` among all ascending sets of `size` numbers below `choices`."""
    chosen: list[int] = []
    for choice in range(choices):
        if len(chosen) == size:
            break
        starting_here = comb(choices - choice - 1, size - len(chosen) - 1)
        if rank < starting_here:
            chosen.append(choice)
        else:
            rank -= starting_here
    return np.array(chosen, np.int64)
