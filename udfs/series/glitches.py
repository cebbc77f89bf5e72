"""Lone wild readings, which are wrong however many there are.

Peaks that keep coming back are normally taken for a series' habit. Glitches differ from a habit in every way:
they come singly, at no set times, and far beyond a noise that has died out long before.
"""

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.series.bars import robust_spread
from oddduck.udfs.series.ragged import Ragged

_EDGES = (1.1, 2.5)  # times the bar of the noise; glitches lie beyond one of these
_VALLEY_START = 0.7  # of that edge
_FEWEST = 5  # fewer set no bar
_VALLEY = 0.25  # the readings from there to the edge, over those beyond
_ALONE = 0.7  # the share that has no other just before it
_UNEVEN = 1.5  # the upper quartile of the waits between them, over the lower
# They must be alike, as with a changed unit, or else the series must be precise: within about a tenth of its level.
_ALIKE, _PRECISE = 2.5, 0.1


def glitches(series: Ragged, off: Floats, over_noise: Floats) -> Bools:
    """`off` is the logarithm of each reading over its level, and NaN unless the series holds amounts."""
    return np.any([_beyond_valley(series, off, over_noise / edge) for edge in _EDGES], axis=0)


def _beyond_valley(series: Ragged, off: Floats, over_edge: Floats) -> Bools:
    is_far = over_edge > 1
    count = series.sum(is_far)
    if count.max() < _FEWEST:
        return np.zeros(len(off), bool)
    far, at = series.where(is_far), np.flatnonzero(is_far)
    waits = np.diff(at, prepend=at[0]).astype(float)
    waits[far.places == 0] = np.nan
    sizes, spread = np.abs(off[at]), robust_spread(series, off)
    scatter = far.quantile(sizes, 0.75) - far.quantile(sizes, 0.25)
    has_glitches = (
        (count >= _FEWEST)
        & (series.sum((over_edge > _VALLEY_START) & ~is_far) <= _VALLEY * count)
        & (far.quantile(waits, 1 - _ALONE) > 1)
        & (far.quantile(waits, 0.75) > _UNEVEN * far.quantile(waits, 0.25))
        & ~((scatter > _ALIKE * spread) & (spread > _PRECISE))
    )
    return is_far & series.each(has_glitches)
