"""Gathers the readings of all series, and fits them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Words
from oddduck.udfs.detector.check import Check, Proposal
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.counts import NO_KEY
from oddduck.udfs.detector.evidence.time.checks import (
    LATEST_TIME,
    LEAST_SEVERITY,
    InHindsight,
    LookingAhead,
    reading_keys,
    series_keys,
)
from oddduck.udfs.detector.evidence.time.layout import Layout, pattern
from oddduck.udfs.detector.rows import Rows
from oddduck.udfs.series.cycles import as_bits
from oddduck.udfs.series.decomposition import Readings, usual_steps
from oddduck.udfs.series.judging import FEWEST_READINGS
from oddduck.udfs.series.many import forecast_all, judge_all
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.verdicts import Departure, Verdicts

_LEAST_COVERAGE = 0.9  # of a column's values that must lie in series long enough to judge
_PATTERN_READINGS = 1 << 16
_STEPWISE = 0.9  # the share of readings that repeat the one before, in a column that is a setting and no measurement


@dataclass
class Gathered:
    """For each batch: the series' keys, the times, and then each measure."""

    parts: list[list[Array]] = field(default_factory=list)

    def merge(self, other: Self) -> None:
        self.parts += other.parts

    def column(self, index: int) -> Array:
        return np.concatenate([part[index] for part in self.parts])


@dataclass(frozen=True)
class SeriesProposal(Proposal):
    layout: Layout
    for_new_rows: bool

    def new_summary(self) -> Gathered:
        return Gathered()

    def measure(self, rows: Rows, summary: Gathered) -> None:
        keys, times = series_keys(rows, self.layout.keys), rows.values[self.layout.time.index]
        at = np.flatnonzero((keys != NO_KEY) & (np.abs(times) < LATEST_TIME))
        summary.parts.append([keys[at], times[at], *(rows.values[each.index][at] for each in self.layout.measures)])

    def settle(self, summary: Gathered, earlier: Sequence[Check]) -> Sequence[Check]:
        keys, times = summary.column(0), summary.column(1)
        order = _in_series(keys, times)
        keys, times = keys[order], times[order]
        checks = (
            self._check(feature, keys, times, summary.column(index)[order])
            for index, feature in enumerate(self.layout.measures, start=2)
        )
        return [check for check in checks if check]

    def _check(self, feature: Feature, keys: Words, times: Floats, values: Floats) -> Check | None:
        is_finite = np.abs(values) < 1e100
        keys, times, values = keys[is_finite], times[is_finite], values[is_finite]
        series = Ragged.of_runs(np.diff(keys, prepend=keys[:1] + np.uint64(1)) != 0)
        series, at = series.only(series.lengths >= FEWEST_READINGS)
        if not len(at) or len(at) < _LEAST_COVERAGE * len(values) / 2:
            return None
        covers = len(at) >= _LEAST_COVERAGE * len(values)
        keys, times = keys[at], times[at]
        readings = Readings(series, times, _ties_sorted(series, times, values[at]))
        if _is_stepwise(readings):
            return None
        has_pattern = self.layout.is_bare or _has_pattern(readings)
        about = (feature, self.layout.time, self.layout.keys, self.layout.named_keys)
        if self.for_new_rows:
            forecast = forecast_all(readings)
            has_pattern |= np.mean(as_bits(forecast.slot_counts.T > 0) > 0) >= 0.25
            if not has_pattern and np.isinf(forecast.clear_of_zero).all():
                return None
            return LookingAhead(*about, bool(has_pattern and covers), bool(has_pattern), keys[series.firsts], forecast)
        verdicts = judge_all(readings)
        has_pattern |= np.mean(verdicts.cycles > 0) >= 0.25
        is_kept = verdicts.severity > LEAST_SEVERITY if has_pattern else _only_time_shows(series, verdicts)
        at = np.flatnonzero(is_kept)
        at = at[np.argsort(-verdicts.severity[at], stable=True)]
        found, first = np.unique(reading_keys(keys[at], times[at], readings.values[at]), return_index=True)
        steps = usual_steps(series, times)[series.owners[at[first]]]
        return InHindsight(*about, bool(has_pattern and covers), found, steps, verdicts.take(at[first]))


def _in_series(keys: Words, times: Floats) -> Array:
    by_time = np.argsort(times)
    _, numbers = np.unique(keys, return_inverse=True) if (keys != keys[:1]).any() else (None, np.zeros(len(keys), int))
    narrow = numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
    return by_time[np.argsort(narrow[by_time], stable=True)]


def _ties_sorted(series: Ragged, times: Floats, values: Floats) -> Floats:
    """Readings of one moment go by their values, so that the order of the rows plays no part."""
    is_tied = series.changes(times) == 0
    if is_tied.any():
        moments = Ragged.of_runs(~is_tied)
        tied, at = moments.only(moments.lengths > 1)
        values[at] = values[at][np.lexsort((values[at], tied.owners))]
    return values


def _is_stepwise(readings: Readings) -> bool:
    """As a price list or a count of staff is: it keeps a value, other than 0, for long, and then takes another."""
    series, values = readings.series, readings.values
    is_kept = series.changes(values) == 0
    return bool(np.count_nonzero(is_kept & (values != 0)) >= _STEPWISE * np.count_nonzero(values))


def _has_pattern(readings: Readings) -> bool:
    owners, values = readings.series.owners[:_PATTERN_READINGS], readings.values[:_PATTERN_READINGS]
    shuffled = np.argsort(owners + np.random.default_rng(0).random(len(owners)))
    return pattern(values, values[shuffled], np.diff(owners, prepend=-1) == 0) > 0


def _only_time_shows(series: Ragged, verdicts: Verdicts) -> Bools:
    """Without a pattern in time, a lone spike or dip is better judged by the checks that know the other columns."""
    is_flagged = verdicts.severity > 1
    incidents = Ragged.of_runs(series.changes(is_flagged * 1.0) != 0)
    return is_flagged & ((verdicts.departure > Departure.DIP) | incidents.each(incidents.lengths >= 3))
