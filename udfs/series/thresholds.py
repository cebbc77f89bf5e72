"""How far a series strays in the ordinary course of things, and so how far is too far."""

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.series.kernels import WIDEST_REACH
from oddduck.udfs.series.ragged import Ragged

_BLOCKS = 64
_SHORTEST_BLOCK = 5
_ORDINARY_BLOCKS = 0.85  # the rest may hold incidents
_OVER_RECORD = 1.3  # times the peak of the second-highest block
_SPELL = 8  # readings in a block that tells a restless spell from a calm one
_OVER_SPELL = 3.0
SPREADS = 4.5  # normal noise goes further once in 150,000 readings
# A series whose range is this many times its steps wanders, as weather does, and a far excursion is its habit.
_WANDERING, _MOST_LEEWAY = 2.5, 1.5
_LOOKS = 8  # a spread seen in this many independent readings is taken to be twice as large


class Thresholds:
    """Measures deviations against two thresholds: the noise of their series, and the peaks that it keeps reaching."""

    def __init__(self, series: Ragged, counted: Bools, deviations: Floats, least_noise: Floats) -> None:
        self._series, self.counted = series, counted
        self._noise = np.fmax(robust_spread(series, series.changes(deviations)) / 2**0.5, least_noise)
        self.has_noise = self._noise > least_noise  # and is not still, but for a step now and then

    def plain_spread(self, deviations: Floats) -> Floats:
        """The spread of each series' deviations, as a reason should quote it."""
        return np.fmax(robust_spread(self._series, deviations), self._noise)

    def spread(self, deviations: Floats, readings: int = 1) -> Floats:
        """Estimate each series' spread of deviations that each stand for some `readings`, erring on the high side."""
        noise = self._noise / readings**0.5
        spread = np.fmax(robust_spread(self._series, deviations), noise)
        # A series that wanders shows its range only a few times.
        looks = self._series.lengths * (noise / spread) ** 2
        return spread * (1 + _LOOKS / looks) * np.clip(spread / noise / _WANDERING, 1, _MOST_LEEWAY)

    def over_noise(self, deviations: Floats, spread: Floats) -> Floats:
        return np.abs(deviations) / self._series.each(SPREADS * spread)

    def over_peaks(self, deviations: Floats, times: float, or_record: bool = False) -> Floats:
        """Measure deviations against `times` the usual peak or, with `or_record`, against all other peaks."""
        series, sizes = self._series, np.abs(deviations)
        counted = sizes * self.counted
        by_series, peaks = block_peaks(series, counted)
        threshold = times * by_series.quantile(peaks, _ORDINARY_BLOCKS)
        if or_record:
            threshold = np.fmin(threshold, _OVER_RECORD * runner_up(by_series, peaks))
        threshold = np.maximum(series.each(threshold), _OVER_SPELL * _nearby_peak(series, counted))
        return sizes / (threshold + 1e-300)

    def severity(self, deviations: Floats, spread: Floats, times_peak: float) -> Floats:
        return np.minimum(self.over_peaks(deviations, times_peak), self.over_noise(deviations, spread))


def usual_peak(series: Ragged, deviations: Floats) -> Floats:
    """The greatest deviation that each series' ordinary blocks reach."""
    by_series, peaks = block_peaks(series, deviations)
    return by_series.quantile(peaks, _ORDINARY_BLOCKS)


def block_peaks(series: Ragged, deviations: Floats) -> tuple[Ragged, Floats]:
    """Find the block maxima of each series. A long incident counts once, and recurring peaks set the threshold."""
    blocks, by_series = series.blocks(np.clip(series.lengths // _SHORTEST_BLOCK, 1, _BLOCKS))
    return by_series, blocks.max(deviations)


def runner_up(by_series: Ragged, peaks: Floats) -> Floats:
    """The second-highest peak; in a series too short for half the blocks, the highest."""
    return by_series.quantile(peaks, (_BLOCKS - 2) / (_BLOCKS - 1))


def _nearby_peak(series: Ragged, sizes: Floats) -> Floats:
    """The size that is reached every few readings around each reading, since lasting unrest is normal."""
    blocks, by_series = series.blocks(np.maximum(series.lengths // _SPELL, 1))
    return blocks.each(by_series.running_median(blocks.max(sizes), WIDEST_REACH))


def robust_spread(series: Ragged, deviations: Floats) -> Floats:
    """A standard deviation that a fifth of wild values hardly moves."""
    return series.quantile(np.abs(deviations), 0.75) / 1.15


def resolution(series: Ragged, values: Floats) -> Floats:
    """The least change that means anything: the smallest one seen, unless changes are so rare that it is no guide."""
    changes = np.abs(series.changes(values))
    smallest = series.min(np.where(changes > 0, changes, np.inf))
    is_whole = series.min(values == np.round(values))
    typical = np.abs(series.quantile(values, 0.5))
    unit = np.where(is_whole, 1, np.where(typical > 0, typical / 100, 0.01))
    return np.where(series.mean(changes > 0) > 0.2, smallest, np.minimum(smallest, unit))
