"""Finds the readings that depart from their series.

>>> days = np.arange(70)
>>> orders = np.where(days % 7 < 5, 1000.0, 200.0) + days * 37 % 23
>>> orders[37] = 200
>>> verdicts = judge(Readings(Ragged.of_lengths(np.array([70])), 86_400.0 * days, orders))
>>> np.flatnonzero(verdicts.severity > 1).tolist()
[37]
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.series import runs
from oddduck.udfs.series.bars import Bars
from oddduck.udfs.series.cycles import as_bits
from oddduck.udfs.series.decomposition import Readings
from oddduck.udfs.series.fit import Fit
from oddduck.udfs.series.ragged import Ragged

FEWEST_READINGS = 12
# How many times its series' usual peak a deviation must be. The first is measured in the column's unit and finds
# most incidents. The others are relative, and find what is small beside a growing or wandering series.
OVER_PEAK_FROM_FAR = 1.8
OVER_PEAK_FROM_NEARER = 3.0
_OVER_PEAK_OF_DOZEN, _PART_OF_DOZEN = 2.3, 0.45
_OVER_PEAK_OF_STRETCH = 4.0
_OVER_PEAK_OF_SHIFT = 3.0
# So many times what is expected, and so far beyond the noise, is a changed unit: wrong however often it comes.
_GROSS_RATIO, _GROSS_OVER_NOISE = 30, 4
_SHARE = 0.5  # of what its neighbours show, that a reading must show itself to be flagged with them
_SHOULDER = 0.6  # of the bar: a reading this far out, next to one beyond it, is part of the same incident
BAND_SPREADS = 2.0  # the band that a reason quotes holds about 95% of readings
SEVERITY_OF_ZERO = 2.0
_SETTLED = 20  # readings from a shift, where every level has taken it


class Departure(IntEnum):
    SPIKE = 0
    DIP = 1
    SHIFT = 2
    ZERO = 3
    STUCK = 4


@dataclass(frozen=True)
class Verdicts:
    """One entry for each reading."""

    severity: Floats  # how far out it lies; above 1 it is flagged
    departure: Array
    expected: Floats  # for a shift, by the level before it; for a stuck value, the length of its run
    low: Floats
    high: Floats
    cycles: Array  # those that its series follows, as a bit for each of CYCLES

    @classmethod
    def of_nothing(cls, count: int) -> Self:
        expected, low, high = np.full((3, count), np.nan)
        return cls(np.zeros(count), np.zeros(count, np.int8), expected, low, high, np.zeros(count, np.uint8))

    def take(self, at: Ints) -> Self:
        return type(self)(*(values[at] for values in vars(self).values()))

    def placed(self, at: Ints, count: int) -> Self:
        """These verdicts at some of `count` places, and nothing at the others."""
        if len(at) == count:
            return self
        placed = self.of_nothing(count)
        for name, values in vars(self).items():
            getattr(placed, name)[at] = values
        return placed


@np.errstate(all="ignore")
def judge(readings: Readings) -> Verdicts:
    """Each series must have FEWEST_READINGS."""
    series, values = readings.series, readings.values
    fit = Fit(readings)
    repeats, stuck = runs.stuck(series, values)
    is_zero = values == 0
    if is_zero.any():
        is_zero &= runs.is_open(fit.season) & (fit.far_expected > series.each(runs.clear_of_zero(fit)))
    is_dead = is_zero | repeats.each(stuck > 1)
    bars = Bars(series, ~is_dead, fit.actual - fit.far, fit.least_noise)

    severity, centre, spread = _spikes_and_dips(fit, bars)
    departure = np.where(fit.actual > centre, np.int8(Departure.SPIKE), np.int8(Departure.DIP))
    at, strength, before = _shifts(fit, bars, (severity > 1) | is_dead)
    severity[at], departure[at], centre[at] = strength, Departure.SHIFT, before
    expected, low, high = (fit.relative.back(centre + side * BAND_SPREADS * spread) for side in (0, -1, 1))

    if stuck.any():
        # A run that is not long enough to tell by itself is stuck if the series should have moved on.
        stuck = np.where(stuck > 0, np.maximum(stuck, repeats.max(severity) * (repeats.mean(severity > 1) > 0.5)), 0)
        at = np.flatnonzero(repeats.each(stuck > 1) & ((repeats.places > 0) | (severity > 1)) & ~is_zero)
        run = repeats.owners[at]
        severity[at], departure[at], expected[at] = stuck[run], Departure.STUCK, repeats.lengths[run]
    severity[is_zero], departure[is_zero] = np.maximum(severity[is_zero], SEVERITY_OF_ZERO), Departure.ZERO
    return Verdicts(severity, departure, expected, low, high, series.each(as_bits(fit.parts.follows)))


def _spikes_and_dips(fit: Fit, bars: Bars) -> tuple[Floats, Floats, Floats]:
    """Each reading's severity; and the centre and spread, on the relative scale, of the level that shows it best."""
    series, values = fit.readings.series, fit.readings.values
    off = fit.actual - fit.far
    far_spread = bars.spread(off)
    beyond_noise = bars.over_noise(off, far_spread)
    is_gross = (values > _GROSS_RATIO * fit.far_expected) & (fit.far_expected > series.each(fit.cushions))
    excess = values - fit.far_expected
    over_peaks = bars.over_peaks(excess, OVER_PEAK_FROM_FAR, or_record=True)
    # A reading that is well out, amid a dozen that are together far out, belongs to a longer incident.
    dozen = series.running_mean(excess * bars.counted, 6)
    as_dozen = np.minimum(bars.over_peaks(dozen, _OVER_PEAK_OF_DOZEN), over_peaks / _PART_OF_DOZEN)
    over_peaks = np.maximum(over_peaks, as_dozen * (excess / dozen > _SHARE))
    over_peaks = np.maximum(over_peaks, is_gross * beyond_noise / _GROSS_OVER_NOISE)
    # Three readings in a row are stronger evidence than the greatest of them.
    threes = series.running_mean(off, 1)
    together = bars.over_noise(np.minimum(np.abs(threes), np.abs(off)), bars.spread(threes, 3)) * (
        off / threes > _SHARE
    )
    severity = np.minimum(over_peaks, np.maximum(beyond_noise, together))

    stretch = fit.near - fit.far
    of_stretch = bars.severity(stretch, bars.spread(stretch, 4), _OVER_PEAK_OF_STRETCH)
    severity = np.fmax(severity, of_stretch * (off / stretch > _SHARE))

    centre, spread = fit.far.copy(), series.each(far_spread)
    for level in (fit.middle, fit.near):
        from_level = fit.actual - level
        level_spread = bars.spread(from_level)
        nearer = bars.severity(from_level, level_spread, OVER_PEAK_FROM_NEARER)
        # Amid an incident, it is the nearer level that is out of place.
        nearer[(np.abs(off) < np.abs(from_level) / 2) & (bars.over_noise(level - fit.far, far_spread) > _SHOULDER)] = 0
        at = np.flatnonzero((nearer > np.maximum(severity, _SHOULDER)) & (severity <= 1))
        centre[at], spread[at] = level[at], level_spread[series.owners[at]]
        severity = np.fmax(severity, nearer)
    return _with_shoulders(series, severity, fit.actual > centre), centre, spread


