"""The calendar's cycles, and what each adds to a series."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.series.ragged import Ragged

DAY = 86_400.0
WEEK = 7 * DAY
MONTH = 31 * DAY
YEAR = 365.25 * DAY
_NEARBY_TURNS = 7  # on either side: enough to add little noise, few enough to follow the seasons and the clocks
_LEAST_GAIN = 0.03  # of the mean error; a cycle that is not there loses about as much


def _dates(days: Ints) -> tuple[Ints, Ints, Bools]:
    """Each day's month and day of the month, from 0, and whether it ends the month."""
    first, last = days.min(), days.max()
    if last - first + 1 < len(days):  # NumPy's calendar is slow, so look repeated days up
        month, day, is_last = _dates(np.arange(first, last + 1))
        return month[days - first], day[days - first], is_last[days - first]
    dates = days.astype("M8[D]")
    months = dates.astype("M8[M]")
    return months.astype(np.int64) % 12, (dates - months).astype(np.int64), (dates + 1).astype("M8[M]") != months


def _day_of_month(days: Ints) -> Ints:
    _, day, is_last = _dates(days)
    return np.where(is_last, 30, day)


def _working_day(days: Ints) -> Ints:
    """1 for the first working day of a month, 2 for its last, and else 0."""
    first, last = days.min(), days.max()
    if last - first + 1 < len(days):
        return _working_day(np.arange(first, last + 1))[days - first]
    dates = days.astype("M8[D]")
    months = dates.astype("M8[M]")
    opening = np.busday_offset(months.astype("M8[D]"), 0, "forward")
    closing = np.busday_offset((months + 1).astype("M8[D]") - 1, 0, "backward")
    return (dates == opening) + 2 * (dates == closing)


def _day_of_year(days: Ints) -> Ints:
    month, day, _ = _dates(days)
    return 31 * month + day


@dataclass(frozen=True)
class Cycle:
    name: str
    seconds: float
    days: int  # how many kinds of day it tells apart
    day: Callable[[Ints], Ints]  # the kind of each day since 1970
    longest_step: float
    least_turns: float
    has_plain_days: bool = False  # the first kind is that of all other days, to which the cycle adds nothing

    def slot_count(self, steps: Floats) -> Ints:
        return np.ceil(self.days * DAY / _slot_seconds(steps)).astype(np.int64)

    def slots(self, times: Floats, steps: Floats) -> Ints:
        """The slot of the cycle in which each time falls, counted in steps."""
        # A reading that comes a moment early belongs with those on time.
        times = times + np.minimum(steps, 3600) / 4
        days = np.floor(times / DAY)
        seconds = (self.day(days.astype(np.int64)) - days) * DAY + times
        return (seconds / _slot_seconds(steps)).astype(np.int64)


def _slot_seconds(steps: Floats) -> Floats:
    return np.where(steps > 27 * DAY, MONTH, steps)


BY_DATE = Cycle("month", MONTH, 31, _day_of_month, DAY, 3)
BY_WORKING_DAY = Cycle("month", MONTH, 3, _working_day, DAY, 3, has_plain_days=True)
CYCLES = (
    Cycle("day", DAY, 1, np.zeros_like, DAY / 2, 4),
    Cycle("week", WEEK, 7, lambda days: (days + 3) % 7, DAY, 3.5),
    BY_DATE,
    BY_WORKING_DAY,
    Cycle("year", YEAR, 12 * 31, _day_of_year, 3 * MONTH, 2.5),
)


def as_bits(follows: Bools) -> Array:
    """Pack whether each series follows each cycle into a byte for each series, with a bit for each cycle."""
    return np.packbits(follows, axis=0, bitorder="little")[0]


def cycle_effect(cycle: Cycle, series: Ragged, times: Floats, steps: Floats, values: Floats) -> tuple[Bools, Floats]:
    """Which series follow the cycle, and what it adds to each value: the median of the same slot in nearby turns."""
    follows, effect = np.zeros(len(series), bool), np.zeros(len(values))
    turns = (times[series.lasts] - times[series.firsts] + steps) / cycle.seconds
    is_dense = series.lengths >= 1.5 * cycle.seconds / steps
    tried = (steps <= cycle.longest_step) & (turns >= cycle.least_turns) & is_dense
    if not tried.any():
        return follows, effect
    series, at = series.only(tried)
    times, steps, values = times[at], steps[tried], values[at]

    # The level follows a year's slow seasons unaided, so that cycle is left the days that stand out.
    turn = np.minimum(cycle.seconds, np.maximum(MONTH, 12 * steps))
    swings = values - series.running_median(values, np.round(turn / steps).astype(np.int64))
    slots = Ragged.of_lengths(cycle.slot_count(steps))
    own_slots = cycle.slots(times, series.each(steps))
    by_slot, order = Ragged.by_slot(series.each(slots.firsts) + own_slots, slots.starts[-1])
    is_marked = (own_slots * series.each(steps) >= DAY * cycle.has_plain_days)[order]
    swings = swings[order]  # each series keeps its span

    foretold = by_slot.running_median(swings, _NEARBY_TURNS, leave_out=True)
    foretold[np.isnan(foretold) | ~is_marked] = 0
    follows[tried] = series.sum(np.abs(swings - foretold)) < (1 - _LEAST_GAIN) * series.sum(np.abs(swings))
    if follows.any():
        is_known = by_slot.each(by_slot.lengths >= 3) & series.each(follows[tried]) & is_marked
        effect[at[order]] = by_slot.running_median(swings, _NEARBY_TURNS) * is_known
    return follows, effect
