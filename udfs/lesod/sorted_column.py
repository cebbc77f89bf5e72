"""One column's reference values in sorted order, where neighbours are a window.

Each neighbour's density is needed at the asking row's bandwidth, which would take k^2 exponentials.
Instead every distinct value keeps the moments of its squared neighbour distances, and its density at
any bandwidth is a short power series in them.
"""

import math
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.lesod.density import DISTANCES_PER_TASK, SERIES_LIMIT
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.simd import item, load, multiply_add, splat, store
from oddduck.udfs.runtime.vector_math import DOUBLES, greatest, if_below, log1p, total
from oddduck.udfs.runtime.work import Span, each, spans

_STEPS = 64
# Terms that make the series exact to rounding, for arguments up to 1 / _STEPS, 2 / _STEPS, ...
_TERMS = np.array(
    [
        next(n for n in range(1, 99) if (step / _STEPS) ** n / math.factorial(n + 1) < 1e-15)
        for step in range(1, int(SERIES_LIMIT * _STEPS) + 2)
    ]
)
_MOST_TERMS = int(_TERMS[-1])


class SortedColumn(NamedTuple):
    """One column of every group's reference rows, group after group."""

    ordered: Floats  # [group, place]
    value_at: Ints  # [group, place]: an index into the arrays below, which describe distinct values
    # Each has a vector of room at its end.
    values: Floats
    counts: Floats
    centres: Floats  # half the squared distance to the k-th neighbour
    moments: Floats  # [n - 1, value]: the mean of (1 - squared distance / centre)^n, over n!
    shortest: Floats  # [group]: the least and the greatest mean distance to the neighbours
    longest: Floats


def sorted_column(reference: Floats, k: int) -> SortedColumn:
    ordered = np.zeros(reference.size + DOUBLES)[: reference.size].reshape(reference.shape)  # read by vectors
    ordered[:] = reference
    ordered.sort()
    is_new = np.ones(ordered.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_new[:, 1:])
    places = np.flatnonzero(is_new)
    value_at = (np.cumsum(is_new) - 1).reshape(ordered.shape)
    room = len(places) + DOUBLES
    reaches, centres, moments = np.empty(room), np.zeros(room), np.empty((_MOST_TERMS, room))
    moments[:, len(places) :] = 0

    tasks = spans(len(places), DOUBLES * max(1, DISTANCES_PER_TASK // (DOUBLES * _MOST_TERMS * k)))
    each(
        lambda span: _describe(ordered, places, k, span, np.zeros((3, (k + 1) * DOUBLES)), reaches, centres, moments),
        tasks,
    )
    reaches, first = reaches[: len(places)], value_at[:, 0]
    return SortedColumn(
        ordered,
        value_at,
        np.concatenate((ordered.take(places), np.zeros(DOUBLES))),
        np.diff(places, append=np.full(DOUBLES + 1, ordered.size)).astype(float),
        centres,
        moments,
        np.minimum.reduceat(reaches, first),
        np.maximum.reduceat(reaches, first),
    )


@bare_subroutine
def window(ordered: Floats, group: int, x: float, k: int, is_reference: bool, distances: Floats) -> int:
    """Write the k distances from x to its neighbours, and return the flat place of the first."""
    width = k + is_reference
    first, choices = group * ordered.shape[1], ordered.shape[1] - width
    while choices > 0:
        half = (choices + 1) // 2
        probe = first + half - 1
        first += half * (x - item(ordered, probe) > item(ordered, probe + width) - x)
        choices -= half
    for at in range(0, k, DOUBLES):
        # From the row's own value on, look one place further: it is not its own neighbour.
        here, there = load(ordered, first + at), load(ordered, first + at + is_reference)
        store(distances, at, if_below(here, x, x - here, there - x))
    return first


@bare_subroutine
def mean_distance(distances: Floats, k: int) -> float:
    store(distances, k, splat(0.0))
    sums = splat(0.0)
    for at in range(0, k, DOUBLES):
        sums = sums + load(distances, at)
    return total(sums) / k


@bare_kernel
def _describe(
    ordered: Floats, places: Ints, k: int, span: Span, room: Floats, reaches: Floats, centres: Floats, moments: Floats
) -> None:
    """Write each distinct value's reach, centre and moments, a vector of values at a time."""
    (start, stop), distances, offsets, powers = span, room[0], room[1], room[2]
    for first in range(start, stop, DOUBLES):
        for lane in range(min(DOUBLES, stop - first)):
            place = places[first + lane]
            window(ordered, place // ordered.shape[1], item(ordered, place), k, True, distances)
            reaches[first + lane] = mean_distance(distances, k)
            centre = 0.5 * max(distances[0], distances[k - 1]) ** 2
            centres[first + lane] = centre
            inverse = 1 / centre if centre > 1e-300 else 0.0
            for at in range(k):
                offsets[at * DOUBLES + lane] = 1 - distances[at] * distances[at] * inverse
        for at in range(0, k * DOUBLES, DOUBLES):
            store(powers, at, splat(1.0))
        divisor = float(k)
        for term in range(_MOST_TERMS):
            sums = splat(0.0)
            for at in range(0, k * DOUBLES, DOUBLES):
                power = load(powers, at) * load(offsets, at)
                store(powers, at, power)
                sums = sums + power
            divisor *= term + 1
            store(moments, term * moments.shape[1] + first, sums * (1 / divisor))


@bare_subroutine
def series_log_densities(centres: Floats, moments: Floats, first: int, size: int, sharp: float, logs: Floats) -> bool:
    """The log densities of `size` values from `first` on. True if some lie beyond the series' limit."""
    beyond = False
    for at in range(0, size, DOUBLES):
        argument = load(centres, first + at) * sharp
        largest = greatest(argument)
        beyond |= largest > SERIES_LIMIT
        argument = min(argument, SERIES_LIMIT)
        series = splat(0.0)
        for term in range(_TERMS[int(min(largest, SERIES_LIMIT) * _STEPS)] - 1, -1, -1):
            series = multiply_add(series, argument, load(moments, term * moments.shape[1] + first + at))
        store(logs, at, log1p(series * argument) - argument)
    return beyond
