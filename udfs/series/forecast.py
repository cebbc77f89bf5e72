"""What is kept of series to judge later readings one at a time: level, trend and cycles, but no reading."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.series import runs
from oddduck.udfs.series.cycles import CYCLES, Cycle, as_bits
from oddduck.udfs.series.decomposition import Readings, Transform
from oddduck.udfs.series.fit import Fit
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.spikes import OVER_PEAK_FROM_FAR, OVER_PEAK_FROM_NEARER
from oddduck.udfs.series.thresholds import SPREADS, Thresholds, robust_spread, usual_peak
from oddduck.udfs.series.verdicts import BAND_SPREADS, SEVERITY_OF_ZERO, Departure, Verdicts

_FEWEST_IN_MEAN = 5  # every stored level and effect is a mean of this many readings or more
_RECENT_TURNS = 8  # of a cycle give its stored effects, since habits change
_KNOTS = 64
_UNSEEN = 1.05  # a reading that had no say in the fit lies this much further out
_OF_NOISE = 4  # variances: the noise of two knots, and as much again since it is measured clipped
_DOUBT_OF_TREND = 0.15  # the share of a trend's rise that may fail to come


@dataclass(frozen=True)
class Forecast:
    """The stored fit of some series, as plain arrays. Each has an entry for each series, unless a comment says not."""

    steps: Floats
    offsets: Floats
    cushions: Floats
    knot_counts: Ints
    knot_times: Floats  # for each knot; the level runs through the knots
    knot_levels: Floats
    slopes: Floats  # of the level in a second, beyond the knots
    slope_doubts: Floats
    drifts: Floats  # the variance that the level gains in a second
    slot_counts: Ints  # a row for each series, with a column for each cycle; 0 if it does not follow that
    effects: Floats  # for each slot; NaN where it is known to be large, but from too few readings
    spreads: Floats
    peaks: Floats  # the usual peak in the column's unit
    relative_peaks: Floats
    clear_of_zero: Floats

    def __post_init__(self) -> None:
        """Check that the parts match, since a stored model may be damaged and the kernels trust their indices."""
        lengths = {
            "knot_times": self.knot_counts.sum(),
            "knot_levels": self.knot_counts.sum(),
            "effects": self.slot_counts.sum(),
        }
        is_whole = all(len(values) == lengths.get(name, len(self.steps)) for name, values in vars(self).items())
        if not (is_whole and (self.steps > 0).all() and (self.knot_counts > 0).all()):
            raise ValueError("the parts of a forecast do not match")
        full = np.stack([each.slot_count(self.steps) for each in CYCLES], axis=1)
        if not ((self.slot_counts == 0) | (self.slot_counts == full)).all():
            raise ValueError("a cycle does not match its step")

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, readings: Readings) -> Self:
        """Fit a forecast to some series, each of which must have FEWEST_READINGS."""
        fit = Fit(readings)
        series, parts = readings.series, fit.parts
        noise = parts.rest - fit.levels.middle
        most = series.each(2 * robust_spread(series, noise))
        noise = np.clip(noise, -most, most)
        knots, knot_times, knot_levels = _knots(series, readings.times, parts.trend + fit.levels.middle + noise)
        knot_noise = series.mean(noise**2) * knots.lengths / series.lengths
        slots, effects = zip(*(_effects(fit, index, noise) for index in range(len(CYCLES))), strict=True)
        slot_counts = np.stack(slots, axis=1)
        owners = np.concatenate([Ragged.of_lengths(counts).owners for counts in slots])
        unknown = np.zeros(len(series))
        shape = cls(
            parts.steps,
            parts.offsets,
            fit.cushions,
            knots.lengths,
            knot_times,
            knot_levels,
            *_outlook(knots, knot_times, knot_levels, parts.slopes, knot_noise),
            slot_counts,
            np.concatenate(effects)[np.argsort(owners, stable=True)],
            spreads=unknown,
            peaks=unknown,
            relative_peaks=unknown,
            clear_of_zero=runs.clear_of_zero(fit),
        )
        level, season, _ = shape._expect(series.owners, readings.times, readings.values)
        expected = np.where(np.isnan(season), fit.far_expected, parts.scale.back(level + season))
        off = fit.actual - fit.relative.forward(expected)
        thresholds = Thresholds(series, np.ones(len(off), bool), fit.actual - fit.far, fit.least_noise)
        return replace(
            shape,
            spreads=_UNSEEN * thresholds.spread(off),
            peaks=usual_peak(series, np.abs(readings.values - expected)),
            relative_peaks=usual_peak(series, np.abs(off)),
        )

    @np.errstate(all="ignore")
    def judge(self, series: Ints, times: Floats, values: Floats) -> Verdicts:
        """Judge each reading alone, against the series of that index."""
        scale, relative = Transform(self.offsets[series]), Transform(self.cushions[series])
        level, season, doubt = self._expect(series, times, values)
        expected = scale.back(level + season)
        centre = relative.forward(expected)
        off = relative.forward(values) - centre
        # The doubt is of the level; take the side on which the reading lies.
        doubt = np.abs(relative.forward(scale.back(level + season + np.sign(off) * SPREADS * doubt)) - centre) / SPREADS
        spread = np.hypot(self.spreads[series], doubt)
        over_peaks = np.fmax(
            np.abs(values - expected) / (OVER_PEAK_FROM_FAR * self.peaks[series]),
            np.abs(off) / (OVER_PEAK_FROM_NEARER * self.relative_peaks[series]),
        )
        severity = np.nan_to_num(np.minimum(over_peaks, np.abs(off) / (SPREADS * spread)))
        departure = np.where(off > 0, np.int8(Departure.SPIKE), np.int8(Departure.DIP))
        is_zero = (values == 0) & runs.is_open(season) & (expected > self.clear_of_zero[series])
        severity[is_zero], departure[is_zero] = np.maximum(severity[is_zero], SEVERITY_OF_ZERO), Departure.ZERO
        low, high = (relative.back(centre + side * BAND_SPREADS * spread) for side in (-1, 1))
        return Verdicts(severity, departure, expected, low, high, as_bits(self.slot_counts.T > 0)[series])

    @cached_property
    def _knots(self) -> Ragged:
        return Ragged.of_lengths(self.knot_counts)

    @cached_property
    def _tables(self) -> Ragged:
        return Ragged.of_lengths(self.slot_counts.ravel())

    def _expect(self, series: Ints, times: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
        """The level, what the cycles add to it, and the level's standard error."""
        season = np.zeros(len(times))
        for index, cycle in enumerate(CYCLES):
            season += self._effect(cycle, series * len(CYCLES) + index, self.steps[series], times)
        knots = self._knots
        first, last = knots.firsts[series], knots.lasts[series]
        after = knots.search(self.knot_times, series, times)
        earlier, later = np.clip(after - 1, first, last), np.minimum(after, last)
        # Between two knots the level may have moved at any moment.
        one, other = self.knot_levels[earlier], self.knot_levels[later]
        own = Transform(self.offsets[series]).forward(values) - season
        level = np.clip(own, np.minimum(one, other), np.maximum(one, other))

        ahead = np.where(earlier == later, times - self.knot_times[later], 0)
        rise = self.slopes[series] * ahead
        # The slope is that of the end, and says nothing of the time before the start.
        doubt_of_slope = np.hypot(self.slope_doubts[series] * ahead, rise * (ahead < 0))
        return level + rise, season, np.sqrt(self.drifts[series] * np.abs(ahead) + doubt_of_slope**2)

    def _effect(self, cycle: Cycle, tables: Ints, steps: Floats, times: Floats) -> Floats:
        effect = np.zeros(len(times))
        at = np.flatnonzero(self._tables.lengths[tables])
        if len(at):
            effect[at] = self.effects[self._tables.starts[tables[at]] + cycle.slots(times[at], steps[at])]
        return effect


