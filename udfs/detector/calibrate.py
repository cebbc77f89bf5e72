"""Turns deviations into flags: finds where the ordinary rows end, and puts all scores on one scale.

A *deviation* is a distance from the centre of a peer group, in units of its spread. The *threshold* is the deviation
beyond which a row is flagged. No distribution is assumed for it. Instead, wrong rows show by standing apart:

- many rows do so beyond a *valley*, where the ordinary ones have run out;
- a few do so beyond a *gap* that is many times the *mean excess* of the rows before it.

A tail that goes on smoothly, however long, has neither, and none of it is flagged. The mean excess is the
distance over which a tail thins out by a factor of e, as in the peaks-over-threshold method (Davison and Smith, 1990).
"""

import math
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.detector.check import FLAG_SCORE
from oddduck.udfs.detector.rows import Sample
from oddduck.udfs.runtime.compiled import kernel, subroutine

NOTABLE = 0.5  # of the way to the threshold; a row that is nearer the centre scores under 1
ONSET = 2.4  # weaker hits order the rows of labelled tables worse than the overall distance does alone
_FEW_CHECKS, _ONSET_PER_DOUBLING = 8, 0.8  # chosen on labelled tables, where from 6 to 10 and 0.6 to 1 do as well
_LATEST_ONSET = 3.9
_TAIL_ROWS = 40  # are enough to estimate a tail's mean excess
_MOST_COPIES = 3  # of one value count among those rows, since clumps are no sign of a short tail
_TAIL_START = 3.0  # the deviation at which stretching leaves a mean excess as it is
_USUAL_EXCESS, _USUAL_WEIGHT = 0.5, 3.0  # between a normal and an exponential tail's; it counts as this many rows
_LEAST_EXCESS = 0.18  # a normal tail's, a million rows out
_LEAST_GAP = 2.0  # mean excesses, from the last ordinary row to the threshold
_ROWS_OF_DOUBT = 10  # so few show their spread so poorly that a gap has to be twice as wide
_FEW = 6  # rows; more may well be a class of their own
_FEWEST_IN_CROWD = 30  # fewer can leave a valley by chance
_MOST_STRAYS = 200.0  # more are a crowd
_VALLEY_DEPTH = 1 / 30  # its rows, over the crowd's. A power law of index 1 has ten times as many
_VALLEY_START = 2.5  # deviations; nearer than that, ordinary rows have not begun to run out
_SCORE_OF_DOUBLING = 3.0  # beyond the threshold


class Strictness(NamedTuple):
    """How far apart rows must stand, which depends on how often a kind of check is misled."""

    gap: float  # in mean excesses; chance gives one such gap in e ** gap tails
    stray_share: float = 0.15  # of the rows may lie beyond a gap
    crowd_distance: float = 5.5  # the deviation of a crowd's median row
    crowd_share: float = 0.15  # a tenth of the table may be wrong; much more is a population
    valley_width: float = 1.35  # its far edge over its near one
    least_threshold: float = 3.0  # however abruptly the values end, as those of a flat column do at 1.4
    # Gaps are measured in log(deviation + log_offset), on which even a power law has a steady mean excess.
    log_offset: float = 4.0

    def on_logarithms(self) -> "Strictness":
        """Adapt it to a column on the logarithmic scale, whose tail needs less straightening."""
        return self._replace(log_offset=4 * self.log_offset)


def on_its_own(sample: Sample) -> Strictness:
    """The strictness for a value that is judged in its column, or by a law.

    More columns have more tails to show a gap by chance. A larger table can afford one false alarm better.
    """
    leeway = 0.35 * math.log10(max(sample.population / 1000, 1))
    columns = sample.memo("varying", lambda: max(sum(not each.is_constant for each in sample.features), 1))
    return Strictness(gap=4.7 + 0.7 * math.log(columns) - min(leeway, 1.0))


