"""The three metrics: exactly, on the source's own values, and in vectors, for the filter."""

import math
from typing import Any, NamedTuple

from oddduck.udfs.arrays import Floats
from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.simd import multiply_add

METRICS = ("euclidean", "manhattan", "chebyshev")
EUCLIDEAN, MANHATTAN, CHEBYSHEV = range(3)


class Space(NamedTuple):
    values: Floats  # [feature, row], NaN for NULL
    half_units: Floats  # [group, feature]
    metric: int


@bare_subroutine
def gap(space: Space, group: int, feature: int, row: int, other: int) -> float:
    """How far two rows lie apart in one feature; 0 where one is NULL.

    Subtracting before scaling keeps equal gaps equal, and loses nothing to a large offset.
    """
    values = space.values
    size = abs(0.5 * values[feature, row] - 0.5 * values[feature, other]) / space.half_units[group, feature]
    return size if size == size else 0.0


@bare_subroutine
def stretch_of(space: Space, row: int) -> float:
    """The factor on the sum under the metric that makes up for the features that a row lacks."""
    present = 0
    for feature in range(len(space.values)):
        present += not math.isnan(space.values[feature, row])
    return 1.0 if space.metric == CHEBYSHEV else len(space.values) / present


@bare_subroutine
def exact_distance(space: Space, group: int, row: int, other: int, stretch: float) -> float:
    total = largest = 0.0
    for feature in range(len(space.values)):
        size = gap(space, group, feature, row, other)
        total += size * size if space.metric == EUCLIDEAN else size
        largest = max(largest, size)
    if space.metric == CHEBYSHEV or largest == 0 or largest == math.inf:
        return largest
    if space.metric == MANHATTAN:
        return total * stretch
    if 1e-140 < largest < 1e140:
        return math.sqrt(total * stretch)
    total = 0.0  # the squares left the range of a double
    for feature in range(len(space.values)):
        total += (gap(space, group, feature, row, other) / largest) ** 2
    return largest * math.sqrt(total * stretch)


@bare_subroutine
def accumulate(metric: int, total: Any, gaps: Any) -> Any:
    """Add a vector of gaps, none negative, to running totals. A Euclidean total is a squared distance."""
    if metric == EUCLIDEAN:
        return multiply_add(gaps, gaps, total)
    return total + gaps if metric == MANHATTAN else max(total, gaps)


@bare_subroutine
def accumulate_one(metric: int, total: float, size: float) -> float:
    if metric == EUCLIDEAN:
        return total + size * size
    return total + size if metric == MANHATTAN else max(total, size)


@bare_subroutine
def as_distance(metric: int, total: float) -> float:
    return math.sqrt(total) if metric == EUCLIDEAN else total


@bare_subroutine
def as_total(metric: int, distance: float) -> float:
    return distance * distance if metric == EUCLIDEAN else distance