def _knots(series: Ragged, times: Floats, levels: Floats) -> tuple[Ragged, Floats, Floats]:
    """Place knots at the means of even blocks, and last at that of the latest readings, which shows a recent shift."""
    body = series.places < series.each(series.lengths - _FEWEST_IN_MEAN)
    earlier = series.where(body)
    blocks, by_series = earlier.blocks(np.clip(earlier.lengths // _FEWEST_IN_MEAN, 1, _KNOTS))
    begins = np.zeros(len(times), bool)
    begins[np.flatnonzero(body)[blocks.firsts]] = begins[series.starts[1:] - _FEWEST_IN_MEAN] = True
    blocks = Ragged.of_runs(begins)
    return Ragged.of_lengths(by_series.lengths + 1), blocks.mean(times), blocks.mean(levels)


def _outlook(
    knots: Ragged, times: Floats, levels: Floats, overall: Floats, noise: Floats
) -> tuple[Floats, Floats, Floats]:
    """The slope to go on with, its standard error, and the drift. `noise` is the variance of a knot's level."""
    # Over a quarter of the knots at a time, noise in them counts for little.
    lags = np.maximum(knots.lengths // 4, 1)
    span = times - knots.shifted(times, -lags)
    rises = (levels - knots.shifted(levels, -lags)) / span
    is_recent = knots.places >= knots.each(knots.lengths - lags)
    recent = knots.quantile(np.where(is_recent & np.isfinite(rises), rises, np.nan), 0.5)
    recent = np.where(np.isnan(recent), overall, recent)
    # Go on only with what the whole history and its last part agree on; a recent shift is no trend.
    slopes = np.where(recent * overall > 0, np.sign(overall) * np.minimum(np.abs(recent), np.abs(overall)), 0)
    doubts = np.hypot((recent - overall) / 2, _DOUBT_OF_TREND * slopes)
    drifts = robust_spread(knots, (rises - knots.each(overall)) * np.sqrt(span)) ** 2
    # A level that swings back within that time shows its drift only from one knot to the next.
    waits = knots.changes(times)
    moves = robust_spread(knots, knots.changes(levels) - knots.each(overall) * waits) ** 2
    drifts = np.fmax(drifts, (moves - _OF_NOISE * noise) / knots.quantile(waits, 0.5))
    return slopes, doubts, np.nan_to_num(drifts, posinf=0).clip(0)


def _effects(fit: Fit, index: int, noise: Floats) -> tuple[Ints, Floats]:
    """How many slots of a cycle each series has, and the recent effect of each slot."""
    cycle, follows, steps = CYCLES[index], fit.parts.follows[index], fit.parts.steps
    counts = np.zeros(len(steps), np.int64)
    if not follows.any():
        return counts, np.empty(0)
    counts[follows] = cycle.slot_count(steps[follows])
    series, at = fit.readings.series.only(follows)
    slots = series.each(Ragged.of_lengths(counts[follows]).firsts)
    slots += cycle.slots(fit.readings.times[at], series.each(steps[follows]))
    by_slot, order = Ragged.by_slot(slots, counts.sum())
    recent = order[by_slot.places >= by_slot.each(by_slot.lengths - _RECENT_TURNS)]
    is_last_cycle = fit.parts.follows[index + 1 :].sum(axis=0) == 0  # which takes the noise, so that it counts once
    effects: Floats = fit.parts.effects[index].take(at) + noise[at] * series.each(is_last_cycle[follows])
    seen = np.minimum(by_slot.lengths, _RECENT_TURNS)
    means = np.bincount(slots[recent], effects[recent], len(by_slot)) / seen
    small = np.repeat(3 * robust_spread(series, noise[at]), counts[follows])
    return counts, np.where(seen >= _FEWEST_IN_MEAN, means, np.where(np.abs(means) <= small, 0, np.nan))
