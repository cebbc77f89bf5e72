"""Finds sets of two or three columns whose rows leave holes: cubes far emptier than chance would have them.

Formulas and peer groups expect one cluster of values. Holes need no such shape, so they catch a row that lies
between clusters, or breaks a pattern that no single pair of columns shows.
"""

import math
from collections import Counter

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector import dependence
from oddduck.udfs.detector.axes import RANGES, SPARE_CODES
from oddduck.udfs.detector.checks import HOLE
from oddduck.udfs.detector.emptiness import emptiness
from oddduck.udfs.detector.formulas import tight_column_sets
from oddduck.udfs.detector.ragged import NONE, alike
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.detector.samples import Samples, joined, table_cells
from oddduck.udfs.runtime.work import checkpoint

_FEWEST_ROWS = 400
_MOST_AXES = 160
_LEAST_INFORMATION = 0.08  # nats a row
_CREDIT = 6.0  # surprise for each nat: the stronger a pattern, the more it means to break it
_MOST_CHECKS = 12  # of each width
_CHECKS_PER_COLUMN = 2
_SPARSE = math.log(16)  # unless some cube is this much emptier than chance, there is no hole
_LEAST_STEP = 0.7  # sparsities that differ by less are alike
_MOST_CELLS = 1 << 14


def hole_checks(samples: Samples, formulas: Array) -> Array:
    found, sizes = [formulas[:0]], samples.axes["size"]
    if samples.rows < _FEWEST_ROWS:
        return found[0]
    is_usable = samples.axes["is_coarse"] & (sizes > 1) & (sizes <= dependence.MOST_CODES)
    usable, accounted_for = samples.listed(np.flatnonzero(is_usable), _MOST_AXES), tight_column_sets(samples, formulas)
    counts = np.count_nonzero(usable != NONE, axis=1)
    for groups in alike(counts):
        axes = usable[groups, : counts[groups[0]]]
        for screen in (dependence.pairs, dependence.triples)[: max(axes.shape[1] - 1, 0)]:
            patterns, information = _strongest(samples, axes, *screen(samples, axes))
            is_open = np.array([not accounted_for.cover(each) for each in samples.axes["column"][patterns].tolist()])
            if is_open.any():
                found.append(_checks(samples, patterns[is_open], information[is_open]))
    return joined(*found)


def _strongest(samples: Samples, axes: Ints, sets: Ints, information: Floats) -> tuple[Ints, Floats]:
    """Each group's best sets of axes, strongest first, with no column in too many."""
    groups, places = np.nonzero(information > _LEAST_INFORMATION)
    patterns, information = axes[groups[:, None], sets[groups, places]], information[groups, places]
    sizes, columns = samples.axes["size"][patterns], np.sort(samples.axes["column"][patterns])
    roles = samples.readings["role"][columns]
    is_fit = np.diff(columns).all(axis=1) & ((roles != Role.CALENDAR) & (roles != Role.MOMENT)).any(axis=1)
    is_fit &= (sizes.prod(axis=1) > 4) & ((sizes + SPARE_CODES).prod(axis=1) <= _MOST_CELLS)
    order = np.lexsort((-information.round(9), groups))
    order, chosen = order[is_fit[order]], []
    uses, checks = Counter[int](), Counter[int]()
    for index, group, members in zip(order.tolist(), groups[order].tolist(), columns[order].tolist(), strict=True):
        if checks[group] < _MOST_CHECKS and all(uses[column] < _CHECKS_PER_COLUMN for column in members):
            chosen.append(index)
            checks[group] += 1
            uses.update(members)
    return patterns[chosen], information[chosen]


def _checks(samples: Samples, patterns: Ints, information: Floats) -> Array:
    checks = samples.tabled(samples.drafted(HOLE, samples.axes["column"][patterns[:, 0]]), *patterns.T)
    checks["step"], checks["credit"] = _LEAST_STEP, np.minimum(_CREDIT * (information - _LEAST_INFORMATION), 1.5)
    sizes, is_ordered = samples.axes["size"][patterns], samples.axes["kind"][patterns] == RANGES
    has_hole = np.zeros(len(checks), bool)
    for same in alike(*sizes.T, *is_ordered.T):
        checkpoint()
        table = samples.counts(patterns[same]).reshape(len(same), *sizes[same[0]] + SPARE_CODES)
        known, inner = (slice(None), *map(slice, sizes[same[0]])), tuple(range(1, table.ndim))
        counts, gains = table[known], np.full(table.shape, np.nan)
        # The emptiest cube around a cell finds any hole; the mean of them tells its middle from its rim.
        emptiest, typical = emptiness(counts, is_ordered[same[0]])
        has_hole[same], both = emptiest.max(axis=inner) >= _SPARSE, emptiest + typical
        gains[known] = both - (both * counts).sum(axis=inner, keepdims=True) / counts.sum(axis=inner, keepdims=True)
        samples.gains[table_cells(checks[same])[1]] = gains.ravel()
    return checks[has_hole]
