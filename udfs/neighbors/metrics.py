"""The three metrics: exactly, on the source's own values, and in vectors, for the filter."""

import math
from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.simd import gather, item, load, multiply_add, prefetch, splat
from oddduck.udfs.runtime.vector_math import DOUBLES, greatest, total

METRICS = ("euclidean", "manhattan", "chebyshev")
EUCLIDEAN, MANHATTAN, CHEBYSHEV = range(3)
_ZOOM = 2.0**600  # brings the square of any double that is too small, or too large, into range
_MOST_FETCHED_EARLY = 32  # features; the fetches for a longer row overlap anyway


class Space(NamedTuple):
    """The source's values. Features are padded to whole vectors, with units that make the padding add nothing."""

    values: Floats  # [feature, row], NaN for NULL
    offsets: Ints  # where each feature starts in them
    half_units: Floats  # [group, feature]
    metric: int


def space_of(values: Floats, half_units: Floats, metric: int) -> Space:
    features, rows = values.shape
    padding = -features % DOUBLES
    units = np.hstack([half_units, np.full((len(half_units), padding), np.inf)])
    return Space(values, np.minimum(np.arange(features + padding), features - 1) * rows, units, metric)


def lengths(metric: int, vectors: Array) -> Floats:
    """The length of each row of `vectors`. Only the Euclidean metric allows negative entries."""
    if metric == EUCLIDEAN:
        return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    return (np.add if metric == MANHATTAN else np.maximum).reduce(vectors, axis=1, dtype=np.float64)


@bare_subroutine
def value_at(space: Space, row: int, feature: int) -> float:
    return item(space.values, item(space.offsets, feature) + row)


@bare_subroutine
def fetch_early(space: Space, row: int) -> None:
    for feature in range(min(len(space.values), _MOST_FETCHED_EARLY)):
        prefetch(space.values, item(space.offsets, feature) + row)


@bare_subroutine
def stretch_of(space: Space, row: int) -> float:
    """The factor on the sum under the metric that makes up for the features that a row lacks."""
    present = 0
    for feature in range(len(space.values)):
        present += not math.isnan(value_at(space, row, feature))
    return 1.0 if space.metric == CHEBYSHEV else len(space.values) / present


@bare_subroutine
def exact_distance(space: Space, group: int, row: int, other: int, stretch: float) -> float:
    """The distance between two rows. Subtracting before scaling keeps equal gaps equal, however large the offset."""
    width, zoom = len(space.offsets), 1.0
    while True:
        totals = splat(0.0)
        for feature in range(0, width, DOUBLES):
            own = gather(space.values, row, space.offsets, feature)
            theirs = gather(space.values, other, space.offsets, feature)
            gaps = abs(own * 0.5 - theirs * 0.5) / load(space.half_units, group * width + feature)
            totals = accumulate(space.metric, totals, max(gaps, 0) * zoom)  # NaN gives 0
        found = greatest(totals) if space.metric == CHEBYSHEV else total(totals) * stretch
        if space.metric != EUCLIDEAN or zoom != 1 or 1e-280 < found < math.inf:
            return as_distance(space.metric, found) / zoom
        zoom = _ZOOM if found < 1 else 1 / _ZOOM  # the squares left the range of a double


@bare_subroutine
def accumulate(metric: int, total: Any, gaps: Any) -> Any:
    """Add a vector of gaps, none negative, to running totals. A Euclidean total is a squared distance."""
    if metric == EUCLIDEAN:
        return multiply_add(gaps, gaps, total)
    return total + gaps if metric == MANHATTAN else max(total, gaps)


@bare_subroutine
def as_distance(metric: int, total: float) -> float:
    return math.sqrt(total) if metric == EUCLIDEAN else total


@bare_subroutine
def as_total(metric: int, distance: float) -> float:
    return distance * distance if metric == EUCLIDEAN else distance
