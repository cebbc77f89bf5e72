"""Gathers the readings of all series, and fits them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints, Words
from oddduck.udfs.detector.check import Check, Proposal, Settlement, Unchecked
from oddduck.udfs.detector.columns.axes import LATEST_TIME, series_keys
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.counts import NO_KEY
from oddduck.udfs.detector.decide.populations import Population, population_of
from oddduck.udfs.detector.evidence.time.checks import LEAST_SEVERITY, InHindsight, LookingAhead, bounded, reading_keys
from oddduck.udfs.detector.evidence.time.layout import Layout, pattern
from oddduck.udfs.detector.rows import Purpose, Rows, Sample
from oddduck.udfs.detector.summaries import Gathered
from oddduck.udfs.series.cycles import DAY
from oddduck.udfs.series.decomposition import Readings, usual_steps
from oddduck.udfs.series.forecast import Forecast
from oddduck.udfs.series.judging import FEWEST_READINGS
from oddduck.udfs.series.many import forecast_all, judge_all
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.totals import falls, is_running_total
from oddduck.udfs.series.verdicts import Departure, Verdicts

_LEAST_COVERAGE = 0.45  # of a column's values lie in series that are long enough to judge
_FEW_INCIDENTS, _INCIDENT_SHARE = 4, 0.001  # a column that has more, beside other columns, is just restless
_OUTAGE, _NEXT_TO_NOTHING = 1 / 3, 0.1  # of the measures fall to this share of what is expected
_LEAST_CYCLIC = 0.25  # of the readings follow a cycle, in a column that has a pattern
_LEAST_RESENT, _FEWEST_RESENT = 0.005, 4  # the share of readings, and the occasions in one series
_PATTERN_READINGS = 1 << 16
_JUMP = 10  # usual steps
_STEPWISE = 0.9  # the share of readings that repeat the one before, in a column that is a setting and no measurement


class _Fitted(NamedTuple):
    feature: Feature
    at: Ints  # the places of its readings among all that were gathered
    readings: Readings
    verdicts: Verdicts
    forecast: Forecast | None
    has_pattern: bool
    short_series: int  # that were left out


@dataclass(frozen=True)
class SeriesProposal(Proposal):
    layout: Layout

    def new_summary(self) -> Gathered:
        return Gathered()

    def measure(self, rows: Rows, summary: Gathered) -> None:
        keys, times = series_keys(rows, self.layout.keys), rows.values[self.layout.time.index]
        at = np.flatnonzero((keys != NO_KEY) & (np.abs(times) < LATEST_TIME))
        summary.parts.append(
            [
                keys[at],
                times[at],
                *(rows.values[each.index][at] for each in (*self.layout.measures, *self.layout.occasions)),
            ]
        )

    def settle(self, summary: Gathered, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        order = _in_series(summary.column(0), summary.column(1))
        keys, times = summary.column(0)[order], summary.column(1)[order]
        measures, occasions = self.layout.measures, self.layout.occasions
        labels = {each: summary.column(at)[order] for at, each in enumerate(occasions, 2 + len(measures))}
        judged = []
        for at, feature in enumerate(measures, 2):
            values = summary.column(at)[order]
            fitted = self._fit(feature, keys, times, values, sample.purpose)
            if fitted and (population := _occasion(fitted, labels, sample)):
                # Fit again without those rows, which would raise the threshold for the others.
                others = np.where(population.holds(labels[population.feature]), np.nan, values)
                fitted = self._fit(feature, keys, times, others, sample.purpose)
            judged += [fitted] if fitted else []
        # Where most measures fall away at once, something was not recorded, however restless each may be alone.
        fallen = np.zeros(len(order), np.int64)
        for each in judged:
            is_gone = np.abs(each.readings.values) < _NEXT_TO_NOTHING * each.verdicts.expected
            fallen[each.at] += (each.verdicts.severity > 1) & is_gone
        is_outage = fallen >= max(_OUTAGE * len(judged), 2)
        return [outcome for each in judged for outcome in self._outcomes(each, keys[each.at], is_outage[each.at])]

    def _fit(self, feature: Feature, keys: Words, times: Floats, values: Floats, purpose: Purpose) -> _Fitted | None:
        present = np.flatnonzero(np.isfinite(values))
        if len(present) < FEWEST_READINGS:
            return None
        every = Ragged.of_runs(np.append(True, np.diff(keys[present]) != 0))
        series, at = every.only(every.lengths >= FEWEST_READINGS)
        at = _ties_sorted(series, present[at], times, values)
        readings = Readings(series, times[at], bounded(values[at]))
        if len(at) < _LEAST_COVERAGE * len(present) or _is_stepwise(readings):
            return None
        is_total = is_running_total(readings, is_named=hints_of(feature.name).is_total)
        forecast = forecast_all(readings) if purpose.for_new_rows else None
        if forecast:
            verdicts = forecast.judge(series.owners, readings.times, readings.values)
        else:
            verdicts = falls(readings) if is_total else judge_all(readings)
        has_pattern = is_total or (self.layout.is_bare and self.layout.is_even) or _has_pattern(readings, verdicts)
        return _Fitted(feature, at, readings, verdicts, forecast, has_pattern, len(every) - len(series))

    def _outcomes(self, fitted: _Fitted, keys: Words, is_outage: Bools) -> Iterator[Check | Unchecked]:
        layout, (feature, _, readings, verdicts, forecast, has_pattern, short) = self.layout, fitted
        if short:
            why = f"{short:,} of its series {'has' if short == 1 else 'have'} under {FEWEST_READINGS} readings"
            yield Unchecked(f"{feature.name} in time", why, (feature, layout.time))
        is_metric = len(layout.measures) == 1
        takes_over = has_pattern and (layout.is_even or layout.is_bare)
        about = feature, layout.time, layout.keys, layout.named_keys, takes_over, keys[readings.series.firsts]
        if forecast is None:
            is_kept = verdicts.severity > LEAST_SEVERITY if has_pattern else _only_time_shows(readings.series, verdicts)
            are_habits = np.zeros(len(keys), bool) if is_metric else _habits(readings, verdicts)
            if layout.named_keys or not is_metric:
                are_habits |= _are_waves(readings, verdicts)
            kept = _looked_up(keys, readings, verdicts, are_habits & ~is_outage, np.flatnonzero(is_kept | is_outage))
            yield InHindsight(*about, *kept, layout.is_bare and _is_resent(readings), is_metric=is_metric)
        elif has_pattern or np.isfinite(forecast.clear_of_zero).any():
            yield LookingAhead(*about, has_pattern, forecast, is_metric=is_metric)


def _occasion(fitted: _Fitted, labels: Mapping[Feature, Floats], sample: Sample) -> Population | None:
    """Find the labels, such as a promotion, whose rows stand out time and again."""
    verdicts = fitted.verdicts
    is_far = np.abs(fitted.readings.values - verdicts.expected) > verdicts.high - verdicts.low
    far = fitted.at[is_far & (verdicts.departure <= Departure.DIP)]
    odd = [labels[each][far] if each in labels else np.empty(len(far)) for each in sample.features]
    return population_of(odd, len(far), sample, set(sample.features) - set(labels)) if labels else None


def _habits(readings: Readings, verdicts: Verdicts) -> Bools:
    """Whether each reading's departure is of a kind that the column keeps making."""
    kinds = np.where(verdicts.severity > 1, verdicts.departure, -1)
    begins = (readings.series.changes(kinds * 1.0) != 0) & (kinds >= 0)
    is_restless = np.count_nonzero(begins) > _FEW_INCIDENTS + _INCIDENT_SHARE * len(kinds)
    return np.asarray(is_restless | ((kinds == Departure.STUCK) & _are_at_rest(readings)))