def in_context(sample: Sample) -> Strictness:
    """The strictness for a value judged by peers or a rough formula, which rows miss for many good reasons."""
    return Strictness(on_its_own(sample).gap + 1, stray_share=0.03, crowd_distance=10.0, least_threshold=5.0)


def onset_among(checks: int) -> float:
    """The score from which a hit counts in a ranking. Among many fitted checks, some always object a little.

    >>> onset_among(8), onset_among(16)
    (2.4, 3.2)
    """
    return min(ONSET + _ONSET_PER_DOUBLING * math.log2(max(checks / _FEW_CHECKS, 1)), _LATEST_ONSET)


def scores_of(ratios: Floats, onset: float = NOTABLE) -> Floats:
    """Score deviations, given as multiples of the threshold. Scores fade quickly within it, and grow slowly beyond.

    A long tail puts the threshold far out. Its last rows then score from an earlier *onset*.

    >>> scores_of(np.array([0.5, 1, 2])).tolist()
    [1.0, 4.0, 7.0]
    """
    return _scores(np.array(ratios, np.float64).ravel(), float(onset)).reshape(np.shape(ratios))


@kernel
def _scores(ratios: Floats, onset: float) -> Floats:
    for place in range(len(ratios)):
        ratios[place] = score_of(ratios[place], onset)
    return ratios


@subroutine
def score_of(ratio: float, onset: float) -> float:
    if ratio != ratio:
        return ratio
    doublings = math.log2(min(max(abs(ratio), 1e-30), 1e30))
    if doublings >= 0:
        return FLAG_SCORE + _SCORE_OF_DOUBLING * doublings
    from_onset = FLAG_SCORE - (FLAG_SCORE - ONSET) * (doublings / math.log2(onset)) ** 4
    return max(FLAG_SCORE * 4.0**doublings, from_onset if onset < NOTABLE else 0.0)


def scores_of_odds(odds: Floats) -> Floats:
    """Score evidence that is counted, not measured: `odds` rows follow a rule for each that breaks it.

    >>> scores_of_odds(np.array([10, 1000])).tolist()
    [7.0, 10.0]
    """
    return scores_of(1 + np.log10(np.maximum(odds, 2)))


@kernel
def threshold_of(deviations: Floats, counts: Ints, rows: int, strictness: Strictness) -> float:
    """Find one side's threshold. `deviations` descend, `counts` rows have each, and `rows` counts both sides.

    >>> deviations, counts = np.linspace(3, 0.1, 30), np.arange(1, 31) ** 2
    >>> 3 < threshold_of(np.append(9.0, deviations), np.append(1500, counts), 20_000, Strictness(gap=6.0)) < 9
    True
    """
    gap = strictness.gap * (1 + _ROWS_OF_DOUBT / max(rows, 1))
    beyond = np.zeros(len(counts) + 1, np.int64)  # the rows before each place
    for place in range(len(counts)):
        beyond[place + 1] = beyond[place] + counts[place]
    crowd, earlier = int(beyond[0]), -1
    while crowd > earlier:
        earlier = crowd
        crowd = _crowd_end(deviations, beyond, earlier, rows, strictness)
    most_strays = min(max(strictness.stray_share * rows, 2.0), rows / 3, _MOST_STRAYS)
    inner, earlier = crowd, -1
    while inner > earlier:
        earlier = inner
        inner = _strays_end(deviations, beyond, earlier, beyond[crowd] + most_strays, gap, strictness)

    log_offset = strictness.log_offset
    last_ordinary, mean_excess = (
        _stretched(deviations, inner, log_offset),
        _mean_excess(deviations, beyond, inner, log_offset),
    )
    # Among several wrong rows, the next one out is more likely to be wrong too.
    needed = max(gap - math.log(max(inner - crowd, 1)), _LEAST_GAP)
    if inner > crowd and _stretched(deviations, inner - 1, log_offset) > last_ordinary + gap / 2 * mean_excess:
        needed = min(needed, gap / 2)
    threshold = last_ordinary + needed * mean_excess
    if crowd:
        threshold = min(threshold, (last_ordinary + _stretched(deviations, crowd - 1, log_offset)) / 2)
    return max(math.exp(threshold / (log_offset + _TAIL_START)) - log_offset, strictness.least_threshold)


