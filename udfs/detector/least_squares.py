"""Many small regressions, each repeated without its worst rows."""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.detector.terms import FEWEST_ROWS, Pool
from oddduck.udfs.runtime.compiled import reordering_kernel
from oddduck.udfs.runtime.selection import select

_ROUNDS = 4
_RIDGE = 1e-9


class Regressions(NamedTuple):
    terms: Ints  # [target, place]
    weights: Floats
    spreads: Floats
    residuals: Floats  # [target, row]; 0 for a row that was left out


def regressed(pool: Pool, groups: Ints, targets: Ints, terms: Ints, periods: Floats, floors: Floats) -> Regressions:
    is_usable = pool.is_present[groups, targets] & pool.is_present[groups[:, None], terms].all(axis=1)
    residuals, weights = np.where(is_usable, 0.0, np.nan), np.empty((len(targets), terms.shape[1] + 1))
    spreads = _fit(pool.values, groups, np.column_stack((terms, targets)), periods, residuals, weights)
    spreads = np.where(is_usable.sum(axis=1) >= FEWEST_ROWS, np.maximum(spreads, floors + 1e-9), np.inf)
    return Regressions(terms, weights[:, :-1], spreads, residuals)


@reordering_kernel
def _fit(values: Floats, groups: Ints, terms: Ints, periods: Floats, residuals: Floats, weights: Floats) -> Floats:
    """Each row of `terms` ends in its target. `residuals` come as 0, or NaN for a row that lacks a term.

    Returns the upper quartile of the residuals' sizes. A target on a circle is turned to be nearest its prediction.
    """
    rows, size, spreads = values.shape[2], weights.shape[1], np.empty(len(groups))
    design, normal = np.empty((size + 1, rows)), np.empty((size, size + 1))  # the terms, a constant, and the goal
    goal, sizes, rounds, limit = np.empty(rows), np.empty(rows), _ROUNDS if size > 1 else 1, 0.0
    for step in range(len(groups) * rounds):
        target = step // rounds
        residual, weight = residuals[target], weights[target]
        if step % rounds == 0:
            source, limit = values[groups[target], terms[target, size - 1]], 0.0
            for row in range(rows):
                goal[row] = source[row]
        for i in range(size + 1):
            source = values[groups[target], terms[target, i]] if i < size - 1 else goal
            for row in range(rows):
                design[i, row] = (1.0 if i == size - 1 else source[row]) if abs(residual[row]) <= limit else 0.0
        for i in range(size):
            for j in range(i, size + 1):
                total = _RIDGE * (i == j)
                for row in range(rows):
                    total += design[i, row] * design[j, row]
                normal[i, j] = total
        for i in range(size):  # Gaussian elimination, on the upper half of a symmetric matrix
            for j in range(i + 1, size):
                for k in range(j, size + 1):
                    normal[j, k] -= normal[i, j] * normal[i, k] / normal[i, i]
        for i in range(size - 1, -1, -1):
            weight[i] = normal[i, size] / normal[i, i]
            for j in range(i):
                normal[j, size] -= normal[j, i] * weight[i]
        constant, period = weight[size - 1], periods[target]
        for row in range(rows):
            residual[row] = goal[row] - constant if residual[row] == residual[row] else np.nan
        for i in range(size - 1):
            source, factor = values[groups[target], terms[target, i]], weight[i]
            for row in range(rows):
                residual[row] -= factor * source[row]
        for row in range(rows if period > 0 else 0):
            turn = period * np.rint(residual[row] / period)
            goal[row] -= turn
            residual[row] -= turn
        count = 0
        for row in range(rows):
            sizes[np.uint64(count)] = abs(residual[row])
            count += residual[row] == residual[row]
        spreads[target] = select(sizes[:count], None, 3 * count // 4) if count else np.nan
        limit = 2.5 * spreads[target] + 1e-9
        for row in range(rows if step % rounds == rounds - 1 else 0):
            residual[row] = residual[row] if abs(residual[row]) <= limit else 0.0
    return spreads