def _are_waves(readings: Readings, verdicts: Verdicts) -> Bools:
    """Whether each reading is part of a spike or dip that is reached by degrees, as a boom or an epidemic is."""
    kinds = np.where(verdicts.severity > 1, verdicts.departure, -1)
    incidents = Ragged.of_runs(readings.series.changes(kinds * 1.0) != 0)
    departures = readings.values - verdicts.expected
    is_gradual = incidents.max(np.abs(readings.series.changes(departures))) < incidents.max(np.abs(departures)) / 2
    return incidents.each(is_gradual) & np.isin(kinds, (Departure.SPIKE, Departure.DIP))


def _are_at_rest(readings: Readings) -> Bools:
    """Whether each value is 0, or was reached gently in a column that often keeps its value. A failing sensor jumps."""
    steps = np.nan_to_num(np.abs(readings.series.changes(readings.values)))
    if not 1 - _STEPWISE < np.mean(steps == 0) < 1:
        return readings.values == 0
    last_moves = np.maximum.accumulate(np.where(steps > 0, np.arange(len(steps)), 0))
    return (readings.values == 0) | (steps[last_moves] < _JUMP * np.median(steps[steps > 0]))


def _looked_up(
    keys: Words, readings: Readings, verdicts: Verdicts, are_habits: Bools, at: Ints
) -> tuple[Words, Floats, Verdicts, Bools]:
    """Index some readings: each one's key, step, verdict and whether that is a habit. Of copies, the worst counts."""
    at = at[np.argsort(-verdicts.severity[at], stable=True)]
    found, first = np.unique(reading_keys(keys[at], readings.times[at], readings.values[at]), return_index=True)
    steps = usual_steps(readings.series, readings.times)
    return found, steps[readings.series.owners[at[first]]], verdicts.take(at[first]), are_habits[at[first]]


