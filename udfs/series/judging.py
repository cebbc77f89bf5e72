"""Finds the readings that depart from their series.

>>> from oddduck.udfs.series.ragged import Ragged
>>> days = np.arange(70)
>>> orders = np.where(days % 7 < 5, 1000.0, 200.0) + days * 37 % 23
>>> orders[37] = 200
>>> verdicts = judge(Readings(Ragged.of_lengths(np.array([70])), 86_400.0 * days, orders))
>>> np.flatnonzero(verdicts.severity > 1).tolist()
[37]
"""

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.series import runs
from oddduck.udfs.series.clocks import clock_slips
from oddduck.udfs.series.cycles import as_bits
from oddduck.udfs.series.decomposition import Readings
from oddduck.udfs.series.fit import Fit
from oddduck.udfs.series.shifts import changed_unit, find_shifts
from oddduck.udfs.series.spikes import find_spikes
from oddduck.udfs.series.thresholds import Thresholds
from oddduck.udfs.series.verdicts import BAND_SPREADS, SEVERITY_OF_ZERO, Departure, Verdicts

FEWEST_READINGS = 12
_SEVERITY_OF_UNIT = 4.0  # at least


@np.errstate(all="ignore")
def judge(readings: Readings) -> Verdicts:
    """Judge every reading of some series, each of which must have FEWEST_READINGS."""
    fit = Fit(readings)
    at, hours = clock_slips(readings, fit.parts.follows[0])
    if not len(at):
        return _departures(fit)
    # Those days bend the cycle of the days around them, so the others are fitted again.
    is_kept = ~np.isin(np.arange(len(readings.values)), at)
    kept = Readings(readings.series.where(is_kept), readings.times[is_kept], readings.values[is_kept])
    verdicts = _departures(Fit(kept)).placed(np.flatnonzero(is_kept), len(is_kept))
    verdicts.severity[at], verdicts.departure[at], verdicts.expected[at] = _SEVERITY_OF_UNIT, Departure.CLOCK, hours
    return verdicts


def _departures(fit: Fit) -> Verdicts:
    series, values = fit.readings.series, fit.readings.values
    repeats, stuck = runs.stuck(series, values)
    is_zero = values == 0
    if is_zero.any():
        is_zero &= runs.is_open(fit.season) & (fit.far_expected > series.each(runs.clear_of_zero(fit)))
    is_dead = is_zero | repeats.each(stuck > 1)
    thresholds = Thresholds(series, ~is_dead, fit.actual - fit.far, fit.least_noise)

    severity, centre, spread = find_spikes(fit, thresholds)
    at, usual = changed_unit(fit)
    severity[at], centre[at] = np.maximum(severity[at], _SEVERITY_OF_UNIT), usual
    departure = np.where(fit.actual > centre, np.int8(Departure.SPIKE), np.int8(Departure.DIP))
    at, strength, before = find_shifts(fit, thresholds, (severity > 1) | is_dead)
    severity[at], departure[at], centre[at] = strength, Departure.SHIFT, before
    expected, low, high = _band(fit, centre, spread, (severity > 1) | is_dead)

    if stuck.any():
        # A run that is not long enough to tell by itself is stuck if the series should have moved on.
        stuck = np.where(stuck > 0, np.maximum(stuck, repeats.max(severity) * (repeats.mean(severity > 1) > 0.5)), 0)
        at = np.flatnonzero(repeats.each(stuck > 1) & ((repeats.places > 0) | (severity > 1)) & ~is_zero)
        run = repeats.owners[at]
        severity[at], departure[at], expected[at] = stuck[run], Departure.STUCK, repeats.lengths[run]
    severity[is_zero], departure[is_zero] = np.maximum(severity[is_zero], SEVERITY_OF_ZERO), Departure.ZERO
    return Verdicts(severity, departure, expected, low, high, series.each(as_bits(fit.parts.follows)))


def _band(fit: Fit, centre: Floats, spread: Floats, is_flagged: Bools) -> tuple[Floats, Floats, Floats]:
    """What is expected, with the least and the most, which keep within the values that the series has."""
    series = fit.readings.series
    expected, low, high = (fit.relative.back(centre + side * BAND_SPREADS * spread) for side in (0, -1, 1))
    ordinary = np.where(is_flagged, np.nan, fit.readings.values)
    low = np.fmax(low, series.each(series.min(ordinary)))
    high = np.fmin(high, series.each(series.max(ordinary)))
    return expected, np.minimum(low, expected), np.maximum(high, expected)
