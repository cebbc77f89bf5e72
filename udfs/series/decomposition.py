"""Splits series into trend, cycles and the rest."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.series.cycles import BY_DATE, BY_WORKING_DAY, CYCLES, DAY, WEEK, cycle_effect
from oddduck.udfs.series.kernels import WIDEST_REACH
from oddduck.udfs.series.ragged import Ragged


@dataclass(frozen=True)
class Readings:
    """Finite values, in the order of their times within each series. Times are seconds since 1970."""

    series: Ragged
    times: Floats
    values: Floats


@dataclass(frozen=True)
class Transform:
    """Maps amounts to logarithms and back, since they grow and swing by factors. It has an entry for each value."""

    offsets: Floats  # added before the logarithm; NaN where values are fitted as they are

    def forward(self, values: Floats) -> Floats:
        logs = np.log(np.maximum(values, 0) + self.offsets)
        return np.where(np.isnan(self.offsets), values, logs)

    def back(self, fitted: Floats) -> Floats:
        amounts = np.exp(np.minimum(fitted, 700)) - self.offsets
        return np.where(np.isnan(self.offsets), fitted, amounts)


@dataclass(frozen=True)
class Decomposition:
    """The parts of some series. On its scale, each value is trend + the effects of its cycles + rest."""

    steps: Floats  # for each series, the usual seconds between readings
    offsets: Floats  # for each series; see Transform
    slopes: Floats  # for each series, its trend in a second
    follows: Bools  # for each cycle and series
    scale: Transform
    trend: Floats
    effects: list[Floats]
    rest: Floats


def decompose(readings: Readings) -> Decomposition:
    series, times = readings.series, readings.times
    steps = usual_steps(series, times)
    offsets = _offsets(series, readings.values)
    scale = Transform(series.each(offsets))
    rest = scale.forward(readings.values)
    slopes = _slopes(series, times, steps, rest)
    trend = series.each(slopes) * (times - series.each(times[series.firsts]))
    rest -= trend
    follows, effects = [], []
    for cycle in CYCLES:
        followed, effect = cycle_effect(cycle, series, times, steps, rest)
        if cycle is BY_DATE:  # a month may go by its working days instead, which then come next
            rival = cycle_effect(BY_WORKING_DAY, series, times, steps, rest)[1]
            swings = rest - series.running_median(rest, WIDEST_REACH)
            followed &= series.sum((swings - effect) ** 2) <= series.sum((swings - rival) ** 2)
            effect *= series.each(followed)
        rest -= effect
        follows.append(followed)
        effects.append(effect)
    return Decomposition(steps, offsets, slopes, np.array(follows), scale, trend, effects, rest)


def usual_steps(series: Ragged, times: Floats) -> Floats:
    waits = series.changes(times)
    steps = series.quantile(np.where(waits > 0, waits, np.nan), 0.5)
    return np.nan_to_num(steps, nan=DAY)


def _slopes(series: Ragged, times: Floats, steps: Floats, values: Floats) -> Floats:
    """The median change in a second, between readings that are whole weeks or days apart where they can be."""
    apart = series.lengths * steps / 6  # so a lasting shift spoils only a fifth of the pairs
    turn = np.select([apart >= WEEK / 2, apart >= DAY / 2], [WEEK, DAY], steps)
    lags = np.maximum(np.round(np.round(apart / turn) * turn / steps), 1).astype(np.int64)
    seconds = series.shifted(times, lags) - times
    seconds[seconds == 0] = np.nan
    return np.nan_to_num(series.quantile((series.shifted(values, lags) - values) / seconds, 0.5))


def _offsets(series: Ragged, values: Floats) -> Floats:
    """Choose each series' offset for logarithms: just enough to keep ordinary small values from swinging wildly."""
    low, high = series.quantile(values, 0.05), series.quantile(values, 0.9)
    offsets = np.maximum(high / 10 - low, high / 1000)
    return np.where((low >= 0) & (high > 0), offsets, np.nan)
