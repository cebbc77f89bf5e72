"""Wild readings that are wrong though there are many.

Peaks that keep coming back are normally taken for a series' habit. Glitches and mishaps differ from one: they come
at no set times, and far beyond the noise. Glitches come singly, and in any number; mishaps may last, but are few.
"""

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.thresholds import block_peaks, robust_spread, runner_up

_EDGES = (1.1, 2.5)  # times the threshold of the noise; glitches lie beyond one of these
_VALLEY_START = 0.7  # of that edge
_FEWEST = 5  # fewer cannot raise their series' threshold
_VALLEY = 0.25  # the readings from there to the edge, over those beyond
_ALONE = 0.7  # the share that has no other just before it
# At random times, the upper quartile of the waits between them is about five times the lower.
_UNEVEN = (2, 12)
_MOST_ON_TIME = 0.4  # the share of waits that equal the one before, or the one before that
# They must be alike, as with a changed unit, or else the series must be precise: within about a tenth of its level.
_ALIKE, _PRECISE = 2.5, 0.1
# A mishap is ten spreads out, twice the median block's peak, and a fair part of the second greatest.
_MISHAP_OVER_NOISE, _MISHAP_OVER_MEDIAN, _MISHAP_OF_GREATEST = 2.2, 2.0, 0.25
_MOST_MISHAPS = 30  # more are how the series behaves
_QUIET = 6  # readings between two


def glitches(series: Ragged, off: Floats, over_noise: Floats) -> Bools:
    """Mark the glitches. `off` is the logarithm of each reading over its level; NaN unless the series holds amounts."""
    return np.any([_beyond_valley(series, off, over_noise / edge) for edge in _EDGES], axis=0)


def _beyond_valley(series: Ragged, off: Floats, over_edge: Floats) -> Bools:
    is_far = over_edge > 1
    count = series.sum(is_far)
    if count.max() < _FEWEST:
        return np.zeros(len(off), bool)
    far, at = series.where(is_far), np.flatnonzero(is_far)
    waits = _waits(far, is_far)
    sizes, spread = np.abs(off[at]), robust_spread(series, off)
    scatter = far.quantile(sizes, 0.75) - far.quantile(sizes, 0.25)
    unevenness = _unevenness(far, waits)
    is_on_time = (waits == far.shifted(waits, -1)) | (waits == far.shifted(waits, -2))
    on_time = np.bincount(far.owners, is_on_time, len(far))
    has_glitches = (
        (count >= _FEWEST)
        & (series.sum((over_edge > _VALLEY_START) & ~is_far) <= _VALLEY * count)
        & (far.quantile(waits, 1 - _ALONE) > 1)
        & (_UNEVEN[0] <= unevenness)
        & (unevenness <= _UNEVEN[1])
        & (on_time <= _MOST_ON_TIME * count)
        & ~((scatter > _ALIKE * spread) & (spread > _PRECISE))
    )
    return is_far & series.each(has_glitches)


def mishaps(series: Ragged, over_noise: Floats, sizes: Floats) -> Bools:
    """Mark the greater incidents of a series that has so many, at no set times, that they set its threshold.

    `sizes` are the deviations in the column's unit.
    """
    found = over_noise > _MISHAP_OVER_NOISE
    if series.sum(found).max() < _FEWEST:
        return np.zeros(len(sizes), bool)
    by_series, peaks = block_peaks(series, sizes)
    found &= sizes > series.each(_MISHAP_OVER_MEDIAN * by_series.quantile(peaks, 0.5))
    at = np.flatnonzero(found)
    begins = np.zeros(len(sizes), bool)
    begins[at[(np.diff(at, prepend=0) > _QUIET) | (np.diff(series.owners[at], prepend=-1) > 0)]] = True
    incidents = series.where(begins)
    is_many = (incidents.lengths >= _FEWEST) & (incidents.lengths <= _MOST_MISHAPS)
    has_mishaps = is_many & (_unevenness(incidents, _waits(incidents, begins)) >= _UNEVEN[0])
    return found & series.each(has_mishaps) & (sizes >= series.each(_MISHAP_OF_GREATEST * runner_up(by_series, peaks)))


def _waits(events: Ragged, is_event: Bools) -> Floats:
    """The number of readings from each event back to the one before it; NaN for a series' first."""
    waits = np.diff(np.flatnonzero(is_event), prepend=0).astype(float)
    waits[events.places == 0] = np.nan
    return waits


def _unevenness(events: Ragged, waits: Floats) -> Floats:
    return events.quantile(waits, 0.75) / events.quantile(waits, 0.25)
