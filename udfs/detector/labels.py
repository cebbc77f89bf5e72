"""Checks for values without a magnitude: how rare they are, and whether another column all but fixes them."""

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.axes import LABELS, NULLNESS, VALUES
from oddduck.udfs.detector.checks import RARITY, RULE, Check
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
_RULE_WEIGHT = 1.4  # to break a rule is worse than to be as rare
_NOVELTY = 1.5  # added for a value outside a set that the whole table showed to be closed


def rarity_checks(sample: Sample) -> list[Check]:
    """Check c is for NULLs in column c. Their surprise comes from counts alone, so it stays below the flag."""
    rows, checks = sample.rows, []
    for index, axis in enumerate(sample.axes):
        if axis.kind == NULLNESS:
            present = len(sample.readings[axis.column].ordered)
            shares = np.array([present or 1, rows - present or 1, rows, rows]) / (rows + 1)
            checks.append(Check(RARITY, 0, (index,), np.zeros(4), -np.log10(shares) * (shares < RARE)))
        elif axis.kind in (LABELS, VALUES) and sample.readings[axis.column].is_label:
            counts = np.bincount(sample.codes[index], minlength=axis.size + 2)[: axis.size + 1]
            ordered = np.sort(counts)
            as_rare = np.cumsum(ordered)[np.searchsorted(ordered, np.maximum(counts, 1), "right") - 1]
            gains = np.append(np.log10((rows + 1) / np.maximum(as_rare, 1)), np.nan)
            if sample.is_whole and axis.size and counts[:-1].min() >= 5:
                gains[axis.size] += _NOVELTY
            checks.append(Check(RARITY, 0, (index,), np.zeros(len(gains)), gains))
    return checks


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
                if covered >= counts.sum() / 4 and broken < covered * min(_MOST_BROKEN, by_guess / 4):
                    ranked.append(((broken + 1) / covered**2, context))
        return [_rule(sample, target, context) for _, context in sorted(ranked)[:_RULES_PER_TARGET]]

    return [check for found in each(rules, targets) for check in found]


def _majorities(sample: Sample, target: int, context: int, rows: int) -> tuple[Floats, Ints, int, int]:
    size = sample.axes[context].size
    tally = np.zeros((4, size + 2), np.int64)
    covered, broken = _vote(
        sample.codes[target, :rows], sample.axes[target].size, sample.codes[context, :rows], tally
    )
    return tally[0].astype(float), tally[2:], covered, broken


def _rule(sample: Sample, target: int, context: int) -> Check:
    usual, (counts, misses), covered, broken = _majorities(sample, target, context, sample.rows)
    # The chance that one more row of the group differs; a row that differs is not counted against itself.
    chance = (np.maximum(misses - 1, 0) + _TRUST * max(broken, 1) / (covered + 1)) / (
        np.maximum(counts, 1) - 1 + _TRUST
    )
    holds = (counts >= FEWEST_PEERS) & (4 * misses < counts) & (np.arange(len(counts)) < len(counts) - 2)
    return Check(RULE, target, (context,), usual, np.where(holds, -_RULE_WEIGHT * np.log10(chance), 0.0))


@kernel
def _vote(codes: Array, size: int, groups: Array, tally: Ints) -> tuple[int, int]:
    """Each group's majority (Boyer and Moore), lead, rows and exceptions; then the last two over all groups."""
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
