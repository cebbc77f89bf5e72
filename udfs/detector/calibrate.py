"""From deviations to flags: where the ordinary rows end, and the one scale that all scores share.

A *deviation* is a distance from the centre of a peer group, in units of its spread. The *fence* is the deviation
beyond which a row is flagged. No distribution is assumed for it. Instead, wrong rows show by standing apart:

- many rows do so beyond a *valley*, where the ordinary ones have run out;
- a few do so beyond a *gap* that is wide for the pace at which the rows before it thin out.

A tail that goes on smoothly, however long, has neither, and none of it is flagged.
"""

import math
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.detector.check import FLAG_SCORE
from oddduck.udfs.runtime.compiled import kernel, subroutine

# Tails are measured in log(deviation + this). An exponential tail is then light, and a power law is even.
_SHIFT = 4.0
_TAIL_ROWS, _TAIL_VALUES = 40, 5  # the least that show a tail's pace
_USUAL_PACE, _USUAL_WEIGHT = 0.07, 3.0  # an exponential tail's; it counts as this many rows
_LEAST_PACE = 0.025  # a normal tail's, a million rows out
_LEAST_GAP = 2.0  # paces, from the last ordinary row to the fence
_FEWEST_IN_CROWD = 30  # fewer can leave a valley by chance
_MOST_BEYOND_GAP = 200  # more are a crowd
_VALLEY_DEPTH = 1 / 30  # its rows, over the crowd's. A power law of index 1 has ten times as many
_VALLEY_START = 2.5  # deviations; nearer than that, ordinary rows have not begun to run out


class Strictness(NamedTuple):
    """How far apart rows must stand, which depends on how often a kind of check is misled."""

    gap: float  # in paces; chance gives one such gap in e ** gap tails
    crowd_distance: float = 5.5  # the deviation of a crowd's median row
    crowd_share: float = 0.15  # a tenth of the table may be wrong; much more is a population
    valley_width: float = 1.35  # its far edge over its near one
    stray_share: float = 0.15  # of the rows, beyond a gap
    least_fence: float = 3.0  # however abruptly the values end, as those of a flat column do at 1.4


def on_its_own(columns: int) -> Strictness:
    """For a value judged in its column, or by a law. The more columns, the more tails there are to show a gap."""
    return Strictness(gap=4.5 + 0.7 * math.log(max(columns, 1)))


def in_context(columns: int) -> Strictness:
    """A row can be unlike its peers, or miss a rough formula, for many good reasons; and so can many rows."""
    return Strictness(on_its_own(columns).gap + 1, crowd_distance=10, stray_share=0.03, least_fence=5)


def fence_of(deviations: Floats, counts: Ints, rows: int, strictness: Strictness) -> float:
    """For one side of the centre. `deviations` fall, `counts` rows have each, and `rows` counts both sides.

    >>> ordinary = np.linspace(3, 0.1, 30), np.arange(1, 31) ** 2
    >>> round(fence_of(*ordinary, 20_000, Strictness(gap=6)))
    4
    >>> 3 < fence_of(np.append(9.0, ordinary[0]), np.append(1500, ordinary[1]), 20_000, Strictness(gap=6)) < 9
    True
    """
    gap, distance, crowd_share, width, stray_share, least = map(float, strictness)
    most_strays = min(max(stray_share * rows, 2.0), rows / 3, _MOST_BEYOND_GAP)
    return max(_fence(deviations, counts, gap, most_strays, crowd_share * rows, distance, width), least)


def scores_of(ratios: Floats) -> Floats:
    """From deviations as multiples of the fence. They fade quickly within it, and grow slowly beyond.

    >>> scores_of(np.array([0.5, 1, 2])).tolist()
    [1.0, 4.0, 7.0]
    """
    sizes = np.minimum(np.abs(ratios), 1e30)
    return np.where(sizes > 1, FLAG_SCORE + 3 * np.log2(np.maximum(sizes, 1)), FLAG_SCORE * sizes * sizes)


def scores_of_odds(odds: Floats) -> Floats:
    """For evidence that is counted, not measured: so many rows follow a rule for each that breaks it.

    >>> scores_of_odds(np.array([10, 1000])).tolist()
    [7.0, 10.0]
    """
    return scores_of(1 + np.log10(np.maximum(odds, 2)))


