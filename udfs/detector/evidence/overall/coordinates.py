"""Two views of a column that do not depend on its unit.

A *standard value* says how many spreads a value lies from the median, so it keeps the size of a gap. A *normal score*
is the value that a bell-shaped column has at the same rank, so no skew or wild value lets one column drown the rest.
"""

import functools
import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Singles
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS
from oddduck.udfs.detector.evidence.overall.shapes import require_shape
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.simd import bit_count, lanes_below, load_quad, splat_quad

_KNOTS = 32  # one quad of doubles, which is searched at once
_LARGEST_STANDARD = 1e4  # squares of it still add up in single precision
_SOFTENING = 0.25  # past four spreads a standard value grows as a square root, so that other columns still count
_LEAST_SPREAD = 1e-300  # in a constant column, any other value is as far as can be
_VALUE, _SCORE_AT, _SCORE_ABOVE, _SLOPE = range(4)


@dataclass(frozen=True, eq=False)
class Scales:
    """Maps columns to both views. Normal scores are linear between knots, and jump at one whose value is repeated."""

    columns: Ints  # those of the table that are used, in the order of the coordinates
    centres: Floats
    spreads: Floats
    limits: Floats  # the normal score of a value beyond all that were seen
    knots: Floats  # [column, field, knot]; unused knots are at infinity

    def __post_init__(self) -> None:
        count = len(self.columns)
        require_shape(self.columns, np.int64, count)
        for each in (self.centres, self.spreads, self.limits):
            require_shape(each, np.float64, count)
        require_shape(self.knots, np.float64, count, 4, _KNOTS)

    def coordinates(self, values: Floats) -> tuple[Singles, Singles]:
        """The standard values and the normal scores of [column, row] values. NULL stays NaN."""
        values = np.require(values, np.float64, ["C", "W"])  # always one type, so that one kernel is compiled
        return _coordinates(self.columns, self.centres, self.spreads, self.limits, self.knots, values)

    def weighted(self, weights: Floats) -> "Scales":
        """Multiply each column's normal scores by its weight."""
        knots = self.knots.copy()
        knots[:, _SCORE_AT:] *= weights[:, None, None]
        return replace(self, limits=self.limits * weights, knots=knots)


def fit_scales(sample: Floats, columns: Ints) -> Scales:
    """Fit the scales of some columns of a [column, row] sample. Each needs `FEWEST_PEERS` finite values."""
    ordered = np.ascontiguousarray(sample[columns])
    ordered[np.isinf(ordered)] = np.nan
    ordered.sort()
    return Scales(columns, *_fit_scales(ordered, _normal_quantiles()))


@functools.cache
def _normal_quantiles() -> Floats:
    """Tabulate the normal distribution as [share or score, step], finely enough to interpolate."""
    scores = np.linspace(-4.5, 4.5, 257)
    return np.array([[NormalDist().cdf(score) for score in scores], scores])


