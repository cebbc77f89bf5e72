"""A level that moves for good, or by a power of ten."""

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.series.fit import Fit
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.thresholds import Thresholds

_OVER_PEAK_OF_SHIFT = 3.0  # times the usual peak of the level's steps
_OFF_POWER = 0.1  # digits, or about a quarter, by which a stretch may miss a power of ten
_SHORTEST_IN_OTHER_UNIT = 30  # readings; the far level passes over fewer
_MOST_IN_OTHER_UNIT = 0.2  # of a series
_SETTLED = 20  # readings from a shift, where every level has taken it


def find_shifts(fit: Fit, thresholds: Thresholds, is_flagged: Bools) -> tuple[Ints, Floats, Floats]:
    """Where the level moves for good: the first reading of each, its severity, and what the old level expected."""
    series, times, levels = fit.readings.series, fit.readings.times, fit.levels
    # The middle level takes a step within a few readings.
    before, after = (fit.on_relative_scale(series.shifted(levels.middle, by)) for by in (-4, 3))
    step = np.where(np.isnan(after - before), 0, after - before)
    severity = thresholds.severity(step, thresholds.spread(fit.actual - fit.middle), _OVER_PEAK_OF_SHIFT)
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


def changed_unit(fit: Fit) -> tuple[Ints, Floats]:
    """The readings of a long stretch in another unit, which ends; and what the level around it expects of them.

    The far level follows such a stretch, so it would otherwise pass for two shifts.
    """
    series, middle = fit.readings.series, fit.levels.middle
    usual = series.each(series.quantile(middle, 0.5))
    digits = np.where(np.isnan(fit.relative.offsets), 0, (fit.parts.rest - usual) / np.log(10))
    is_apart = np.abs(middle - usual) > np.log(10) / 2
    if not is_apart.any():
        return np.empty(0, np.int64), np.empty(0)
    stretches = Ragged.of_runs(series.changes(is_apart * 1.0) != 0)
    first, last = stretches.firsts, stretches.lasts
    owners = series.owners[first]
    is_inside = (first > series.firsts[owners]) & (last < series.lasts[owners])
    low, median, high = (stretches.quantile(digits, share) for share in (0.25, 0.5, 0.75))
    is_power_of_ten = (np.abs(median - np.round(median)) < _OFF_POWER) & (np.round(median) != 0) & (high - low < 0.5)
    near = fit.levels.near
    start, stop = (
        near.take(end + by, mode="clip") - near.take(end - by, mode="clip") for end, by in ((first, 4), (last, -4))
    )
    is_abrupt = np.maximum(np.abs(start / np.log(10) - median), np.abs(stop / np.log(10) - median)) < 3 * _OFF_POWER
    is_long = stretches.lengths >= _SHORTEST_IN_OTHER_UNIT
    is_rare = series.mean(is_apart)[owners] <= _MOST_IN_OTHER_UNIT
    is_changed = is_apart[first] & is_inside & is_long & is_abrupt & is_power_of_ten & is_rare
    at = np.flatnonzero(stretches.each(is_changed) & (np.abs(digits) > 0.5) & (fit.readings.values != 0))
    return at, fit.on_relative_scale(usual)[at]
