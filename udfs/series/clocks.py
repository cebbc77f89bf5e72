"""A clock that is some hours out for a while, which shows as days whose cycle comes early or late."""

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.series.cycles import DAY
from oddduck.udfs.series.decomposition import Readings
from oddduck.udfs.series.ragged import Ragged

_FEWEST_DAYS = 3  # in a row; a weekend has habits of its own
_LEAST_HOURS = 2.5  # summer time is one
_STEADY = 0.5  # hours within which half of the days keep the usual time, if the cycle can tell it at all


def clock_slips(readings: Readings, follows_day: Bools) -> tuple[Ints, Floats]:
    """Find the readings of such days, and how many hours late each is, by the phase of a day's first harmonic."""
    series, at = readings.series.only(follows_day)
    if not len(at):
        return at, np.empty(0)
    times, values = readings.times[at], readings.values[at]
    days = Ragged.of_runs(series.changes(times // DAY) != 0)
    by_series = series.where(days.places == 0)
    swings, angles = values - days.each(days.mean(values)), 2 * np.pi / DAY * times
    phases = np.arctan2(days.sum(swings * np.sin(angles)), days.sum(swings * np.cos(angles)))
    usual = np.arctan2(*(by_series.quantile(each(phases), 0.5) for each in (np.sin, np.cos)))
    hours = ((phases - by_series.each(usual)) * 12 / np.pi + 12) % 24 - 12
    is_steady = by_series.each(by_series.quantile(np.abs(hours), 0.5) <= _STEADY)
    is_whole = days.lengths >= by_series.each(by_series.quantile(days.lengths.astype(float), 0.5))
    is_off = is_steady & is_whole & (np.abs(hours) >= _LEAST_HOURS)
    moves = np.abs((by_series.changes(hours) + 12) % 24 - 12)
    stretches = Ragged.of_runs((by_series.changes(is_off * 1.0) != 0) | (moves > 2 * _STEADY))
    is_slipped = days.each(is_off & stretches.each(stretches.lengths >= _FEWEST_DAYS))
    return at[is_slipped], days.each(stretches.each(stretches.quantile(hours, 0.5)))[is_slipped]
