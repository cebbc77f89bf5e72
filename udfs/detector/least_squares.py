"""Many small regressions, each repeated without its worst rows."""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.detector.ragged import picked
from oddduck.udfs.detector.terms import FEWEST_ROWS, Pool
from oddduck.udfs.runtime.compiled import reordering_kernel

_ROUNDS = 4
_RIDGE = 1e-9


class Regressions(NamedTuple):
    terms: Ints  # [target, place]
    weights: Floats
    spreads: Floats
    residuals: Floats  # [target, row]; 0 for a row that was left out


def regressed(pool: Pool, groups: Ints, targets: Ints, terms: Ints, periods: Floats, floors: Floats) -> Regressions:
    is_usable = pool.is_present[groups, targets] & pool.is_present[groups[:, None], terms].all(axis=1)
    counts, goals = is_usable.sum(axis=1), pool.values[groups, targets]
    residuals, limits = np.where(is_usable, 0.0, np.nan), np.zeros(len(targets))
    weights, terms = np.empty((len(targets), terms.shape[1] + 1)), np.ascontiguousarray(terms)
    for _ in range(_ROUNDS if terms.size else 1):
        _refit(pool.values, groups, terms, periods, limits, goals, residuals, weights)
        sizes = np.abs(residuals)
        sizes.sort()
        spreads = picked(sizes, 3 * counts // 4)
        limits = 2.5 * spreads + 1e-9
    spreads = np.where(counts >= FEWEST_ROWS, np.maximum(spreads, floors + 1e-9), np.inf)
    return Regressions(terms, weights[:, :-1], spreads, np.where(np.abs(residuals) <= limits[:, None], residuals, 0))


@reordering_kernel
def _refit(
    values: Floats,
    groups: Ints,
    terms: Ints,
    periods: Floats,
    limits: Floats,
    goals: Floats,
    residuals: Floats,
    weights: Floats,
) -> None:
    """Fit to the rows whose residual is within the limit, and replace the residuals. NaN stays NaN.

    A goal on a circle is turned to where it is nearest to its prediction.
    """
    rows, size = goals.shape[1], weights.shape[1]
    design, normal = np.empty((size + 1, rows)), np.empty((size, size + 1))  # the terms, a constant, and the goal
    for target in range(len(goals)):
        goal, residual, weight, limit = goals[target], residuals[target], weights[target], limits[target]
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