def _in_series(keys: Words, times: Floats) -> Array:
    by_time = np.argsort(times)
    _, numbers = np.unique(keys, return_inverse=True) if (keys != keys[:1]).any() else (None, np.zeros(len(keys), int))
    narrow = numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
    return by_time[np.argsort(narrow[by_time], stable=True)]


def _ties_sorted(series: Ragged, at: Ints, times: Floats, values: Floats) -> Ints:
    """Sort the readings of one moment by their values, so that the order of the rows plays no part."""
    is_tied = series.changes(times[at]) == 0
    if is_tied.any():
        moments = Ragged.of_runs(~is_tied)
        tied, places = moments.only(moments.lengths > 1)
        at[places] = at[places][np.lexsort([values[at[places]], tied.owners])]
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
    """Whether the column is a setting that keeps its value for long, as a price does, or a counter of the rows."""
    changes, values = readings.series.changes(readings.values), readings.values
    is_kept, is_counter = (changes == 0) & (values != 0), np.abs(changes) == 1
    is_counting = is_counter[1:] & (changes[1:] == changes[:-1])
    return bool(max(is_kept.sum(), is_counting.sum()) >= _STEPWISE * np.count_nonzero(values))


def _has_pattern(readings: Readings, verdicts: Verdicts) -> bool:
    if np.mean(verdicts.cycles > 0) >= _LEAST_CYCLIC:
        return True
    owners, values = readings.series.owners[:_PATTERN_READINGS], readings.values[:_PATTERN_READINGS]
    shuffled = np.argsort(owners + np.random.default_rng(0).random(len(owners)))
    return pattern(values, values[shuffled], np.diff(owners, prepend=-1) == 0) > 0


def _only_time_shows(series: Ragged, verdicts: Verdicts) -> Bools:
    """Mark the flags that only time shows. Without a pattern, other checks judge a lone spike or dip better."""
    is_flagged = verdicts.severity > 1
    incidents = Ragged.of_runs(series.changes(is_flagged * 1.0) != 0)
    return is_flagged & ((verdicts.departure > Departure.DIP) | incidents.each(incidents.lengths >= 3))
