"""What is said of each reading."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints

BAND_SPREADS = 2.0  # the band that a reason quotes holds about 95% of readings
SEVERITY_OF_ZERO = 2.0  # at least


class Departure(IntEnum):
    SPIKE = 0
    DIP = 1
    SHIFT = 2
    ZERO = 3
    STUCK = 4
    FALL = 5  # of a running total
    CLOCK = 6  # the daily cycle comes hours early or late


@dataclass(frozen=True)
class Verdicts:
    """The verdicts on some readings, with one entry for each."""

    severity: Floats  # how far out it lies; above 1 it is flagged
    departure: Array
    expected: Floats  # for a shift, by the level before it; for a stuck value, its run's length; for a clock, hours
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
