"""Step 1: in which columns is a row no denser than its neighbours?

In a sorted column the neighbours are a window. Each neighbour's density is needed at the asking row's
bandwidth, which would take k^2 exponentials. Instead every distinct value keeps the moments of its
squared neighbour distances, and its density at any bandwidth is a short power series in them.
"""

import math
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Singles
from oddduck.udfs.lesod.density import TIE, share_ties, sharpness
from oddduck.udfs.lesod.vector_math import DOUBLES, exp, expm1, greatest, if_below, least, log1p, total
from oddduck.udfs.runtime.compiled import kernel, subroutine
from oddduck.udfs.runtime.simd import item, load, multiply_add, splat, store
from oddduck.udfs.runtime.work import each, spans

NOT_CHOSEN = -1.0  # in place of a margin
_EQUAL = 1e-9  # information equals entropy within this share of the row's log density
_LARGEST_MARGIN = 3e38  # margins are stored in single precision

_SERIES_LIMIT = 4.0  # beyond this argument cancellation costs the series too many digits
_STEPS = 64
# Terms that make the series exact to rounding, for arguments up to 1 / _STEPS, 2 / _STEPS, ...
_TERMS = np.array(
    [
        next(n for n in range(1, 99) if (step / _STEPS) ** n / math.factorial(n + 1) < 1e-15)
        for step in range(1, int(_SERIES_LIMIT * _STEPS) + 2)
    ]
)
_MOST_TERMS = int(_TERMS[-1])
_DISTANCES_PER_TASK = 1 << 20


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


