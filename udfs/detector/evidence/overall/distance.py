"""A row's overall distance, and how surprising it is.

Two distances are added on a log scale: to the core, in normal scores, which follows any shape; and Mahalanobis's, in
standard values, which sees correlations and the size of a gap. Neither can be masked by a cluster of anomalies.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Singles
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS
from oddduck.udfs.detector.evidence.overall.coordinates import Scales, fit_scales
from oddduck.udfs.detector.evidence.overall.mahalanobis import Ellipsoid, fit_ellipsoid
from oddduck.udfs.detector.evidence.overall.references import References, fit_references
from oddduck.udfs.detector.evidence.overall.shapes import require_shape
from oddduck.udfs.runtime.blas import product


class Settings(NamedTuple):
    rows: int  # of the sample
    pool: int  # the rows among which reference points are formed
    points: int
    remoteness_weight: float
    mahalanobis_weight: float


# A table that is judged by itself holds its own anomalies, so only its core is trusted.
OWN_ROWS = Settings(rows=2048, pool=1024, points=128, remoteness_weight=1.0, mahalanobis_weight=1.0)
# A history shows what is normal, its small clusters too, so the nearest of many points counts most.
NEW_ROWS = Settings(rows=4096, pool=4096, points=768, remoteness_weight=0.0, mahalanobis_weight=0.25)

_MOST_POINT_VALUES = 1 << 15  # scoring costs a step for each, so wide tables get fewer points
_MOST_CORRELATED = 128  # columns; the cost grows with their square
_MOST_NULLS = 0.2  # a column with more counts as independent, as a row costs the cube of its correlated NULLs
_CORRELATION_ROWS = 512  # enough to tell a copy
_REDUNDANCY_POWER = 64  # of a correlation: 0.99 is half a copy, and 0.95 next to none
_FOLDS = 8  # leaving out an eighth of the points changes distances little
_LEAST_DISTANCE = 0.05  # smaller distances and differences between them are rounding, as when all rows are equal
_TAIL_SHARES = np.array([1.0, 0.95, 0.85, 0.7, *np.geomspace(0.5, 0.002, 12)])  # of the rows, beyond each knot
_MOST_BEYOND_TAIL = 0.6  # the surprise that lying beyond the sample's tail can add: it orders rows, and flags none
_FEW_COLUMNS = 25.0  # the squared normal scores of two columns at their limits, which are for other checks to judge
_WIDE_GAP = 1.5  # tail lengths beyond the tail; in a bell curve, one row in a hundred million
_GAP_GROWTH = 4.0  # half a tail length more passes the threshold for a flag
_SUSPECTS = 8  # the most extreme columns of a row, among which to look for those that make it far


@dataclass(frozen=True, eq=False)
class Distance:
    """A fitted overall distance. Pairs are (to the core, Mahalanobis)."""

    scales: Scales
    references: References
    ellipsoid: Ellipsoid
    typical: Floats  # a pair of median squares
    offsets: Floats  # a pair, added to the distances before their logarithm
    weights: Floats  # a pair, of the logarithms
    tail: Floats  # [sum of logarithms or its surprise, knot]
    core_tail: Floats  # the distance to the core at which the tail ends, and the tail's length

    def __post_init__(self) -> None:
        self.references.require_columns(len(self.scales.columns))
        self.ellipsoid.require_columns(len(self.scales.columns))
        for pair in (self.typical, self.offsets, self.weights, self.core_tail):
            require_shape(pair, np.float64, 2)
        require_shape(self.tail, np.float64, 2, max(self.tail.size // 2, 1))


def fit(sample: Floats, settings: Settings) -> Distance | None:
    """Fit the distance to a [column, row] sample in random order. None if no column has enough values."""
    sample = sample[:, : settings.rows]
    columns, correlated = _usable_columns(sample)
    if not len(columns):
        return None
    scales = fit_scales(sample, columns)
    scales = scales.weighted(_redundancy_weights(scales.coordinates(sample[:, :_CORRELATION_ROWS])[1], correlated))
    standard, normal = scales.coordinates(sample)

    most_points = min(settings.points, max(_MOST_POINT_VALUES // len(columns), OWN_ROWS.points))
    core, owners = fit_references(normal[:, : settings.pool], most_points, settings.remoteness_weight)
    to_core = _squares_as_if_new(core, normal, owners) if settings is NEW_ROWS else core.squared_distances(normal)
    ellipsoid = fit_ellipsoid(standard, correlated)
    squares = np.array([to_core, ellipsoid.squared_distances(standard)])

    typical = np.sort(squares).take(squares.shape[1] // 2, axis=1)
    distances = _distances(squares, normal, typical)
    offsets = distances.mean(axis=1) + _LEAST_DISTANCE
    logarithms = np.log(distances + offsets[:, None])
    weights = np.array([1.0, settings.mahalanobis_weight]) / np.maximum(logarithms.std(axis=1), _LEAST_DISTANCE / 10)
    tail = _fit_tail(_summed(logarithms, weights))
    return Distance(scales, core, ellipsoid, typical, offsets, weights, tail, _fit_core_tail(distances[0]))


def _usable_columns(sample: Floats) -> tuple[Ints, int]:
    """The columns with enough values, and how many of them, which come first, count as correlated."""
    counts = np.isfinite(sample).sum(axis=1)
    is_usable, is_full = counts >= FEWEST_PEERS, counts >= (1 - _MOST_NULLS) * sample.shape[1]
    full, sparse = np.flatnonzero(is_usable & is_full), np.flatnonzero(is_usable & ~is_full)
    return np.concatenate([full, sparse]), min(len(full), _MOST_CORRELATED)


def _redundancy_weights(normal: Singles, correlated: int) -> Floats:
    """Weigh the columns, so that those that are copies of each other share one column's weight."""
    scores = np.nan_to_num(normal[:correlated]).astype(np.float64)
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), _LEAST_DISTANCE)
    copies = np.ones(len(normal))
    copies[:correlated] = (product(scores, scores.T) ** _REDUNDANCY_POWER).sum(axis=1).clip(1)
    return copies**-0.5