@subroutine
def _crowd_end(deviations: Floats, beyond: Ints, start: int, rows: int, strictness: Strictness) -> int:
    """The place after the crowd, from `start` on, that has the deepest valley; `start` if there is none."""
    end, deepest, valley_end, middle = start, _VALLEY_DEPTH, start, start
    for place in range(start + 1, len(deviations) + 1):
        near_edge, size = deviations[place - 1] / strictness.valley_width, beyond[place] - beyond[start]
        if beyond[place] > strictness.crowd_share * rows or near_edge < _VALLEY_START:
            break
        while valley_end < len(deviations) and deviations[valley_end] > near_edge:
            valley_end += 1
        while 2 * (beyond[middle + 1] - beyond[start]) <= size:
            middle += 1
        depth = (beyond[valley_end] - beyond[place]) / size
        if size >= _FEWEST_IN_CROWD and deviations[middle] >= strictness.crowd_distance and depth <= deepest:
            end, deepest = place, depth
    return end


@subroutine
def _strays_end(
    deviations: Floats, beyond: Ints, start: int, most_rows: float, gap: float, strictness: Strictness
) -> int:
    """The place after the fewest rows, from `start` on, that lie beyond a gap; `start` if none do."""
    middle, log_offset = start, strictness.log_offset
    for place in range(start + 1, len(deviations) + 1):
        size = beyond[place] - beyond[start]
        if beyond[place] > most_rows:
            break
        while 2 * (beyond[middle + 1] - beyond[start]) <= size:
            middle += 1
        last_ordinary = _stretched(deviations, place, log_offset)
        to_nearest = _stretched(deviations, place - 1, log_offset) - last_ordinary
        if to_nearest > _LEAST_EXCESS:
            mean_excess = _mean_excess(deviations, beyond, place, log_offset)
            to_median = _stretched(deviations, middle, log_offset) - last_ordinary
            # Chance seldom takes a few rows across one gap together, unless they are copies.
            weight = math.sqrt(min(size, 4)) if size <= _FEW and place - start > 1 else 1.0
            if weight * to_nearest > gap * mean_excess:
                return place
            # Scattered errors reach down to the ordinary rows, so it is the median one that shows the gap.
            is_far = size <= _FEW or deviations[middle] >= strictness.crowd_distance
            if is_far and to_nearest > mean_excess and to_median > gap * mean_excess:
                return place
    return start


@subroutine
def _mean_excess(deviations: Floats, beyond: Ints, start: int, log_offset: float) -> float:
    """The distance over which a tail that ends at `start` thins out by a factor of e."""
    stop, total, weights = start, 0.0, 0
    while stop < len(deviations) and weights < _TAIL_ROWS:
        weight = min(beyond[stop + 1] - beyond[stop], _MOST_COPIES)
        total += weight * _stretched(deviations, stop, log_offset)
        weights += weight
        stop += 1
    base, rows = _stretched(deviations, stop, log_offset), beyond[stop] - beyond[start]
    excess = total - weights * base
    if rows > _TAIL_ROWS:  # so many rows have run out within this stretch that the mean excess cannot be greater
        excess = min(excess, weights * (_stretched(deviations, start, log_offset) - base) / math.log(rows))
    return max((excess + _USUAL_WEIGHT * _USUAL_EXCESS) / (weights + _USUAL_WEIGHT), _LEAST_EXCESS)


@subroutine
def _stretched(deviations: Floats, place: int, log_offset: float) -> float:
    """The deviation at a place, on the logarithmic scale of gaps. Past the last place lies the centre."""
    return (log_offset + _TAIL_START) * math.log(log_offset + (deviations[place] if place < len(deviations) else 0.0))
