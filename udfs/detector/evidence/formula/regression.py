"""Robust regression by trimmed least squares: refits without the worst rows until the fit stops improving."""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.runtime.compiled import reordering_kernel
from oddduck.udfs.runtime.selection import select

_MOST_ROUNDS = 10
_KEPT = 2.5  # times the spread: about three standard deviations
_RIDGE = 1e-12  # keeps the normal equations solvable when terms are collinear


class Fit(NamedTuple):
    terms: tuple[int, ...]
    weights: Floats
    spread: float  # the upper quartile of the residuals' sizes, which a fifth of wrong rows cannot move
    residuals: Floats  # 0 for a row that was left out
    rows: int  # that have every term


def regressed(values: Floats, target: int, terms: tuple[int, ...], period: float = 0.0) -> Fit:
    """Regress a target on terms, given [term, row] values. A target on a circle is turned to be nearest its prediction.

    >>> x = np.arange(20.0)
    >>> regressed(np.array([x, np.where(x == 9, 99, 2 * x)]), target=1, terms=(0,)).weights.round(6).tolist()
    [2.0]
    """
    weights, residuals = np.empty(len(terms) + 1), np.empty(values.shape[1])
    spread, rows = _fit(values, np.array([*terms, target]), float(period), weights, residuals)
    return Fit(terms, weights[:-1], spread, residuals, rows)


@reordering_kernel
def _fit(values: Floats, terms: Ints, period: float, weights: Floats, residuals: Floats) -> tuple[float, int]:
    """Fill `weights` and `residuals`; return the spread and rows. The target and the constant come last."""
    rows, size = values.shape[1], len(weights)
    design, normal = np.empty((size + 1, rows)), np.empty((size, size + 1))  # the terms, a constant, and the goal
    goal, sizes = np.empty(rows), np.empty(rows)
    for row in range(rows):
        goal[row], residuals[row] = values[terms[size - 1], row], 0.0
    for term in terms:
        for row in range(rows):
            residuals[row] += 0.0 if values[term, row] == values[term, row] else np.nan
    spread, limit, count = np.inf, 0.0, 0
    for _ in range(_MOST_ROUNDS):
        for i in range(size + 1):
            source = values[terms[i]] if i < size - 1 else goal
            for row in range(rows):
                design[i, row] = (1.0 if i == size - 1 else source[row]) if abs(residuals[row]) <= limit else 0.0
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
            weights[i] = normal[i, size] / normal[i, i]
            for j in range(i):
                normal[j, size] -= normal[j, i] * weights[i]
        for row in range(rows):
            residuals[row] = goal[row] - weights[size - 1]
        for i in range(size - 1):
            source, weight = values[terms[i]], weights[i]
            for row in range(rows):
                residuals[row] -= weight * source[row]
        for row in range(rows if period > 0 else 0):
            turn = period * np.rint(residuals[row] / period) if residuals[row] == residuals[row] else 0.0
            goal[row] -= turn
            residuals[row] -= turn
        count = 0
        for row in range(rows):
            sizes[np.uint64(count)] = abs(residuals[row])
            count += residuals[row] == residuals[row]
        if not count:
            return np.inf, 0
        earlier, spread = spread, select(sizes[:count], None, 3 * count // 4)
        limit = _KEPT * spread + 1e-12
        if not spread < 0.97 * earlier:
            break
    for row in range(rows):
        residuals[row] = residuals[row] if abs(residuals[row]) <= limit else 0.0
    return spread, count
