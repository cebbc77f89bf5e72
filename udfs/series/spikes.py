"""Spikes and dips, of one reading or of a stretch. Each way of looking gives a severity, and the greatest counts."""

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.series.fit import Fit
from oddduck.udfs.series.glitches import glitches, mishaps
from oddduck.udfs.series.levels import NEAR_REACH
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.thresholds import Thresholds

# How many times its series' usual peak a deviation must be. The first two are measured in the column's unit, and find
# most incidents. The others are relative, and find what is small beside a growing or wandering series.
OVER_PEAK_FROM_FAR = 1.8
_OVER_PEAK_OF_DOZEN = 2.3
OVER_PEAK_FROM_NEARER = 3.0
_OVER_PEAK_OF_STRETCH = 4.0
# To be flagged with its neighbours, a reading must itself show this much of what they show, and of its own threshold.
_SHARE, _SHARE_OF_THRESHOLD = 0.5, 0.45
_NEARLY_AS_FAR = 0.8  # a reason quotes the nearest level from which a reading is this far, for its narrow band
_SHOULDER = 0.6  # of the threshold: a reading this far out, next to one beyond it, is part of the same incident
_SHOULDER_OF_PEAK = 0.25  # beside a far greater spike, it is mere noise
_LONGEST_WAIT = 20  # steps; after that a series is as good as unrelated to what came before


def find_spikes(fit: Fit, thresholds: Thresholds) -> tuple[Floats, Floats, Floats]:
    """Each reading's severity; and the centre and spread, on the relative scale, of the level that shows it best."""
    series = fit.readings.series
    off = fit.actual - fit.far
    far_spread = thresholds.spread(off)
    severity = np.minimum(_over_peaks(fit, thresholds), _over_noise(series, thresholds, off, far_spread))

    stretch = fit.near - fit.far
    # At an end the near level has four readings, and two spikes would move it.
    stretch[series.firsts], stretch[series.lasts] = stretch[series.firsts + 1], stretch[series.lasts - 1]
    of_stretch = thresholds.severity(stretch, thresholds.spread(stretch, 4), _OVER_PEAK_OF_STRETCH)
    severity = np.fmax(severity, of_stretch * (off / stretch > _SHARE))

    centre, spread = fit.far.copy(), series.each(thresholds.plain_spread(off))
    leeway = _leeway_of_gaps(fit)
    for level in (fit.middle, fit.near):
        from_level = fit.actual - level
        level_spread = thresholds.spread(from_level)
        nearer = thresholds.severity(from_level, level_spread, OVER_PEAK_FROM_NEARER) / leeway
        if level is fit.middle:
            nearer = np.maximum(nearer, _as_glitch(fit, thresholds, thresholds.over_noise(from_level, level_spread)))
        # Amid an incident, it is the nearer level that is out of place.
        is_level_out = thresholds.over_noise(level - fit.far, far_spread) > _SHOULDER
        nearer[is_level_out & (np.abs(off) < np.abs(from_level) / 2)] = 0

        is_as_clear = (nearer > 1) & (from_level / off > _NEARLY_AS_FAR)
        at = np.flatnonzero(np.where(severity > 1, is_as_clear, nearer > np.maximum(severity, _SHOULDER)))
        centre[at], spread[at] = level[at], thresholds.plain_spread(from_level)[series.owners[at]]
        severity = np.fmax(severity, nearer)
    return _with_shoulders(series, severity, fit.actual > centre), centre, spread


def _over_peaks(fit: Fit, thresholds: Thresholds) -> Floats:
    """Measure each reading against its series' usual peak: alone, or as one of a dozen that are together far out."""
    excess = fit.readings.values - fit.far_expected
    alone = thresholds.over_peaks(excess, OVER_PEAK_FROM_FAR, or_record=True)
    dozen = fit.readings.series.running_mean(excess * thresholds.counted, 6)
    together = np.minimum(thresholds.over_peaks(dozen, _OVER_PEAK_OF_DOZEN), alone / _SHARE_OF_THRESHOLD)
    return np.maximum(alone, together * (excess / dozen > _SHARE))


def _over_noise(series: Ragged, thresholds: Thresholds, off: Floats, spread: Floats) -> Floats:
    """Measure each reading against the noise: alone, or as one of three in a row, which are stronger evidence."""
    three = series.running_mean(off, 1)
    together = thresholds.over_noise(np.minimum(np.abs(three), np.abs(off)), thresholds.spread(three, 3))
    return np.maximum(thresholds.over_noise(off, spread), together * (off / three > _SHARE))


def _leeway_of_gaps(fit: Fit) -> Floats:
    """The factor by which missing readings widen a threshold, since the series has had longer to move."""
    series = fit.readings.series
    waits = np.fmax(series.changes(fit.readings.times) / series.each(fit.parts.steps), 1)
    return np.sqrt(1 + series.running_mean(np.minimum(waits - 1, _LONGEST_WAIT), NEAR_REACH))


def _as_glitch(fit: Fit, thresholds: Thresholds, over_noise: Floats) -> Floats:
    series = fit.readings.series
    logs = np.where(np.isnan(fit.relative.offsets), np.nan, fit.parts.rest - fit.levels.middle)
    over_noise = over_noise * series.each(thresholds.has_noise)
    sizes = np.abs(fit.readings.values - fit.far_expected) * thresholds.counted
    return over_noise * (glitches(series, logs, over_noise) | mishaps(series, over_noise, sizes))


def _with_shoulders(series: Ragged, severity: Floats, is_above: Bools) -> Floats:
    side = (severity > _SHOULDER) * (is_above - 0.5)
    incidents = Ragged.of_runs(series.changes(side) != 0)
    peak = incidents.each(incidents.max(severity))
    is_flagged = (peak > 1) & (severity > _SHOULDER_OF_PEAK * peak)
    return np.maximum(severity, is_flagged * np.nextafter(1, 2))
