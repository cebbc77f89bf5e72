"""Decides which rows are the reference for which, and runs the method over all groups."""

import math
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.columns.matrix import Matrix
from oddduck.udfs.columns.sampling import row_hashes, sample_rows
from oddduck.udfs.lesod.stack import Stack, Verdicts, judge_stack
from oddduck.udfs.lesod.subspaces import NOT_CHOSEN
from oddduck.udfs.runtime.work import checkpoint, each, spans

_ROWS_PER_STACK = 4096  # small groups are stacked, so that Python's share of the time stays small


@dataclass(frozen=True)
class Plan:
    stacks: list[Stack]
    copies: Ints  # rows outside a sample that equal one inside it, and so share its verdict
    originals: Ints


def plan(matrix: Matrix, k: int | None, sample_size: int | None, seed: int) -> Plan:
    """Choose each group's reference rows, and stack groups of one size. Those with k or fewer are in no stack."""
    values, starts = matrix.values, matrix.starts
    is_reference, is_other = matrix.is_complete.copy(), matrix.is_judged & ~matrix.is_complete
    copies, originals = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    if sample_size is not None:
        complete, firsts = _by_group(is_reference, starts)
        for group in np.flatnonzero(np.diff(firsts) > sample_size):
            rows = complete[firsts[group] : firsts[group + 1]]
            original = _sampled_original(values, rows, sample_size, seed)
            is_reference[rows], is_other[rows] = original == rows, original < 0
            is_copy = (original >= 0) & (original != rows)
            copies.append(rows[is_copy])
            originals.append(original[is_copy])

    reference, reference_firsts = _by_group(is_reference, starts)
    others, other_firsts = _by_group(is_other, starts)
    sizes = np.diff(reference_firsts)
    stacks = []
    for size in np.unique(sizes[sizes > (k or 1)])[::-1].tolist():
        default_k = min(math.ceil(math.sqrt(size)), size - 1)
        alike = np.flatnonzero(sizes == size)
        for start, stop in spans(len(alike), max(1, _ROWS_PER_STACK // size)):
            groups = alike[start:stop]
            rows = reference[reference_firsts[groups, None] + np.arange(size)]
            # Sums are taken in this order, so the source's order cannot touch even the last bit.
            order = np.argsort(row_hashes(values[:, rows.ravel()], 0).reshape(rows.shape))
            counts = other_firsts[groups + 1] - other_firsts[groups]
            places = np.repeat(other_firsts[groups + 1] - np.cumsum(counts), counts) + np.arange(counts.sum())
            other_groups = np.repeat(np.arange(len(groups)), counts)
            stacks.append(Stack(k or default_k, np.take_along_axis(rows, order, 1), others[places], other_groups))
    return Plan(stacks, np.concatenate(copies), np.concatenate(originals))


def _by_group(chosen: Bools, starts: Ints) -> tuple[Ints, Ints]:
    rows = np.flatnonzero(chosen)
    return rows, np.searchsorted(rows, starts)


def _sampled_original(values: Floats, rows: Ints, size: int, seed: int) -> Ints:
    """For each of `rows`: itself if it is sampled, else a sampled row with its values, else -1."""
    own = values if len(rows) == values.shape[1] else values[:, rows]
    sampled = sample_rows(own, size, seed)
    checkpoint()
    hashes = row_hashes(own, seed)
    sampled = sampled[np.argsort(hashes[sampled])]
    match = np.minimum(np.searchsorted(hashes[sampled], hashes), size - 1)
    original = np.where(hashes[sampled][match] == hashes, rows[sampled[match]], -1)
    original[sampled] = rows[sampled]
    return original


def judge(values: Floats, planned: Plan, top: int | None = None) -> Verdicts:
    """Score every row. One that holds an infinity scores infinity, and its subspace is the columns that hold one."""
    verdicts = Verdicts(np.full(values.shape[1], np.nan), np.full(values.shape, NOT_CHOSEN, np.float32))
    for feature, margins in zip(values, verdicts.margins, strict=True):
        infinite = np.flatnonzero(np.isinf(feature))
        verdicts.scores[infinite] = margins[infinite] = np.inf
    # A large group is spread over the threads. Stacks of small ones take a thread each.
    small = []
    for stack in planned.stacks:
        if stack.reference.shape[1] + len(stack.others) > _ROWS_PER_STACK // 2:
            judge_stack(values, stack, verdicts, top)
        else:
            small.append(stack)
    each(lambda stack: judge_stack(values, stack, verdicts, top), small)
    verdicts.scores[planned.copies] = verdicts.scores[planned.originals]
    verdicts.margins[:, planned.copies] = verdicts.margins[:, planned.originals]
    return verdicts