def _squares_as_if_new(core: References, normal: Singles, owners: Ints) -> Floats:
    """Cross-validate the squared distances to the core, leaving out each row's own point, since a new row has none."""
    squares, point_folds = np.empty(len(owners)), np.arange(len(core.points)) % _FOLDS
    for fold in range(_FOLDS):
        is_kept = (point_folds != fold) | (len(point_folds) == 1)
        in_fold = owners % _FOLDS == fold
        rows = normal.compress(in_fold, axis=1)
        squares[in_fold] = References(core.points[is_kept], core.penalties[is_kept]).squared_distances(rows)
    return squares


def _distances(squares: Floats, normal: Singles, typical: Floats) -> Floats:
    """Turn squares into distances. A NULL adds a typical column's share, so it makes a row neither near nor far."""
    if not np.isnan(normal.max(initial=0)):
        return np.sqrt(np.maximum(squares, 0))
    null_share = np.isnan(normal).sum(axis=0, dtype=np.int32) / len(normal)
    return np.sqrt(np.maximum(squares, 0) + typical[:, None] * null_share)


def _summed(logarithms: Floats, weights: Floats) -> Floats:
    return weights[0] * logarithms[0] + weights[1] * logarithms[1]


def _fit_tail(sums: Floats) -> Floats:
    """Tabulate the surprise: -log10 of the share of farther rows. Equal rows count half, so a crowd is never far."""
    ordered, count = np.sort(sums), len(sums)
    knots = np.unique(ordered[count - np.maximum(_TAIL_SHARES * count, 1).astype(np.int64)])
    nearer = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / 2
    return np.array([knots, -np.log10(1 - nearer / (count + 1))])


def _fit_core_tail(distances: Floats) -> Floats:
    """The end and length of the tail of distances to the core, which runs from the median to the farthest hundredth."""
    ordered, count = np.sort(distances), len(distances)
    median, end = ordered[count // 2], ordered[-max(count // 100, min(FEWEST_PEERS, count // 4))]
    return np.array([end, max(end - median, 10 * _LEAST_DISTANCE)])


def _measured(distance: Distance, standard: Singles, normal: Singles) -> tuple[Floats, Floats]:
    """The distance to the core, and the sum of logarithms."""
    to_core = distance.references.squared_distances(normal)
    squares = np.array([to_core, distance.ellipsoid.squared_distances(standard)])
    distances = _distances(squares, normal, distance.typical)
    return distances[0], _summed(np.log(distances + distance.offsets[:, None]), distance.weights)


def surprises(distance: Distance, values: Floats) -> Floats:
    """Score the surprise of [column, row] values: 0.3 for a typical row, 2 for one in a hundred.

    Only a row beyond a wide gap, to which many columns add, gets enough for a flag.
    """
    to_core, sums = _measured(distance, *distance.scales.coordinates(values))
    knots, at_knots = distance.tail
    found = np.interp(sums, knots, at_knots)
    beyond = np.maximum(sums - knots[-1], 0)
    found += _MOST_BEYOND_TAIL * beyond / (1 + beyond)
    end, length = distance.core_tail
    if to_core.max(initial=0) <= end + _WIDE_GAP * length:
        return found
    gaps = (np.sqrt(np.maximum(to_core**2 - _FEW_COLUMNS, 0)) - end) / length
    return found + _GAP_GROWTH * np.log1p(np.maximum(gaps - _WIDE_GAP, 0))


def farthest_columns(distance: Distance, values: Floats) -> tuple[Ints, Floats]:
    """Find the columns without which each row would be nearer, and by how much, as [row, suspect], greatest first.

    The gain of a NULL is NaN, and comes last.
    """
    views = np.array(distance.scales.coordinates(values))  # [view, column, row]
    extremes = np.abs(views).sum(axis=0).T
    suspects = np.argsort(-extremes, kind="stable")[:, :_SUSPECTS]
    rows, count = suspects.shape
    trials = views[..., None].repeat(count + 1, axis=3)  # a row's last trial is the whole row
    trials[:, suspects, np.arange(rows)[:, None], np.arange(count)] = np.nan
    _, sums = _measured(distance, *trials.reshape(*views.shape[:2], -1))
    sums = sums.reshape(rows, count + 1)
    gains = sums[:, -1:] - sums[:, :-1]
    gains[np.isnan(np.take_along_axis(extremes, suspects, axis=1))] = np.nan
    order = np.argsort(-gains, kind="stable")
    columns = distance.scales.columns[np.take_along_axis(suspects, order, axis=1)]
    return columns, np.take_along_axis(gains, order, axis=1)