@kernel
def _fit_scales(ordered: Floats, quantiles: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    columns = len(ordered)
    centres, spreads, limits = np.empty(columns), np.empty(columns), np.empty(columns)
    knots = np.empty((columns, 4, _KNOTS))
    for column in range(columns):
        count = ordered.shape[1]
        while math.isnan(ordered[column, count - 1]):
            count -= 1
        values = ordered[column, :count]
        centres[column] = _block_mean(values, (count - FEWEST_PEERS) // 2)
        spreads[column] = _spread(values)
        limits[column] = _normal_score(quantiles, count, count)
        _fill_knots(values, spreads[column], quantiles, knots[column])
    return centres, spreads, limits, knots


@bare_subroutine
def _block_mean(values: Floats, first: int) -> float:
    """The mean of `FEWEST_PEERS` sorted values, which is exact if they are equal."""
    excess = 0.0
    for place in range(first, first + FEWEST_PEERS):
        excess += values[place] / FEWEST_PEERS - values[first] / FEWEST_PEERS
    return values[first] + excess


@bare_subroutine
def _count_below(values: Floats, value: float, or_equal: bool) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        if values[middle] < value or (or_equal and values[middle] == value):
            low = middle + 1
        else:
            high = middle
    return low


@bare_subroutine
def _spread(values: Floats) -> float:
    """The median gap from the median, among values that differ from it, times the root of their share.

    No wild value moves it, and for a rare flag it is the standard deviation.
    """
    median = values[len(values) // 2]
    below, above = _count_below(values, median, False) - 1, _count_below(values, median, True)
    differing, gap = below + 1 + len(values) - above, 0.0
    for _ in range((differing + 1) // 2):
        if below < 0 or (above < len(values) and values[above] - median < median - values[below]):
            gap, above = values[above] - median, above + 1
        else:
            gap, below = median - values[below], below - 1
    return max(gap * math.sqrt(differing / len(values)), _LEAST_SPREAD)


@bare_subroutine
def _interpolated(given: Floats, wanted: Floats, value: float) -> float:
    upper = min(max(_count_below(given, value, False), 1), len(given) - 1)
    share = (value - given[upper - 1]) / (given[upper] - given[upper - 1])
    return wanted[upper - 1] + share * (wanted[upper] - wanted[upper - 1])


@bare_subroutine
def _normal_score(quantiles: Floats, rank: float, count: int) -> float:
    """The normal score of a value that has `rank` of `count` values below it."""
    return _interpolated(quantiles[0], quantiles[1], (rank + 0.5) / (count + 1))


@bare_subroutine
def _fill_knots(values: Floats, spread: float, quantiles: Floats, knots: Floats) -> None:
    """Place knots at means of separate blocks of values, at even steps of normal score. Knot 0 is the lower limit."""
    count, used, free = len(values), 1, 0
    limit = _normal_score(quantiles, count, count)
    for step in range(_KNOTS - 1):
        share = _interpolated(quantiles[1], quantiles[0], limit * (2 * step / (_KNOTS - 2) - 1))
        first = min(max(int(share * count) - FEWEST_PEERS // 2, 0), count - FEWEST_PEERS)
        if first < free:
            continue
        value = _block_mean(values, first)
        rank_below = rank_above = first + FEWEST_PEERS / 2
        free = first + FEWEST_PEERS
        if values[first] == values[free - 1]:
            free = _count_below(values, value, True)
            rank_below, rank_above = _count_below(values, value, False), free
        below = _normal_score(quantiles, rank_below, count)
        if used == 1:
            reach = max(below + limit, 0.0) * spread  # rounding must not put the knots out of order
            knots[_VALUE, 0], knots[_SLOPE, 0] = value - reach, 1 / spread
            knots[_SCORE_AT, 0] = knots[_SCORE_ABOVE, 0] = -limit
        else:
            knots[_SLOPE, used - 1] = (below - knots[_SCORE_ABOVE, used - 1]) / (value - knots[_VALUE, used - 1])
        knots[_VALUE, used], knots[_SLOPE, used] = value, 1 / spread
        knots[_SCORE_AT, used] = _normal_score(quantiles, (rank_below + rank_above) / 2, count)
        knots[_SCORE_ABOVE, used] = _normal_score(quantiles, rank_above, count)
        used += 1
    for unused in range(used, _KNOTS):
        knots[_VALUE, unused] = math.inf
        knots[_SCORE_AT, unused] = knots[_SCORE_ABOVE, unused] = limit
        knots[_SLOPE, unused] = 0.0


@kernel
def _coordinates(
    columns: Ints, centres: Floats, spreads: Floats, limits: Floats, knots: Floats, values: Floats
) -> tuple[Singles, Singles]:
    shape = len(columns), values.shape[1]
    standard, normal = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for place in range(len(columns)):
        _fill_standard(values[columns[place]], centres[place], spreads[place], standard[place])
        _fill_normal(values[columns[place]], knots[place], limits[place], normal[place])
    return standard, normal


@bare_subroutine
def _clipped(value: float, limit: float) -> float:
    """Clip a value to within `limit` of 0. NaN stays NaN."""
    value = limit if value > limit else value
    return -limit if value < -limit else value


@bare_subroutine
def _fill_standard(values: Floats, centre: float, spread: float, standard: Singles) -> None:
    per_spread = 1 / spread
    for row in range(len(values)):
        spreads = np.float32(_clipped((values[row] - centre) * per_spread, _LARGEST_STANDARD))
        standard[row] = spreads / np.sqrt(np.float32(1) + np.float32(_SOFTENING) * abs(spreads))


@bare_subroutine
def _fill_normal(values: Floats, knots: Floats, limit: float, normal: Singles) -> None:
    knot_values = load_quad(knots, _VALUE * _KNOTS)
    for row in range(len(values)):
        value = values[row]
        above = int(bit_count(lanes_below(splat_quad(value), knot_values)))
        knot = np.uint64(max(_KNOTS - 1 - above, 0))
        between = knots[_SCORE_ABOVE, knot] + knots[_SLOPE, knot] * (value - knots[_VALUE, knot])
        normal[row] = _clipped(knots[_SCORE_AT, knot] if value == knots[_VALUE, knot] else between, limit)
