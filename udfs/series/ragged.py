"""Many series of different lengths in one flat array."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.series import kernels

_QUANTILE_SAMPLE = 512  # gives a spread to within 5%


@dataclass(frozen=True)
class Ragged:
    """Where each series lies: series i spans starts[i]:starts[i + 1]."""

    starts: Ints

    @classmethod
    def of_lengths(cls, lengths: Ints) -> Self:
        return cls(np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64))

    @classmethod
    def of_runs(cls, begins: Bools) -> Self:
        return cls(np.append(np.flatnonzero(begins), len(begins)))

    @classmethod
    def by_slot(cls, slots: Ints, count: int) -> tuple[Self, Ints]:
        """A series for each slot, and the order that brings values into it."""
        ragged = cls.of_lengths(np.bincount(slots, minlength=count))
        order = np.empty(len(slots), np.int64)
        kernels.order_by_slot(slots, ragged.starts.copy(), order)
        return ragged, order

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @property
    def firsts(self) -> Ints:
        return self.starts[:-1]

    @property
    def lasts(self) -> Ints:
        return self.starts[1:] - 1

    @cached_property
    def owners(self) -> Ints:
        """The series of each value."""
        return self.each(np.arange(len(self)))

    @cached_property
    def places(self) -> Ints:
        """Each value's place in its series."""
        return np.arange(self.starts[-1]) - self.each(self.firsts)

    def each(self, of_series: Array) -> Array:
        """Repeat what holds for a series for each of its values."""
        return np.repeat(of_series, self.lengths)

    def only(self, chosen: Bools) -> tuple["Ragged", Ints]:
        """The chosen series, and where their values are."""
        return Ragged.of_lengths(self.lengths[chosen]), np.flatnonzero(self.each(chosen))

    def where(self, kept: Bools) -> "Ragged":
        """The same series with only the kept values."""
        return Ragged(np.searchsorted(np.flatnonzero(kept), self.starts))

    def shifted(self, values: Floats, by: Ints | int) -> Floats:
        """The value `by` places later, or NaN beyond the ends of its series."""
        offsets = by if isinstance(by, int) else self.each(by)
        places = self.places + offsets
        found = values.take(np.arange(len(values)) + offsets, mode="clip")
        found[(places < 0) | (places >= self.each(self.lengths))] = np.nan
        return found

    def changes(self, values: Array) -> Floats:
        """Each value less the one before it; NaN for the first of a series."""
        changes = np.empty(len(values))
        np.subtract(values[1:], values[:-1], out=changes[1:])
        changes[self.firsts] = np.nan
        return changes

    def running_mean(self, deviations: Floats, reach: int) -> Floats:
        means = np.empty(len(deviations))
        kernels.running_means(deviations, self.starts, reach, means)
        return means

    # These four need every series to have a value.

    def sum(self, values: Array) -> Floats:
        return np.add.reduceat(values, self.firsts, dtype=float)

    def mean(self, values: Array) -> Floats:
        return self.sum(values) / self.lengths

    def min(self, values: Array) -> Array:
        return np.fmin.reduceat(values, self.firsts)

    def max(self, values: Array) -> Array:
        return np.fmax.reduceat(values, self.firsts)

    def quantile(self, values: Floats, share: float) -> Floats:
        """Each series' quantile, leaving out NaN. A series with nothing else gives NaN."""
        found = np.empty(len(self))
        kernels.quantiles(values, self.starts, share, np.empty(_QUANTILE_SAMPLE), found)
        return found

    def running_median(self, values: Floats, reach: Ints | int, leave_out: bool = False) -> Floats:
        """The median of the values up to `reach` places away, which must be finite.

        `leave_out` takes only the others, and needs a reach of at most kernels.WIDEST_REACH.
        """
        medians = np.empty(len(values))
        reaches = np.maximum(reach, np.ones(len(self), np.int64))
        window, spare = np.empty((2, kernels.WINDOW + 1))
        kernels.running_medians(values, self.starts, reaches, leave_out, window, spare, medians)
        return medians

    def search(self, ascending: Floats, series: Ints, wanted: Floats) -> Ints:
        """Find for each wanted value the first place in its series that holds no less, or else the series' stop."""
        found = np.empty(len(wanted), np.int64)
        kernels.search(ascending, self.starts, series, wanted, found)
        return found

    def blocks(self, counts: Ints) -> tuple["Ragged", "Ragged"]:
        """Cut each series into even blocks. Gives the values of each block, and the blocks of each series."""
        by_series = Ragged.of_lengths(counts)
        offsets = by_series.places * by_series.each(self.lengths) // by_series.each(counts)
        return Ragged(np.append(by_series.each(self.firsts) + offsets, self.starts[-1])), by_series
