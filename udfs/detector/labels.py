"""Checks for values without a magnitude: how rare they are, and whether another column all but fixes them."""

import math

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.axes import LABELS, NULLNESS, RANGES, SPARE_CODES, VALUES, Use
from oddduck.udfs.detector.checks import RARITY, RULE, Check
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.detector.sample import Sample
from oddduck.udfs.detector.spreads import FEWEST_PEERS
from oddduck.udfs.runtime.compiled import kernel
from oddduck.udfs.runtime.work import each

RARE = 0.02  # of the rows
_FEWEST_ROWS = 50
_MOST_AXES = 48
_SEARCH_BUDGET = 1 << 24  # rows times pairs of axes
_MOST_BROKEN = 0.03  # of the rows that a rule covers
_RULES_PER_TARGET = 2
_TRUST = 5.0  # in rows: how far a group is expected to keep the rule as well as all groups do
_RULE_WEIGHT = 1.55  # to break a rule is worse than to be as rare
_RARE_IS_NOT_WRONG = 0.8  # taken off the surprise of a count
_NOVELTY = 1.0  # added for a value outside a set that the whole table showed to be closed


def rarity_checks(sample: Sample) -> list[Check]:
    """For rare NULLs, rare labels and lost signs. Counts alone give the first two no more than a mention."""
    nulls, labels, signs = {}, {}, {}
    for index, axis in enumerate(sample.axes):
        present = len(sample.readings[axis.column].ordered)
        if axis.kind == NULLNESS:
            nulls[index] = np.array([present, sample.rows - present, sample.rows, sample.rows])
        elif axis.use is Use.SIGN:
            negative = max(int(np.count_nonzero(sample.codes[index] == 0)), 1)
            signs[index] = np.array([_RULE_WEIGHT * math.log10(present / negative), 0, 0, 0])
        elif axis.kind in (LABELS, VALUES) and sample.readings[axis.column].is_label:
            labels[index] = np.bincount(sample.codes[index], minlength=axis.size + SPARE_CODES)
    gains = _null_surprises(sample, nulls) | _label_surprises(sample, labels) | signs
    return [Check(RARITY, 0, (index,), np.zeros(len(gain)), gain) for index, gain in gains.items()]


def _null_surprises(sample: Sample, counts: dict[int, Ints]) -> dict[int, Floats]:
    """A NULL among values, or a value among NULLs, is as surprising as it is rare to have any such."""
    table = np.array(list(counts.values()))
    is_rare = table < RARE * sample.rows
    is_odd = np.zeros(sample.rows, bool)
    for index, code in zip(*np.nonzero(is_rare & (table > 0)), strict=True):
        is_odd |= sample.codes[index] == code
    as_odd = np.sqrt(np.maximum(table, 1) * max(np.count_nonzero(is_odd), 1))
    return dict(zip(counts, (np.log10(sample.rows / as_odd) - _RARE_IS_NOT_WRONG / 2) * is_rare, strict=True))


def _label_surprises(sample: Sample, counts: dict[int, Ints]) -> dict[int, Floats]:
    """By the share of rows whose label is as rare, and only if it is much rarer than the usual label."""
    with_rare = sum(bool(each[:-SPARE_CODES].min(initial=sample.rows) < RARE * sample.rows) for each in counts.values())
    discount, surprises = _RARE_IS_NOT_WRONG + math.log10(max(with_rare, 1)), {}
    for index, each_count in counts.items():
        ordered = np.sort(each_count[:-1])
        as_rare = np.cumsum(ordered)[np.searchsorted(ordered, np.maximum(each_count, 1), "right") - 1]
        usual = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
        rarity = np.minimum((sample.rows + 1) / np.maximum(as_rare, 1), (usual / np.maximum(each_count, 1)) ** 2)
        surprises[index] = gains = np.log10(np.maximum(rarity, 1)) - discount
        is_closed = sample.is_whole and len(ordered) > 1 and ordered[1] >= 5
        if sample.readings[sample.axes[index].column].role is Role.FLAG:  # flags exist to mark rare events
            gains -= _RARE_IS_NOT_WRONG
        gains[-2:] = gains[-2] + is_closed * (_NOVELTY + discount), np.nan
    return surprises


