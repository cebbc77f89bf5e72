"""Step 1: in which columns is a row no denser than its neighbours?"""

import math

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Singles
from oddduck.udfs.lesod.density import DISTANCES_PER_TASK, SERIES_LIMIT, TIE, share_ties, sharpness
from oddduck.udfs.lesod.sorted_column import SortedColumn, mean_distance, series_log_densities, sorted_column, window
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.simd import item, load, multiply_add, splat, store
from oddduck.udfs.runtime.vector_math import DOUBLES, exp, expm1, greatest, if_below, least, total
from oddduck.udfs.runtime.work import each, spans

NOT_CHOSEN = -1.0  # in place of a margin
_EQUAL = 1e-9  # information equals entropy within this share of the row's log density
_LARGEST_MARGIN = 3e38  # margins are stored in single precision


def column_margins(reference: Floats, k: int, queries: Floats, groups: Ints, are_reference: bool) -> Singles:
    """Each query's information less entropy: 0 where they are equal, NOT_CHOSEN where it is negative.

    `reference` is [group, row]. A query that is NaN is not chosen.
    """
    column, rows, margins = sorted_column(reference, k), reference.shape[1], np.empty(len(queries), np.float32)

    def fill(span: tuple[int, int]) -> None:
        part = slice(*span)
        # In sorted order successive queries use the same moments, and equal ones are answered once.
        order = np.argsort(queries[part]) if len(reference) == 1 else np.arange(len(queries[part]))
        _fill_margins(column, k, queries[part], groups[part], order, are_reference, margins[part])

    # At worst a query ties with every row, or needs every neighbour's density without the series.
    each(fill, spans(len(queries), max(1, DISTANCES_PER_TASK // max(rows, k * k))))
    return margins


@bare_subroutine
def _log_density(distances: Floats, k: int, sharp: float) -> float:
    """log mean exp(-sharp * distance^2), with its relative precision kept however small or large it is."""
    store(distances, k, splat(np.inf))
    lows = splat(np.inf)
    for at in range(0, k, DOUBLES):
        lows = min(lows, load(distances, at))
    nearest = least(lows)
    store(distances, k, splat(nearest))
    sums = splat(0.0)
    for at in range(0, k, DOUBLES):
        distance = load(distances, at)
        sums = sums + expm1((nearest * nearest - distance * distance) * sharp)
    return math.log1p(total(sums) / k) - sharp * nearest * nearest


@bare_subroutine
def _excess(logs: Floats, weights: Floats, size: int, own: float) -> float:
    """Information less entropy: how far the neighbours' log densities, weighted by density, exceed `own`."""
    store(logs, size, splat(own))
    store(weights, size, splat(0.0))
    highs = splat(-np.inf)
    for at in range(0, size, DOUBLES):
        highs = if_below(0, load(weights, at), max(highs, load(logs, at)), highs)
    highest = greatest(highs)
    mass = excess = splat(0.0)
    for at in range(0, size, DOUBLES):
        theirs = load(logs, at)
        share = load(weights, at) * exp(min(theirs - highest, 0))
        mass = mass + share
        excess = multiply_add(share, theirs - own, excess)
    return total(excess) / total(mass)


@kernel
def _fill_margins(
    column: SortedColumn, k: int, queries: Floats, groups: Ints, order: Ints, are_reference: bool, margins: Singles
) -> None:
    ordered, value_at, values, counts, centres, moments, shortest, longest = column
    room = ordered.shape[1] + 2 * DOUBLES
    distances, weights, logs = np.empty(room), np.empty(room), np.empty(room)
    for turn in range(len(order)):
        row, before = order[turn], order[turn - 1]
        x, group = queries[row], groups[row]
        if turn > 0 and x == queries[before] and group == groups[before]:
            margins[row] = margins[before]
            continue
        lowest, highest = value_at[group, 0], value_at[group, -1]
        if x != x or (lowest == highest and x == values[lowest]):
            margins[row] = NOT_CHOSEN
            continue
        place = window(ordered, group, x, k, are_reference, distances)
        radius = max(distances[0], distances[k - 1])
        sharp = sharpness(mean_distance(distances, k), shortest[group], longest[group], 1.0)
        own = _log_density(distances, k, sharp)

        first, last = item(value_at, place), item(value_at, place + k + are_reference - 1)
        while first > lowest and x - values[first - 1] <= radius + TIE:
            first -= 1
        while last < highest and values[last + 1] - x <= radius + TIE:
            last += 1
        size = last + 1 - first
        for at in range(0, size, DOUBLES):
            distance, count = abs(load(values, first + at) - x), load(counts, first + at)
            store(distances, at, distance)
            store(weights, at, if_below(0, distance, count, count - 1.0 * are_reference))
        share_ties(distances, weights, size, radius, k)

        if series_log_densities(centres, moments, first, size, sharp, logs):
            for at in range(size):
                if centres[first + at] * sharp > SERIES_LIMIT:
                    window(ordered, group, values[first + at], k, True, distances)
                    logs[at] = _log_density(distances, k, sharp)
        margin, slack = _excess(logs, weights, size, own), _EQUAL * abs(own)
        margins[row] = min(margin, _LARGEST_MARGIN) if margin > slack else 0.0 if margin >= -slack else NOT_CHOSEN
