"""Each column's unit of distance within each group. How the rows are ordered or split changes no bit of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.quantiles import quantiles
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.simd import bit_count, lanes_below, load, splat
from oddduck.udfs.runtime.vector_math import DOUBLES, greatest, least
from oddduck.udfs.runtime.work import each, spans, streamed, threads

SCALES = ("standard", "robust", "minmax", "none")
_DIGIT = 2.0**31
_LARGEST = float(np.finfo(np.float64).max)
_LEAST_VALUES_AT_ONCE, _MOST_VALUES_AT_ONCE = 1 << 16, 1 << 22  # worth a thread; short enough for a checkpoint


@dataclass(frozen=True)
class Scaling:
    """Arrays of [group, feature]. Halves are kept because a whole range may overflow."""

    half_range: Floats  # 0 for a constant
    half_unit: Floats  # infinite for a constant, which so adds nothing to any distance
    centre: Floats  # some value amid the bulk; it may depend on row order


def scaling(parts: Floats | Iterable[Floats], starts: Ints | None, scale: str) -> Scaling:
    """Of a [feature, row] matrix with NaN for NULL and no infinity, in which group g is rows starts[g]:starts[g + 1].

    Without `starts` there is one group, in many such matrices, which are passed over several times.
    """

    def measured(measure: Callable[..., None], dtype: Any, width: int, *arguments: Any) -> Iterable[Any]:
        """For each part, the `width` figures that a kernel gives for each group and feature."""

        def of(part: Floats) -> Any:
            own_starts = np.array([0, part.shape[1]]) if starts is None else starts
            found = np.empty((width, len(own_starts) - 1, len(part)), dtype)
            values = np.clip(part.size // threads(), _LEAST_VALUES_AT_ONCE, _MOST_VALUES_AT_ONCE)
            tasks = spans(len(part), max(1, values // max(part.shape[1], 1)))
            each(lambda span: measure(np.ascontiguousarray(part), own_starts, *span, *arguments, found), tasks)
            return found

        return [of(parts)] if isinstance(parts, np.ndarray) else streamed(of, parts)

    low, high, count, centre = reduce(_merged, measured(_describe, np.float64, 4))
    half_range = np.where(count > 0, 0.5 * high - 0.5 * low, 0.0)
    factor = 1 / np.where(half_range > 1 / _LARGEST, half_range, np.inf)

    def mean_gap(origin: Floats, shift: Floats, squared: bool) -> Floats:
        """The mean of |(value - origin) / range - shift|, or of its square."""
        sums = measured(_sum_gaps, np.int64, 3, 0.5 * origin, factor, shift, squared)
        first, second, third = reduce(lambda total, more: total.astype(object) + more, sums).astype(np.float64)
        return (first + (second + third / _DIGIT) / _DIGIT) / _DIGIT / np.maximum(count, 1)

    zeros = np.zeros_like(low)
    if scale == "standard":
        half_unit = half_range * np.sqrt(mean_gap(low, mean_gap(low, zeros, False), True))
    elif scale == "robust":
        lower, median, upper = quantiles(parts, starts, count.astype(np.int64), (0.25, 0.5, 0.75))
        half_unit = 0.5 * upper - 0.5 * lower
        if not (half_unit > 0).all():  # the mean absolute deviation from the median stands in
            half_unit = np.where(half_unit > 0, half_unit, half_range * mean_gap(median, zeros, False))
    else:
        half_unit = half_range if scale == "minmax" else zeros + 0.5
    return Scaling(half_range, np.where((half_range > 0) & (half_unit > 0), half_unit, np.inf), centre)


def _merged(one: Floats, other: Floats) -> Floats:
    centre = np.where(one[2] > 0, one[3], other[3])
    return np.stack([np.minimum(one[0], other[0]), np.maximum(one[1], other[1]), one[2] + other[2], centre])


@kernel
def _describe(values: Floats, starts: Ints, first_feature: int, end_feature: int, found: Floats) -> None:
    """Write the least and greatest value, the count of values and a rough median."""
    picked = np.empty(15)
    for feature in range(first_feature, end_feature):
        for group in range(len(starts) - 1):
            column = values[feature, starts[group] : starts[group + 1]]
            low, high, count = _extremes(column)
            found[0, group, feature], found[1, group, feature], found[2, group, feature] = low, high, count
            found[3, group, feature] = _rough_median(column, picked, low) if count else 0.0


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


@kernel
def _sum_gaps(
    values: Floats,
    starts: Ints,
    first_feature: int,
    end_feature: int,
    half_origins: Floats,
    factors: Floats,
    shifts: Floats,
    squared: bool,
    found: Ints,
) -> None:
    """Sum terms of 0..1 in fixed point, as three digits of 31 bits, so that their order changes nothing."""
    for feature in range(first_feature, end_feature):
        for group in range(len(starts) - 1):
            column = values[feature, starts[group] : starts[group + 1]]
            half_origin, factor, shift = half_origins[group, feature], factors[group, feature], shifts[group, feature]
            first = second = third = 0
            for row in range(len(column)):
                term = abs((0.5 * column[row] - half_origin) * factor - shift)
                term = term * term if squared else term
                term = term * _DIGIT if term == term else 0.0
                first += int(term)
                term = (term - int(term)) * _DIGIT
                second += int(term)
                third += int((term - int(term)) * _DIGIT)
            found[0, group, feature], found[1, group, feature], found[2, group, feature] = first, second, third
