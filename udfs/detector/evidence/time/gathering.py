"""Gathers the readings of all series, and fits them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints, Words
from oddduck.udfs.detector.check import Check, Proposal
from oddduck.udfs.detector.columns.explanation import Explanation, explanation_of
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.counts import NO_KEY
from oddduck.udfs.detector.evidence.time.checks import (
    LATEST_TIME,
    LEAST_SEVERITY,
    Excuse,
    InHindsight,
    LookingAhead,
    bounded,
    reading_keys,
    series_keys,
)
from oddduck.udfs.detector.evidence.time.layout import Layout, pattern
from oddduck.udfs.detector.rows import Rows
from oddduck.udfs.series.cycles import DAY
from oddduck.udfs.series.decomposition import Readings, usual_steps
from oddduck.udfs.series.judging import FEWEST_READINGS
from oddduck.udfs.series.many import forecast_all, judge_all
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.verdicts import Departure, Verdicts

# The share of a column's values that lie in series long enough to judge: for any check, and for one that takes over.
_LEAST_COVERAGE, _FULL_COVERAGE = 0.45, 0.9
_LEAST_CYCLIC = 0.25  # of the readings follow a cycle, in a column that has a pattern
_FEWEST_OCCASIONS = 3
_LEAST_RESENT, _FEWEST_RESENT = 0.005, 4  # the share of readings, and the occasions in one series
_PATTERN_READINGS = 1 << 16
_STEPWISE = 0.9  # the share of readings that repeat the one before, in a column that is a setting and no measurement


@dataclass
class Gathered:
    """For each batch: the series' keys, the times, each occasion and each measure."""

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
        columns = (*self.layout.occasions, *self.layout.measures)
        summary.parts.append([keys[at], times[at], *(rows.values[each.index][at] for each in columns)])

    def screen(self, rows: Rows) -> dict[Feature, Bools]:
        """Spares later kinds from fitting checks that would be superseded."""
        return {each: np.ones(rows.count, bool) for each in self.layout.measures if self.layout.is_sure}

    def settle(self, summary: Gathered, earlier: Sequence[Check]) -> Sequence[Check]:
        order = _in_series(summary.column(0), summary.column(1))
        first_measure = 2 + len(self.layout.occasions)
        shared = [summary.column(index)[order] for index in range(first_measure)]
        checks = (
            self._check(feature, summary.column(index)[order], shared)
            for index, feature in enumerate(self.layout.measures, first_measure)
        )
        return [check for check in checks if check]

    def _check(
        self, feature: Feature, values: Floats, shared: Sequence[Array], excuse: Excuse | None = None
    ) -> Check | None:
        keys, times, *occasions = shared
        present = np.flatnonzero(np.isfinite(values))
        if len(present) < FEWEST_READINGS:
            return None
        series = Ragged.of_runs(np.append(True, np.diff(keys[present]) != 0))
        series, at = series.only(series.lengths >= FEWEST_READINGS)
        coverage = len(at) / len(present)
        at = _ties_sorted(series, present[at], times, [*occasions, values])
        readings = Readings(series, times[at], bounded(values[at]))
        if coverage < _LEAST_COVERAGE or _is_stepwise(readings):
            return None

        forecast = forecast_all(readings) if self.for_new_rows else None
        verdicts = forecast.judge(series.owners, readings.times, readings.values) if forecast else judge_all(readings)
        if excuse is None and (found := _explanation(readings, verdicts, [each[at] for each in occasions])):
            # Fit again without those rows, which would raise the bar for the others.
            others = np.where(np.isin(occasions[found.place], found.codes), np.nan, values)
            return self._check(feature, others, shared, Excuse(self.layout.occasions[found.place], found.codes))

        layout = self.layout
        is_metric = layout.is_bare and layout.is_even
        has_pattern = is_metric or bool(np.mean(verdicts.cycles > 0) >= _LEAST_CYCLIC) or _has_pattern(readings)
        takes_over = has_pattern and coverage >= _FULL_COVERAGE and (layout.is_even or layout.is_bare)
        about = feature, layout.time, layout.keys, layout.named_keys, takes_over
        if forecast is None:
            is_kept = verdicts.severity > LEAST_SEVERITY if has_pattern else _only_time_shows(series, verdicts)
            kept = _looked_up(keys[at], readings, verdicts, np.flatnonzero(is_kept))
            return InHindsight(*about, *kept, is_resent=layout.is_bare and _is_resent(readings))
        is_of_use = has_pattern or np.isfinite(forecast.clear_of_zero).any()
        return LookingAhead(*about, has_pattern, keys[at[series.firsts]], forecast, excuse) if is_of_use else None


def _explanation(readings: Readings, verdicts: Verdicts, labels: Sequence[Floats]) -> Explanation | None:
    """Labels whose rows stand out time and again. One that does so once marks an incident."""
    if not labels:
        return None
    is_far = np.abs(readings.values - verdicts.expected) > verdicts.high - verdicts.low
    if found := explanation_of(is_far & (verdicts.departure <= Departure.DIP), labels):
        arrivals = readings.series.changes(np.isin(labels[found.place], found.codes) * 1.0) > 0
        return found if readings.series.sum(arrivals).max() >= _FEWEST_OCCASIONS else None
    return None


def _looked_up(keys: Words, readings: Readings, verdicts: Verdicts, at: Ints) -> tuple[Words, Floats, Verdicts]:
    """For some readings: what to find each by, its series' step and its verdict. Of copies, the worst counts."""
    at = at[np.argsort(-verdicts.severity[at], stable=True)]
    found, first = np.unique(reading_keys(keys[at], readings.times[at], readings.values[at]), return_index=True)
    steps = usual_steps(readings.series, readings.times)
    return found, steps[readings.series.owners[at[first]]], verdicts.take(at[first])


def _in_series(keys: Words, times: Floats) -> Array:
    by_time = np.argsort(times)
    _, numbers = np.unique(keys, return_inverse=True) if (keys != keys[:1]).any() else (None, np.zeros(len(keys), int))
    narrow = numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
    return by_time[np.argsort(narrow[by_time], stable=True)]


def _ties_sorted(series: Ragged, at: Ints, times: Floats, columns: Sequence[Floats]) -> Ints:
    """Readings of one moment go by their values, so that the order of the rows plays no part."""
    is_tied = series.changes(times[at]) == 0
    if is_tied.any():
        moments = Ragged.of_runs(~is_tied)
        tied, places = moments.only(moments.lengths > 1)
        at[places] = at[places][np.lexsort([*(each[at[places]] for each in columns), tied.owners])]
    return at


def _is_resent(readings: Readings) -> bool:
    """Whether a metric's repeated times are copies, and come on many separate occasions. A double load is one."""
    series = readings.series
    waits = series.changes(readings.times)
    at = np.flatnonzero(waits == 0)
    if len(at) < _LEAST_RESENT * len(waits) or np.nanmedian(waits) >= DAY:
        return False
    are_copies = np.array_equal(readings.values[at], readings.values[at - 1])
    occasions = np.bincount(series.owners[at[np.diff(at, prepend=-3) > 2]])
    return are_copies and bool(occasions.max() >= _FEWEST_RESENT)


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
