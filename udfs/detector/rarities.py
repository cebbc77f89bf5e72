"""Checks for rare NULLs, rare labels and lost signs. Counts alone give the first two no more than a mention."""

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.axes import VALUES
from oddduck.udfs.detector.checks import RARITY
from oddduck.udfs.detector.ragged import starts_of
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.detector.rules import RULE_WEIGHT
from oddduck.udfs.detector.samples import Samples, joined, table_cells

RARE = 0.02  # of the rows
_RARE_IS_NOT_WRONG = 0.8  # taken off the surprise of a count
_NOVELTY = 1.0  # added for a value outside a set that the whole table showed to be closed


def rarity_checks(samples: Samples) -> Array:
    axes = samples.axes
    is_label = (axes["kind"] == VALUES) & samples.readings["is_label"][axes["column"]]
    found = []
    for chosen, surprises in (
        (np.arange(samples.columns), _of_nulls),
        (np.flatnonzero(is_label), _of_labels),
        (np.flatnonzero(axes["is_sign"]), _of_signs),
    ):
        if len(chosen):
            found.append(samples.tabled(samples.drafted(RARITY, axes["column"][chosen]), chosen))
            samples.gains[table_cells(found[-1])[1]] = surprises(samples, found[-1]).ravel()
    return joined(*found)


def _of_nulls(samples: Samples, checks: Array) -> Floats:
    """A NULL among values, or a value among NULLs, is as surprising as it is rare to have any such."""
    counts = np.full((samples.columns, 4), samples.rows)
    counts[:, 0] = samples.readings["count"]
    counts[:, 1] -= counts[:, 0]
    is_rare = counts < RARE * samples.rows
    columns, codes = np.nonzero(is_rare & (counts > 0))
    owners, rows = np.nonzero(samples.codes[columns] == codes[:, None])
    is_odd = np.zeros((samples.groups, samples.rows), bool)
    is_odd[columns[owners] // samples.width, rows] = True
    as_odd = np.sqrt(np.maximum(counts, 1) * np.maximum(is_odd.sum(axis=1), 1)[samples.group_of(checks), None])
    return (np.log10(samples.rows / as_odd) - _RARE_IS_NOT_WRONG / 2) * is_rare


def _of_labels(samples: Samples, checks: Array) -> Floats:
    """By the share of rows whose label is as rare, and only if it is much rarer than the usual label."""
    owners, starts, groups = table_cells(checks)[0], starts_of(checks["cell_count"]), samples.group_of(checks)
    firsts, unseen, nulls = starts[:-1], starts[1:] - 2, starts[1:] - 1
    counts = samples.counts(checks["axes"][:, :1])
    counts[nulls] = 0
    offsets = owners * (samples.rows + 1)  # keep the checks apart in one sort
    keys = np.sort(offsets + counts)
    ordered = keys - offsets
    running, floored = starts_of(ordered), np.maximum(counts, 1)
    as_rare: Ints = running[np.searchsorted(keys, offsets + floored, "right")] - running[firsts][owners]
    usual = ordered[np.searchsorted(running[1:], (running[firsts] + running[starts[1:]]) / 2)]
    rarities = np.minimum((samples.rows + 1) / np.maximum(as_rare, 1), (usual[owners] / floored) ** 2)

    rarest = ordered[firsts + 2]  # after the two spare codes
    discounts = _RARE_IS_NOT_WRONG + np.log10(np.maximum(np.bincount(groups, rarest < RARE * samples.rows), 1))[groups]
    is_flag = samples.readings["role"][checks["column"]] == Role.FLAG  # flags exist to mark rare events
    surprises = np.log10(np.maximum(rarities, 1)) - (discounts + is_flag * _RARE_IS_NOT_WRONG)[owners]
    surprises[unseen] += (samples.is_whole[groups] & (rarest >= 5)) * (_NOVELTY + discounts)
    surprises[nulls] = np.nan
    return surprises


def _of_signs(samples: Samples, checks: Array) -> Floats:
    negative = np.maximum(np.count_nonzero(samples.codes[checks["axes"][:, 0]] == 0, axis=1), 1)
    return np.outer(RULE_WEIGHT * np.log10(samples.readings["count"][checks["column"]] / negative), [1, 0, 0, 0])
