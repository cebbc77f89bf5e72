"""Finds labels and NULLs that another column all but fixes."""

import numpy as np

from oddduck.udfs.arrays import Array, Ints
from oddduck.udfs.detector.axes import NULLNESS, RANGES, SPARE_CODES
from oddduck.udfs.detector.checks import RULE
from oddduck.udfs.detector.ragged import NONE, places_of, starts_of
from oddduck.udfs.detector.samples import Samples, table_cells
from oddduck.udfs.detector.spreads import FEWEST_PEERS
from oddduck.udfs.runtime.compiled import bare_kernel
from oddduck.udfs.runtime.work import each

RULE_WEIGHT = 1.55  # to break a rule is worse than to be as rare
_FEWEST_ROWS = 50
_MOST_AXES = 48
_SEARCH_BUDGET = 1 << 24  # rows times pairs of axes, in one group
_MOST_BROKEN = 0.03  # of the rows that a rule covers
_RULES_PER_TARGET = 2
_TRUST = 5.0  # in rows: how far a group is expected to keep the rule as well as all groups do


def rule_checks(samples: Samples) -> Array:
    targets, contexts = _promising_pairs(samples).T
    checks = samples.tabled(samples.drafted(RULE, samples.axes["column"][targets], targets), contexts)
    if not len(checks):
        return checks
    (owners, cells), starts = table_cells(checks), starts_of(checks["cell_count"])
    tally, totals = _voted(samples, targets, contexts, np.full(len(checks), samples.rows), starts[:-1])
    (usual, _, counts, misses), (_, covered, broken) = tally, totals[:, owners]
    # The chance that one more row of the group differs; a row that differs is not counted against itself.
    chances = np.maximum(misses - 1, 0) + _TRUST * np.maximum(broken, 1) / (covered + 1)
    chances /= np.maximum(counts, 1) - 1 + _TRUST
    is_known = np.arange(len(cells)) < starts[owners + 1] - SPARE_CODES
    holds = is_known & (counts >= FEWEST_PEERS) & (4 * misses < counts)
    # Where the label changes from one range to the next, both are in doubt.
    is_range = is_known & (samples.axes["kind"][contexts] == RANGES)[owners]
    changes = np.flatnonzero(is_range[:-1] & is_range[1:] & (usual[:-1] != usual[1:]))
    holds[changes] = holds[changes + 1] = False
    samples.centres[cells], samples.gains[cells] = usual, np.where(holds, -RULE_WEIGHT * np.log10(chances), 0)
    # Where a NULL and a label disagree, the NULL is the likelier fault.
    checks["credit"] = 0.1 * (samples.axes["kind"][targets] == NULLNESS)
    return checks


def _promising_pairs(samples: Samples) -> Ints:
    """[rule, target or context]"""
    axes, columns = samples.axes, samples.axes["column"]
    mixed_nulls = np.flatnonzero(axes["is_coarse"] & (axes["kind"] == NULLNESS))
    others = np.flatnonzero((axes["size"] > 1) & (axes["kind"] != NULLNESS))
    targets = np.append(others[samples.readings["is_label"][columns[others]]], mixed_nulls)
    if samples.rows < _FEWEST_ROWS or not len(targets):
        return np.empty((0, 2), np.int64)
    contexts = np.append(others[axes["is_context"][others]], mixed_nulls)
    contexts = samples.listed(contexts[np.argsort(~axes["is_nominal"][contexts], kind="stable")], _MOST_AXES)
    targets = samples.listed(targets, _MOST_AXES)
    is_pair = (targets != NONE)[:, :, None] & (contexts != NONE)[:, None]
    rows = np.minimum(_SEARCH_BUDGET // (is_pair.sum(axis=(1, 2)) + 1), samples.rows)
    groups, first, second = np.nonzero(is_pair & (columns[targets][:, :, None] != columns[contexts][:, None]))
    targets, contexts, rows = targets[groups, first], contexts[groups, second], rows[groups]

    def screen(part: slice) -> Ints:
        return _voted(samples, targets[part], contexts[part], rows[part], np.zeros_like(rows[part]))[1]

    judged, covered, broken = np.hstack([np.empty((3, 0)), *each(screen, samples.tasks(len(rows)))])
    is_rule = (covered >= judged / 4) & (broken < covered * np.minimum(_MOST_BROKEN, _by_guess(samples, targets) / 20))
    order = np.lexsort((contexts, (broken + 1) / covered**2, targets))
    order = order[is_rule[order]]
    return np.column_stack((targets, contexts))[order[places_of(targets[order]) < _RULES_PER_TARGET]]


def _by_guess(samples: Samples, targets: Ints) -> Array:
    """The share of rows that lack the commonest code."""
    axes, which = np.unique(targets, return_inverse=True)
    starts, counts = starts_of(samples.axes["size"][axes] + SPARE_CODES), samples.counts(axes[:, None])
    counts[starts[1:] - 1] = 0
    return 1 - (np.maximum.reduceat(counts, starts[:-1]) / np.add.reduceat(counts, starts[:-1]))[which]


def _voted(samples: Samples, targets: Ints, contexts: Ints, rows: Ints, firsts: Ints) -> tuple[Ints, Ints]:
    sizes = samples.axes["size"]
    pairs = np.column_stack((targets, sizes[targets], contexts, sizes[contexts], rows, firsts))
    tally, totals = (
        np.empty((4, (firsts + sizes[contexts]).max() + SPARE_CODES), np.int64),
        np.zeros((3, len(rows)), int),
    )
    _vote(samples.codes, pairs, tally, totals)
    return tally, totals


@bare_kernel
def _vote(all_codes: Array, pairs: Ints, tally: Ints, totals: Ints) -> None:
    """Tally the majority (Boyer and Moore), lead, rows and exceptions of each peer group of each pair.

    Total the rows that have a value, those of them with enough peers, and the exceptions among these.
    """
    for pair in range(len(pairs)):
        codes, size, groups = all_codes[pairs[pair, 0]], pairs[pair, 1], all_codes[pairs[pair, 2]]
        group_count, rows, first = pairs[pair, 3], pairs[pair, 4], pairs[pair, 5]
        usual, lead, counts, misses = tally[0][first:], tally[1][first:], tally[2][first:], tally[3][first:]
        for group in range(group_count + SPARE_CODES):
            usual[group] = lead[group] = counts[group] = misses[group] = 0
        for row in range(rows):
            code, group = np.int64(codes[row]), groups[row]
            if code < size:
                usual[group] = usual[group] if lead[group] else code
                lead[group] += 1 if usual[group] == code else -1
                counts[group] += 1
        for row in range(rows):
            misses[groups[row]] += (codes[row] < size) & (codes[row] != usual[groups[row]])
        for group in range(group_count + SPARE_CODES):
            totals[0, pair] += counts[group]
            if group < group_count and counts[group] >= FEWEST_PEERS:
                totals[1, pair] += counts[group]
                totals[2, pair] += misses[group]
