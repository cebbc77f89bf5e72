"""Readings that repeat: a stuck value, and a drop to zero."""

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.series.cycles import DAY
from oddduck.udfs.series.fit import Fit
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.thresholds import usual_peak

_SHORTEST_STUCK = 6  # readings; shorter runs show how often a series repeats by chance
_STUCK_OVER_USUAL = 2.5  # times the long runs that the series keeps having, which are its habit
_MOST_OUTAGES = 5  # more often than this, and than once a month, zero is a value like another
_CLEAR_OF_ZERO = 12  # least changes; a count that is expected to be lower is 0 by chance now and then
_NEAR_ZERO = 0.2  # of what is expected; a series that often sinks this low reaches 0 by degrees


def stuck(series: Ragged, values: Floats) -> tuple[Ragged, Floats]:
    """The runs of one value, and each one's length over the longest that is to be expected."""
    repeats = series.changes(values) == 0
    runs = Ragged.of_runs(~repeats)
    if runs.lengths.max() < _SHORTEST_STUCK:
        return runs, np.zeros(len(runs))
    by_series = series.where(~repeats)
    lengths = runs.lengths.astype(float)
    is_short = lengths < _SHORTEST_STUCK
    chance = (by_series.sum(np.minimum(lengths, _SHORTEST_STUCK) - 1) + 1) / (by_series.sum(lengths * is_short) + 2)
    by_chance = 1 + np.log(1000 * series.lengths) / -np.log(np.minimum(chance, 0.999))
    longest = np.maximum(np.maximum(by_chance, _SHORTEST_STUCK), _STUCK_OVER_USUAL * usual_peak(by_series, lengths))

    # A series may rest at a limit that it keeps coming back to, such as no rain, or may not have started yet.
    held = values[runs.firsts]
    rests = by_series.places == 0
    for limit in (by_series.min(held), by_series.max(held)):
        at_limit = held == by_series.each(limit)
        rests |= at_limit & by_series.each(by_series.sum(at_limit) > 3)
    return runs, np.where(rests | is_short, 0, lengths / by_series.each(longest))


def is_open(season: Floats) -> Bools:
    """Whether the cycles leave a fifth of the level or more. At other times, as on a closed day, zero is no drop."""
    return season > np.log(0.2)


def clear_of_zero(fit: Fit) -> Floats:
    """The expected value above which a zero is an outage, for each series; infinite if zeros are usual in it."""
    series, values, expected = fit.readings.series, fit.readings.values, fit.far_expected
    clear, counts = _CLEAR_OF_ZERO * fit.resolution, is_open(fit.season)
    outages = series.sum(series.changes((counts & (values == 0)) * 1.0) > 0)
    days = series.lengths * fit.parts.steps / DAY
    is_rare = outages <= np.minimum(2 + series.lengths / 40, np.maximum(_MOST_OUTAGES, days / 30))
    is_near_zero = counts & (expected > series.each(clear)) & (values != 0) & (values < _NEAR_ZERO * expected)
    return np.where(is_rare & (series.sum(is_near_zero) <= 2 + series.lengths / 2000), clear, np.inf)
