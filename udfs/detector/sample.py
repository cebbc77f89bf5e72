"""The sample as every search for checks sees it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.axes import SPARE_CODES, Axis, cells_of
from oddduck.udfs.detector.checks import Term
from oddduck.udfs.detector.readings import Reading


@dataclass(frozen=True)
class Sample:
    readings: Sequence[Reading]
    values: Floats
    scales: Array
    levels: Floats
    axes: Sequence[Axis]
    codes: Array
    is_whole: bool  # it holds every row of its table

    @property
    def rows(self) -> int:
        return self.levels.shape[1]

    @property
    def columns(self) -> int:
        return len(self.readings)

    def level_row(self, column: int) -> int:
        """The row of the levels on which the column is judged."""
        return column + self.columns * self.readings[column].is_heavy

    def cells(self, axes: Sequence[int]) -> Ints:
        return cells_of(self.codes, axes, [self.axes[axis].size for axis in axes])

    def table_shape(self, axes: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.axes[axis].size + SPARE_CODES for axis in axes)

    def resolution(self, level_row: int) -> float:
        """The usual step between values, on this row's scale."""
        column = level_row % self.columns
        reading = self.readings[column]
        if level_row == column:
            return reading.resolution * float(self.scales[column]["factor"])
        middle = abs(float(reading.ordered[len(reading.ordered) // 2]))
        return min(reading.resolution / max(middle, reading.knee), 1.0)

    def stretch(self, level_row: int) -> float:
        """The mean logarithm of the units per level, which makes spreads on both scales comparable."""
        if level_row < self.columns:
            return -math.log(self.scales["factor"][level_row])
        reading = self.readings[level_row - self.columns]
        return np.log(np.maximum(np.abs(reading.ordered[:: len(reading.ordered) // 64 + 1]), reading.knee)).mean()

    def term_columns(self, terms: Sequence[Term]) -> set[int]:
        return {row % self.columns for term in terms for row in term[1:] if row < 2 * self.columns}
