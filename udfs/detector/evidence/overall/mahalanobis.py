"""A robust Mahalanobis distance: how far a row lies outside the ellipsoid that holds most rows."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Singles
from oddduck.udfs.detector.evidence.overall.shapes import require_shape
from oddduck.udfs.detector.evidence.overall.tiles import TILE, fill_tile
from oddduck.udfs.runtime.blas import one_thread
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.simd import item, load_quad, multiply_add, splat_quad, store

_KEPT_SHARE = 0.75  # so a quarter of the rows can be anomalies without stretching the ellipsoid
_STEPS = 2  # a third changes no ranking
_RIDGE = 0.001  # of a squared spread: an exact relation still has a little slack
_LEAST_SHRINKAGE = 1e-4  # of each variance, so that single precision can hold the inverse


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """A robust centre and covariance. The first columns are correlated, and the others count as independent."""

    centre: Singles
    precision: Singles  # the inverse of the correlated columns' covariance
    weights: Singles  # the inverse of each other column's variance

    def squared_distances(self, standard: Singles) -> Floats:
        """The squared distances of [column, row] standard values, each row's over the columns that it has."""
        return _squares(self.centre, self.precision, self.weights, standard)

    def require_columns(self, count: int) -> None:
        correlated = len(self.precision)
        require_shape(self.centre, np.float32, count)
        require_shape(self.precision, np.float32, correlated, correlated)
        require_shape(self.weights, np.float32, count - correlated)


def fit_ellipsoid(sample: Singles, correlated: int) -> Ellipsoid:
    """Fit [column, row] standard values by the concentration steps of FastMCD (Rousseeuw and Van Driessen, 1999)."""
    filled = np.where(np.isnan(sample), np.float32(0), sample)
    distances = np.einsum("cr,cr->r", filled, filled, dtype=np.float64)
    last_kept = int(_KEPT_SHARE * len(distances))
    with one_thread():
        for step in range(_STEPS):
            kept = filled.compress(distances <= np.partition(distances, last_kept)[last_kept], axis=1)
            ellipsoid = _ellipsoid_of(kept.astype(np.float64), correlated)
            if step < _STEPS - 1:
                distances = ellipsoid.squared_distances(sample)
    return ellipsoid


def _ellipsoid_of(rows: Floats, correlated: int) -> Ellipsoid:
    count = rows.shape[1]
    centre = rows.sum(axis=1) / count
    gaps = rows - centre[:, None]
    variances = np.einsum("cr,cr->c", gaps, gaps) / count
    shrinkage = max((2 * correlated / count) ** 2, _LEAST_SHRINKAGE)  # few rows show correlations that are not there
    ridge = _RIDGE + shrinkage * variances
    covariance = gaps[:correlated] @ gaps[:correlated].T / count + np.diag(ridge[:correlated])
    weights = 1 / (variances + ridge)[correlated:]
    return Ellipsoid(*(part.astype(np.float32) for part in (centre, np.linalg.inv(covariance), weights)))


@kernel
def _squares(centre: Singles, precision: Singles, weights: Singles, standard: Singles) -> Floats:
    columns, rows = standard.shape
    correlated = len(precision)
    gaps, pulls = np.zeros((columns, TILE), np.float32), np.zeros((columns, TILE), np.float32)
    missing, system = np.empty(correlated, np.int64), np.empty((correlated, correlated + 1))
    squares = np.zeros(rows)
    for start in range(0, rows, TILE):
        has_nulls, totals = fill_tile(standard, start, gaps), squares[start : start + TILE]
        _fill_pulls(centre, precision, weights, gaps, pulls)
        for column in range(columns):
            for row in range(len(totals)):
                totals[row] += gaps[column, row] * pulls[column, row]
        for row in range(len(totals) if has_nulls else 0):
            totals[row] -= _owed_to_nulls(precision, standard[:, start + row], pulls[:, row], missing, system)
    return squares


@bare_subroutine
def _fill_pulls(centre: Singles, precision: Singles, weights: Singles, tile: Singles, pulls: Singles) -> None:
    """Turn a tile into its gaps from the centre, with 0 for NULL, and multiply these by the precision."""
    correlated = len(precision)
    for column in range(len(tile)):
        middle = centre[column]
        for row in range(TILE):
            gap = tile[column, row] - middle
            tile[column, row] = np.float32(0) if np.isnan(gap) else gap
    for column in range(correlated):
        pull = splat_quad(np.float32(0))
        for other in range(correlated):
            weight = splat_quad(item(precision, column * correlated + other))
            pull = multiply_add(weight, load_quad(tile, other * TILE), pull)
        store(pulls, column * TILE, pull)
    for column in range(correlated, len(tile)):
        for row in range(TILE):
            pulls[column, row] = weights[column - correlated] * tile[column, row]


@bare_subroutine
def _owed_to_nulls(precision: Singles, row: Singles, pulls: Singles, missing: Ints, system: Floats) -> float:
    """How much of a square comes from having put the row's NULLs at the centre: a Schur complement, by elimination."""
    count = 0
    for column in range(len(precision)):
        missing[count] = column
        count += np.isnan(row[column])
    for one in range(count):
        system[one, count] = pulls[missing[one]]
        for other in range(one, count):
            system[one, other] = precision[missing[one], missing[other]]
    owed = 0.0
    for pivot in range(count):
        owed += system[pivot, count] * system[pivot, count] / system[pivot, pivot]
        for one in range(pivot + 1, count):
            factor = system[pivot, one] / system[pivot, pivot]
            for other in range(one, count + 1):
                system[one, other] -= factor * system[pivot, other]
    return owed
