"""LESOD one row at a time, straight from the formulas in docs/lesod.md."""

import math

import numpy as np


def _neighbours(points, x, own_row, k):
    """(rows, their weights, the k least distances)."""
    distances = np.sqrt(((points - x) ** 2).sum(axis=1))
    if own_row is not None:
        distances[own_row] = np.inf
    least = np.sort(distances)[:k]
    closer, within = distances < least[-1] - 1e-12, distances <= least[-1] + 1e-12
    weights = np.where(closer, 1, (k - closer.sum()) / (within.sum() - closer.sum()))
    return np.flatnonzero(within), weights[within], least


def _log_density(least, bandwidth):
    exponents = -(least**2) / (2 * bandwidth**2)
    return exponents[0] + math.log1p(np.mean(np.expm1(exponents - exponents[0])))


def _width(reach, reaches):
    return 0.5 * (max(max(reaches) - reach, 0) + min(reaches) + 1e-5)


def lesod(matrix, k=None, reference=None):
    """Scores, and margins (NaN outside the subspace). The reference rows default to the complete ones."""
    reference = np.flatnonzero(np.isfinite(matrix).all(axis=1)) if reference is None else reference
    k = k or min(math.ceil(math.sqrt(len(reference))), len(reference) - 1)
    place = {row: index for index, row in enumerate(reference)}
    judged = np.flatnonzero(~np.isinf(matrix).any(axis=1) & ~np.isnan(matrix).all(axis=1))
    low, span = matrix[reference].min(axis=0), np.ptp(matrix[reference], axis=0)
    widest = np.nanmax(np.abs(matrix[judged] - low), axis=0)
    scaled = (matrix - low) / np.where(span > 0, span, np.where(widest > 0, widest, 1))

    def around(row, columns):
        return _neighbours(scaled[reference][:, columns], scaled[row, columns], place.get(row), k)

    margins = np.where(np.isinf(matrix), np.inf, np.nan)
    for column in range(matrix.shape[1]):
        lists = [around(row, [column])[2] for row in reference]
        reaches = [least.mean() for least in lists]
        for row in judged:
            if np.isnan(scaled[row, column]) or (span[column] == 0 and scaled[row, column] == 0):
                continue
            others, weights, least = around(row, [column])
            bandwidth = _width(least.mean(), reaches)
            own = _log_density(least, bandwidth)
            theirs = np.array([_log_density(lists[other], bandwidth) for other in others])
            margin = np.average(theirs - own, weights=weights * np.exp(theirs - theirs.max()))
            if abs(margin) <= 1e-9 * abs(own):
                margins[row, column] = 0
            elif margin > 0:
                margins[row, column] = margin

    scores = np.where(np.isinf(matrix).any(axis=1), np.inf, np.nan)
    scores[judged] = 0
    subspaces = {row: margins[row] >= 0 for row in judged if (margins[row] >= 0).any()}
    reaches = [around(row, subspaces[row])[2].mean() for row in reference if row in subspaces] or [0]
    for row, columns in subspaces.items():
        others, weights, least = around(row, columns)
        bandwidth = len(reference) ** (-1 / (columns.sum() + 4)) * _width(least.mean(), reaches)
        theirs = [_log_density(around(reference[other], columns)[2], bandwidth) for other in others]
        log_mean = np.logaddexp.reduce(theirs + np.log(weights / k))
        scores[row] = np.logaddexp(0, log_mean - _log_density(least, bandwidth))
    return scores, margins
