"""Each column's unit of distance within each group. Row order does not change a bit of it."""

import math
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.simd import bit_count, lanes_below, load, splat
from oddduck.udfs.runtime.vector_math import DOUBLES, greatest, least
from oddduck.udfs.runtime.work import each, spans, threads

SCALES = ("standard", "robust", "minmax", "none")
_DIGIT = 2.0**31
_LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class Scaling:
    """Arrays of [group, feature]. Halves are kept because a whole range may overflow."""

    half_range: Floats  # 0 for a constant
    half_unit: Floats  # infinite for a constant, which so adds nothing to any distance
    centre: Floats  # some value amid the bulk; it may depend on row order


def scaling(values: Floats, starts: Ints, scale: str) -> Scaling:
    """`values` is [feature, row], with NaN for NULL and no infinity; group g is rows starts[g]:starts[g + 1]."""
    values = np.ascontiguousarray(values)  # the kernels load vectors
    half_range, half_deviation, centre = (np.empty((len(starts) - 1, len(values))) for _ in range(3))
    features_at_once = max(1, min(len(values) // threads(), (1 << 22) // max(values.shape[1], 1)))
    each(
        lambda span: _describe(values, starts, *span, scale == "standard", half_range, half_deviation, centre),
        spans(len(values), features_at_once),
    )
    if scale == "robust":
        half_unit = np.stack(each(lambda feature: _robust_half_unit(feature, starts), list(values)), axis=1)
    else:
        half_unit = {"standard": half_deviation, "minmax": half_range, "none": np.full_like(centre, 0.5)}[scale]
    return Scaling(half_range, np.where((half_range > 0) & (half_unit > 0), half_unit, np.inf), centre)


@kernel
def _describe(
    values: Floats,
    starts: Ints,
    first_feature: int,
    end_feature: int,
    wants_deviation: bool,
    half_range: Floats,
    half_deviation: Floats,
    centre: Floats,
) -> None:
    picked = np.empty(15)
    for feature in range(first_feature, end_feature):
        for group in range(len(starts) - 1):
            column = values[feature, starts[group] : starts[group + 1]]
            low, high, count = _extremes(column)
            half = 0.5 * high - 0.5 * low if count else 0.0
            half_range[group, feature] = half
            centre[group, feature] = _rough_median(column, picked, low) if count else 0.0
            half_deviation[group, feature] = 0.0
            if wants_deviation and half > 1 / _LARGEST:
                mean = _exact_sum(column, 0.5 * low, 1 / half, 0.0, False) / count
                variance = _exact_sum(column, 0.5 * low, 1 / half, mean, True) / count
                half_deviation[group, feature] = half * math.sqrt(variance)


@bare_subroutine
def _extremes(column: Floats) -> tuple[float, float, int]:
    """The least and greatest value, and the count. NaN counts for none of them."""
    lows, highs, count = splat(np.inf), splat(-np.inf), 0
    in_vectors = len(column) - len(column) % DOUBLES
    for row in range(0, in_vectors, DOUBLES):
        some = load(column, row)
        lows, highs = min(some, lows), max(some, highs)
        count += bit_count(lanes_below(some, splat(np.inf)))
    for row in range(in_vectors, len(column)):
        lows, highs = min(splat(column[row]), lows), max(splat(column[row]), highs)
        count += column[row] < np.inf
    return least(lows), greatest(highs), count


@bare_subroutine
def _exact_sum(column: Floats, half_low: float, factor: float, mean: float, squared: bool) -> float:
    """Sums the values mapped onto 0..1, or their squared deviations, as three integers of 31-bit digits."""
    first = second = third = 0
    for row in range(len(column)):
        term = (0.5 * column[row] - half_low) * factor - mean
        term = term * term if squared else term
        term = term * _DIGIT if term == term else 0.0
        first += int(term)
        term = (term - int(term)) * _DIGIT
        second += int(term)
        third += int((term - int(term)) * _DIGIT)
    return (first + (second + third / _DIGIT) / _DIGIT) / _DIGIT


@bare_subroutine
def _rough_median(column: Floats, picked: Floats, fallback: float) -> float:
    wanted, count = min(len(picked), len(column) // 32 + 3), 0
    for index in range(wanted):
        value = column[(2 * index + 1) * len(column) // (2 * wanted)]
        if value == value:
            place = count
            while place and picked[place - 1] > value:
                picked[place] = picked[place - 1]
                place -= 1
            picked[place] = value
            count += 1
    return picked[count // 2] if count else fallback


def _robust_half_unit(feature: Floats, starts: Ints) -> Floats:
    """Half the interquartile range or, where that is 0, half the mean absolute deviation from the median."""
    halves = feature / 2
    for start, stop in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True):
        halves[start:stop].sort()
    counts = np.maximum(np.add.reduceat(halves == halves, starts[:-1], dtype=np.int64), 1)

    def quantile(share: float) -> Floats:
        place = share * (counts - 1)
        below, above = (halves[starts[:-1] + rounded(place).astype(np.int64)] for rounded in (np.floor, np.ceil))
        return below + (above - below) * (place % 1)

    spread = quantile(0.75) - quantile(0.25)
    if (spread > 0).all():
        return spread
    sizes = np.diff(starts)
    shares = np.nan_to_num(np.abs(halves - np.repeat(quantile(0.5), sizes))) / np.repeat(counts, sizes)
    return np.where(spread > 0, spread, np.add.reduceat(shares, starts[:-1]))
