"""A level that moves for good."""

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.series.bars import Bars
from oddduck.udfs.series.fit import Fit
from oddduck.udfs.series.ragged import Ragged

_OVER_PEAK_OF_SHIFT = 3.0  # times the usual peak of the level's steps
_SETTLED = 20  # readings from a shift, where every level has taken it


def find_shifts(fit: Fit, bars: Bars, is_flagged: Bools) -> tuple[Ints, Floats, Floats]:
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