def _with_shoulders(series: Ragged, severity: Floats, is_above: Bools) -> Floats:
    side = (severity > _SHOULDER) * (is_above - 0.5)
    incidents = Ragged.of_runs(series.changes(side) != 0)
    is_flagged = incidents.each(incidents.max(severity) > 1)
    return np.maximum(severity, is_flagged * np.nextafter(1, 2))


def _shifts(fit: Fit, bars: Bars, is_flagged: Bools) -> tuple[Ints, Floats, Floats]:
    """Where the level moves for good: the first reading of each, its severity, and what the old level expected."""
    series, times, levels = fit.readings.series, fit.readings.times, fit.levels
    # The middle level takes a step within a few readings.
    before, after = (fit.on_relative_scale(series.shifted(levels.middle, by)) for by in (-4, 3))
    step = np.where(np.isnan(after - before), 0, after - before)
    severity = bars.severity(step, bars.spread(fit.actual - fit.middle), _OVER_PEAK_OF_SHIFT)
    at = np.flatnonzero(severity > 1)
    if not len(at):
        return at, severity[at], before[at]
    shifts = Ragged.of_runs(np.diff(at, prepend=-2) > 1)
    jumps = (levels.middle[at] - levels.middle[at - 1]) * np.sign(step[at])
    is_new = ~shifts.max(is_flagged[at])
    strength = shifts.max(severity[at])
    at = at[np.lexsort([-jumps, shifts.owners])[shifts.firsts]]

    owners = series.owners[at]
    earlier = np.maximum(at - _SETTLED, series.firsts[owners])
    later = np.minimum(at + _SETTLED, series.lasts[owners])
    lasts = (levels.far[later] - levels.far[earlier]) / (levels.middle[later] - levels.middle[earlier]) > 0.5
    is_across_gap = times[at + 3] - times[at - 4] > _SETTLED * fit.parts.steps[owners]
    kept = is_new & lasts & ~is_across_gap
    return at[kept], strength[kept], before[at[kept]]