def column_margins(
    reference: Floats, k: int, queries: Floats, groups: Ints, are_reference: bool, margins: Singles
) -> None:
    """Fill `margins` with information less entropy: 0 where they are equal, NOT_CHOSEN where it is negative.

    `reference` is [group, row]. A query that is NaN is not chosen.
    """
    column = _sorted_column(reference, k)
    each(
        lambda span: _fill_margins(column, k, queries, groups, are_reference, margins, *span),
        spans(len(queries), max(1, _DISTANCES_PER_TASK // max(k, reference.shape[1] // 16))),
    )


def _sorted_column(reference: Floats, k: int) -> SortedColumn:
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
    each(
        lambda span: _describe(ordered, places, k, reaches, centres, moments, *span),
        spans(len(places), DOUBLES * max(1, _DISTANCES_PER_TASK // DOUBLES // k)),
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


@subroutine
def _window(ordered: Floats, group: int, x: float, k: int, is_reference: bool, distances: Floats) -> int:
    """Write the k distances from x to its neighbours, and return the flat place of the first."""
    width = k + is_reference
    first, choices = group * ordered.shape[1], ordered.shape[1] - width
    while choices > 0:
        half = (choices + 1) // 2
        probe = first + half - 1
        first += half * (x - item(ordered, probe) > item(ordered, probe + width) - x)
        choices -= half
    own = splat(x)
    for at in range(0, k, DOUBLES):
        # From the row's own value on, look one place further: it is not its own neighbour.
        here, there = load(ordered, first + at), load(ordered, first + at + is_reference)
        store(distances, at, if_below(here, own, own - here, there - own))
    return first


@subroutine
def _mean(distances: Floats, k: int) -> float:
    store(distances, k, splat(0.0))
    sums = splat(0.0)
    for at in range(0, k, DOUBLES):
        sums = sums + load(distances, at)
    return total(sums) / k


@kernel
def _describe(
    ordered: Floats,
    places: Ints,
    k: int,
    reaches: Floats,
    centres: Floats,
    moments: Floats,
    start: int,
    stop: int,
) -> None:
    """Works on a vector of values at a time, one in each lane."""
    distances, offsets, powers = np.empty(k + DOUBLES), np.zeros((k, DOUBLES)), np.empty((k, DOUBLES))
    for first in range(start, stop, DOUBLES):
        for lane in range(min(DOUBLES, stop - first)):
            place = places[first + lane]
            _window(ordered, place // ordered.shape[1], item(ordered, place), k, np.bool_(True), distances)
            reaches[first + lane] = _mean(distances, k)
            centre = 0.5 * max(distances[0], distances[k - 1]) ** 2
            centres[first + lane] = centre
            inverse = 1 / centre if centre > 1e-300 else 0.0
            for at in range(k):
                offsets[at, lane] = 1 - distances[at] * distances[at] * inverse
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
            store(moments, term * moments.shape[1] + first, sums * splat(1 / divisor))


@subroutine
def _log_density(distances: Floats, k: int, sharp: float) -> float:
    """log mean exp(-sharp * distance^2), with its relative precision kept however small or large it is."""
    store(distances, k, splat(np.inf))
    lows = splat(np.inf)
    for at in range(0, k, DOUBLES):
        lows = min(lows, load(distances, at))
    nearest = least(lows)
    store(distances, k, splat(nearest))
    sums, shift = splat(0.0), splat(nearest * nearest)
    for at in range(0, k, DOUBLES):
        distance = load(distances, at)
        sums = sums + expm1((shift - distance * distance) * splat(sharp))
    return math.log1p(total(sums) / k) - sharp * nearest * nearest


@subroutine
def _series_log_densities(
    centres: Floats, moments: Floats, first: int, size: int, sharp: float, logs: Floats
) -> bool:
    """The log densities of `size` values from `first` on. True if some lie beyond the series' limit."""
    beyond = False
    for at in range(0, size, DOUBLES):
        argument = load(centres, first + at) * splat(sharp)
        largest = greatest(argument)
        beyond |= largest > _SERIES_LIMIT
        argument = min(argument, splat(_SERIES_LIMIT))
        series = splat(0.0)
        for term in range(_TERMS[int(min(largest, _SERIES_LIMIT) * _STEPS)] - 1, -1, -1):
            series = multiply_add(series, argument, load(moments, term * moments.shape[1] + first + at))
        store(logs, at, log1p(series * argument) - argument)
    return beyond


@subroutine
def _excess(logs: Floats, weights: Floats, size: int, own: float) -> float:
    """Information less entropy: how far the neighbours' log densities, weighted by density, exceed `own`."""
    store(logs, size, splat(own))
    store(weights, size, splat(0.0))
    highs = splat(-np.inf)
    for at in range(0, size, DOUBLES):
        highs = if_below(splat(0.0), load(weights, at), max(highs, load(logs, at)), highs)
    highest = greatest(highs)
    mass = excess = splat(0.0)
    for at in range(0, size, DOUBLES):
        theirs = load(logs, at)
        share = load(weights, at) * exp(min(theirs - splat(highest), splat(0.0)))
        mass = mass + share
        excess = multiply_add(share, theirs - splat(own), excess)
    return total(excess) / total(mass)


@kernel
def _fill_margins(
    column: SortedColumn,
    k: int,
    queries: Floats,
    groups: Ints,
    are_reference: bool,
    margins: Singles,
    start: int,
    stop: int,
) -> None:
    ordered, value_at, values, counts, centres, moments, shortest, longest = column
    room = ordered.shape[1] + DOUBLES
    distances, weights, logs = np.empty(room), np.zeros(room), np.empty(room)
    for row in range(start, stop):
        x, group = queries[row], groups[row]
        lowest, highest = value_at[group, 0], value_at[group, -1]
        if x != x or (lowest == highest and x == values[lowest]):
            margins[row] = NOT_CHOSEN
            continue
        place = _window(ordered, group, x, k, are_reference, distances)
        radius = max(distances[0], distances[k - 1])
        sharp = sharpness(_mean(distances, k), shortest[group], longest[group], 1.0)
        own = _log_density(distances, k, sharp)

        first, last = item(value_at, place), item(value_at, place + k + are_reference - 1)
        while first > lowest and x - values[first - 1] <= radius + TIE:
            first -= 1
        while last < highest and values[last + 1] - x <= radius + TIE:
            last += 1
        size = last + 1 - first
        for at in range(0, size, DOUBLES):
            distance, count = abs(load(values, first + at) - splat(x)), load(counts, first + at)
            store(distances, at, distance)
            store(weights, at, if_below(splat(0.0), distance, count, count - splat(1.0 * are_reference)))
        share_ties(distances, weights, size, radius, k)

        if _series_log_densities(centres, moments, first, size, sharp, logs):
            for at in range(size):
                if centres[first + at] * sharp > _SERIES_LIMIT:
                    _window(ordered, group, values[first + at], k, np.bool_(True), distances)
                    logs[at] = _log_density(distances, k, sharp)
        margin, slack = _excess(logs, weights, size, own), _EQUAL * abs(own)
        margins[row] = (
            min(margin, _LARGEST_MARGIN) if margin > slack else 0.0 if margin >= -slack else NOT_CHOSEN
        )