@kernel
def _fence(
    deviations: Floats,
    counts: Ints,
    gap: float,
    most_strays: float,
    most_in_crowd: float,
    distance: float,
    width: float,
) -> float:
    beyond = np.zeros(len(counts) + 1, np.int64)  # the rows before each place
    for place in range(len(counts)):
        beyond[place + 1] = beyond[place] + counts[place]
    crowd, earlier = np.int64(0), -1
    while crowd > earlier:
        earlier = crowd
        crowd = _crowd_end(deviations, beyond, earlier, most_in_crowd, distance, width)
    inner, earlier = crowd, -1
    while inner > earlier:
        earlier = inner
        inner = _strays_end(deviations, beyond, earlier, most_strays + beyond[crowd], gap)
    # Among several wrong rows, the next one out is more likely to be wrong too.
    needed = max(gap - math.log(max(beyond[inner] - beyond[crowd], 1)), _LEAST_GAP)
    last_ordinary, pace = _stretched(deviations, inner), _pace(deviations, beyond, inner)
    fence = last_ordinary + needed * pace
    if inner > crowd and _stretched(deviations, inner - 1) > last_ordinary + gap / 2 * pace:
        fence = min(fence, last_ordinary + gap / 2 * pace)
    if crowd:
        fence = min(fence, (last_ordinary + _stretched(deviations, crowd - 1)) / 2)
    return math.exp(fence) - _SHIFT


@subroutine
def _crowd_end(deviations: Floats, beyond: Ints, start: int, most_rows: float, distance: float, width: float) -> int:
    """The place after the crowd, from `start` on, that has the deepest valley; `start` if there is none."""
    end, deepest, valley_end, middle = start, _VALLEY_DEPTH, start, start
    for place in range(start + 1, len(deviations) + 1):
        near_edge, size = deviations[place - 1] / width, beyond[place] - beyond[start]
        if beyond[place] > most_rows or near_edge < _VALLEY_START:
            break
        while valley_end < len(deviations) and deviations[valley_end] > near_edge:
            valley_end += 1
        while 2 * (beyond[middle + 1] - beyond[start]) <= size:
            middle += 1
        depth = (beyond[valley_end] - beyond[place]) / size
        if size >= _FEWEST_IN_CROWD and deviations[middle] >= distance and depth <= deepest:
            end, deepest = place, depth
    return end


@subroutine
def _strays_end(deviations: Floats, beyond: Ints, start: int, most_rows: float, gap: float) -> int:
    """The place after the fewest rows, from `start` on, that lie beyond a gap; `start` if none do."""
    middle = start
    for place in range(start + 1, len(deviations) + 1):
        size = beyond[place] - beyond[start]
        if beyond[place] > most_rows:
            break
        while 2 * (beyond[middle + 1] - beyond[start]) <= size:
            middle += 1
        last_ordinary = _stretched(deviations, place)
        nearest, typical = _stretched(deviations, place - 1), _stretched(deviations, middle)
        if nearest - last_ordinary > _LEAST_PACE:
            pace = _pace(deviations, beyond, place)
            are_scattered = nearest - last_ordinary > pace and typical - last_ordinary > gap * pace
            # Chance seldom takes several rows across one gap, unless they are copies.
            are_together = place - start > 1 and (nearest - last_ordinary) * math.sqrt(min(size, 4)) > gap * pace
            if are_scattered or are_together:
                return place
    return start


@subroutine
def _pace(deviations: Floats, beyond: Ints, start: int) -> float:
    """The distance over which a tail that ends at `start` thins out by a factor of e: its mean excess."""
    stop, total = start, 0.0
    while stop < len(deviations) and (beyond[stop] - beyond[start] < _TAIL_ROWS or stop - start < _TAIL_VALUES):
        total += (beyond[stop + 1] - beyond[stop]) * _stretched(deviations, stop)
        stop += 1
    rows = beyond[stop] - beyond[start]
    excess = total - rows * _stretched(deviations, stop)
    return max((excess + _USUAL_WEIGHT * _USUAL_PACE) / (rows + _USUAL_WEIGHT), _LEAST_PACE)


@subroutine
def _stretched(deviations: Floats, place: int) -> float:
    """Past the last deviation lies the centre."""
    return math.log(_SHIFT + (deviations[place] if place < len(deviations) else 0.0))
