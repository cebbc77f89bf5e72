"""What is expected of each reading."""

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.series.decomposition import Readings, Transform, decompose
from oddduck.udfs.series.levels import find_levels
from oddduck.udfs.series.thresholds import resolution

_CUSHION = 0.5  # of a typical value, added before comparing by ratio, so that 1 against 3 is no great matter


class Fit:
    """The fit of some series. `actual` and the `near`, `middle` and `far` expectations are on the `relative` scale."""

    def __init__(self, readings: Readings) -> None:
        series, values = readings.series, readings.values
        self.readings = readings
        self.parts = decompose(readings)
        self.levels = find_levels(series, self.parts.steps, self.parts.rest)
        self.season: Floats = np.sum(self.parts.effects, axis=0)
        self._pattern = self.parts.trend + self.season

        sizes = np.abs(values)
        typical = np.maximum(series.quantile(sizes, 0.5), series.quantile(sizes, 0.9) / 4)
        is_amount = ~np.isnan(self.parts.offsets)
        self.cushions = np.where(is_amount, _CUSHION * typical, np.nan)
        self.relative = Transform(series.each(self.cushions))
        self.resolution = resolution(series, values)
        self.least_noise = self.resolution / np.where(is_amount, typical + self.cushions, 1) / 2

        self.far_expected = self.parts.scale.back(self.levels.far + self._pattern)
        self.actual, self.far = self.relative.forward(values), self.relative.forward(self.far_expected)
        self.near, self.middle = self.on_relative_scale(self.levels.near), self.on_relative_scale(self.levels.middle)

    def on_relative_scale(self, level: Floats) -> Floats:
        """What a level expects, with the trend and the cycles."""
        return self.relative.forward(self.parts.scale.back(level + self._pattern))