def rule_checks(sample: Sample) -> list[Check]:
    axes = sample.axes
    mixed_nulls = [index for index in range(sample.columns) if axes[index].is_coarse]
    others = [index for index in range(sample.columns, len(axes)) if axes[index].size > 1]
    targets = [index for index in others if sample.readings[axes[index].column].is_label] + mixed_nulls
    contexts = sorted(
        (i for i in others + mixed_nulls if axes[i].is_context or i in mixed_nulls),
        key=lambda i: not axes[i].is_nominal,
    )
    targets, contexts = targets[:_MOST_AXES], contexts[:_MOST_AXES]
    if sample.rows < _FEWEST_ROWS or not targets:
        return []
    rows = min(sample.rows, _SEARCH_BUDGET // (len(targets) * len(contexts) + 1))

    def rules(target: int) -> list[Check]:
        counts = np.bincount(sample.codes[target, :rows])[: axes[target].size]
        by_guess = 1 - counts.max(initial=0) / max(counts.sum(), 1)
        ranked = []
        for context in contexts:
            if axes[context].column != axes[target].column:
                _, _, covered, broken = _majorities(sample, target, context, rows)
                if covered >= counts.sum() / 4 and broken < covered * min(_MOST_BROKEN, by_guess / 20):
                    ranked.append(((broken + 1) / covered**2, context))
        return [_rule(sample, target, context) for _, context in sorted(ranked)[:_RULES_PER_TARGET]]

    return [check for found in each(rules, targets) for check in found]


def _majorities(sample: Sample, target: int, context: int, rows: int) -> tuple[Floats, Ints, int, int]:
    size = sample.axes[context].size
    tally = np.zeros((4, size + 2), np.int64)
    covered, broken = _vote(sample.codes[target, :rows], sample.axes[target].size, sample.codes[context, :rows], tally)
    return tally[0].astype(float), tally[2:], covered, broken


def _rule(sample: Sample, target: int, context: int) -> Check:
    usual, (counts, misses), covered, broken = _majorities(sample, target, context, sample.rows)
    # The chance that one more row of the group differs; a row that differs is not counted against itself.
    chance = (np.maximum(misses - 1, 0) + _TRUST * max(broken, 1) / (covered + 1)) / (
        np.maximum(counts, 1) - 1 + _TRUST
    )
    holds = (counts >= FEWEST_PEERS) & (4 * misses < counts) & (np.arange(len(counts)) < len(counts) - 2)
    if sample.axes[context].kind == RANGES:  # where the label changes, the range beside it is in doubt too
        changes = usual[1:-SPARE_CODES] != usual[: -SPARE_CODES - 1]
        holds[1:-SPARE_CODES] &= ~changes
        holds[: -SPARE_CODES - 1] &= ~changes
    gains = np.where(holds, -_RULE_WEIGHT * np.log10(chance), 0.0)
    # Where a NULL and a label disagree, the NULL is the likelier fault.
    return Check(RULE, target, (context,), usual, gains, credit=0.1 * (sample.axes[target].kind == NULLNESS))


@kernel
def _vote(codes: Array, size: int, groups: Array, tally: Ints) -> tuple[int, int]:
    """Tally each group's majority (Boyer and Moore), lead, rows and exceptions; total the last two."""
    usual, lead, counts, misses = tally[0], tally[1], tally[2], tally[3]
    for row in range(len(codes)):
        code, group = np.int64(codes[row]), groups[row]
        if code < size:
            usual[group] = usual[group] if lead[group] else code
            lead[group] += 1 if usual[group] == code else -1
            counts[group] += 1
    for row in range(len(codes)):
        misses[groups[row]] += (codes[row] < size) & (codes[row] != usual[groups[row]])
    covered = broken = 0
    for group in range(len(counts) - 2):
        if counts[group] >= FEWEST_PEERS:
            covered += counts[group]
            broken += misses[group]
    return covered, broken
