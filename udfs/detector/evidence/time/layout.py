"""Finds the time column, and the labels that tell one series from another.

A table holds series if each has about one row at a time, and its rows either come at even steps or resemble their
neighbours in time. A table of events does neither.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.column import SECONDS_PER_DAY
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.feature import LABELS, Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.rows import Sample
from oddduck.udfs.series.judging import FEWEST_READINGS

_ROWS_TRIED = 16_384
_MOST_OCCASIONS, _MOST_LABELS, _MOST_PAIRED, _MOST_COMPARED = 3, 8, 5, 6  # columns that are tried
_MOST_COMPANY = 0.25  # other rows of its series that a row shares its time with, on average
_LEAST_FILL = 0.4  # of the steps in a series' span that have a row
_EVEN = 1.5  # the upper quartile of the waits, over the lower
_SMOOTHER = 0.8  # a further label is part of the key if it leaves this much of the roughness
_BALANCED = 0.65  # and if no one series then has this share of the rows
_STRONG_PATTERN = 0.3  # what rows at uneven times must show
_MOSTLY = 0.6  # of a measure's values; with so many zeros, it is left to the other checks
_CHANCE = 3.0  # standard errors


@dataclass(frozen=True)
class Layout:
    time: Feature
    keys: tuple[Feature, ...]
    named_keys: tuple[Feature, ...]  # without the `per` group
    measures: tuple[Feature, ...]
    occasions: tuple[Feature, ...]  # other labels, such as a promotion, that may account for spikes or dips
    is_even: bool  # or else the rows may be events, whatever their pattern
    is_bare: bool  # the table has no other column than these, and one measure: it is a metric, whatever its pattern


def pattern(ordered: Floats, shuffled: Floats, follows: Array) -> float:
    """How much nearer a value is to the one before it in time than to any other of its series: 0 to 1.

    `follows` marks the values whose predecessor is of the same series. What chance may give is taken off.
    """
    near, far = (np.abs(np.diff(values))[follows[1:]] for values in (ordered, shuffled))
    near, far = near[near == near], far[far == far]
    if len(near) < FEWEST_READINGS - 1 or not far.any():
        return 0.0
    most = np.quantile(far[far > 0], 0.9)  # so that a few wild values decide nothing
    near, far = np.minimum(near, most), np.minimum(far, most)
    return float(1 - (near.mean() + _CHANCE * far.std() / np.sqrt(len(near))) / far.mean())


class _Trial:
    """The sample, cut into series by some labels."""

    def __init__(self, sample: Sample, time: Feature, keys: tuple[Feature, ...], codes: Ints, by_time: Ints) -> None:
        self.time, self.keys, self._codes = time, keys, codes
        times, share = sample.values[time.index], len(codes) / sample.population
        self._order = by_time[np.argsort(codes[by_time], stable=True)]
        self._follows = np.append(False, np.diff(codes[self._order]) == 0)
        waits = np.diff(times[self._order], prepend=0)
        repeats = self._follows & (waits == 0)
        ties = np.diff(np.flatnonzero(np.append(~repeats, True)))
        company = (ties * (ties - 1)).sum() / len(waits) / share
        self._waits = waits[self._follows & ~repeats]
        self._rows = len(waits) / share
        is_long = self._rows >= FEWEST_READINGS * np.count_nonzero(~self._follows)
        self.is_series = bool(company <= _MOST_COMPANY and is_long and len(self._waits) >= FEWEST_READINGS - 1)

    @property
    def tick(self) -> float:
        return float(self._waits.min())

    @property
    def is_even(self) -> bool:
        low, high = np.quantile(self._waits, [0.25, 0.7])
        return bool(high <= _EVEN * low or self._rows * self.tick >= _LEAST_FILL * self._waits.sum())

    @property
    def is_balanced(self) -> bool:
        """Whether no one series has most of the rows, as a shop's ordinary days have beside its few promotions."""
        lengths = np.diff(np.flatnonzero(np.append(~self._follows, True)))
        return len(lengths) == 1 or bool(lengths.max() < _BALANCED * lengths.sum())

    def roughness(self, columns: Sequence[Floats]) -> Floats:
        steps = (np.abs(np.diff(values[self._order]))[self._follows[1:]] for values in columns)
        return np.array([np.sqrt(each[each == each]).sum() / max((each == each).sum(), 1) for each in steps])

    def patterns(self, columns: Sequence[Floats]) -> list[float]:
        at = np.sort(self._order)  # the sample's own order is random
        shuffled = at[np.argsort(self._codes[at], stable=True)]
        return [pattern(values[self._order], values[shuffled], self._follows) for values in columns]


def find_layout(sample: Sample, times: Sequence[Feature]) -> Layout | None:
    measures = [each for each in sample.of_role(Role.NUMBER) if not hints_of(each.name).is_year]
    # A row that has a time of day beside its date is an event, such as a flight.
    times = [each for each in times if each.step < SECONDS_PER_DAY or not sample.of_role(Role.CLOCK)]
    if not measures or sample.population < FEWEST_READINGS:
        return None
    count = min(sample.count, _ROWS_TRIED)
    columns = [sample.levels(each)[:count] for each in measures]
    compared = [columns[place] for place in np.argsort([each.name for each in measures])[:_MOST_COMPARED]]
    trial = _smoothest((each for time in times for each in _trials(sample, time, count)), compared)
    if trial is None:
        return None
    varying = {each for each in sample.features if not each.is_constant}
    is_bare = len(varying - {*trial.keys}) == 2
    # A long, single run of rows at even steps, with nothing between neighbours, is a log of events all the same.
    may_be_log = not trial.keys and not sample.is_whole and trial.tick < SECONDS_PER_DAY and not is_bare
    if may_be_log or not trial.is_even:
        least = 0 if trial.is_even else _STRONG_PATTERN
        measures = [each for each, found in zip(measures, trial.patterns(columns), strict=True) if found > least]
    named_keys = tuple(each for each in trial.keys if each is not sample.group)
    if not is_bare:  # rain, say, is mostly 0, and the other checks know how to judge the rest
        measures = [each for each in measures if np.mean(sample.values[each.index] == 0) < _MOSTLY]
    if not measures:
        return None
    occasions = sorted((each for each in sample.of_role(*LABELS) if each not in trial.keys), key=sample.distinct_count)
    return Layout(
        trial.time, trial.keys, named_keys, tuple(measures), tuple(occasions[:_MOST_OCCASIONS]), trial.is_even, is_bare
    )


def _smoothest(trials: Iterator[_Trial], columns: Sequence[Floats]) -> _Trial | None:
    best, least = None, np.empty(0)
    for trial in trials:
        roughness = trial.roughness(columns) + 1e-300
        may_replace = best is not None and trial.is_balanced and (trial.is_even or not best.is_even)
        if best is None or (may_replace and np.mean((roughness / least) ** 2) < _SMOOTHER):
            best, least = trial, roughness
    return best


def _trials(sample: Sample, time: Feature, count: int) -> Iterator[_Trial]:
    """Yield the trials that give series: with no label, with one, and with two if that is what it takes."""
    times = sample.values[time.index][:count]
    by_time = np.argsort(times, stable=True)[: np.count_nonzero(times == times)]
    if len(by_time) < FEWEST_READINGS:
        return
    group = () if sample.group is None else (sample.group,)
    labels = [each for each in sample.features if each.is_label and not each.is_constant and each not in group]
    codes = {each: np.unique(sample.values[each.index][:count], return_inverse=True)[1] for each in (*group, *labels)}
    labels = sorted(labels, key=lambda each: (codes[each].max(), each.name))[:_MOST_LABELS]

    def trial(*keys: Feature) -> _Trial:
        combined = np.zeros(count, np.int64)
        for key in (*group, *keys):
            combined = combined * (codes[key].max() + 1) + codes[key]
        narrow = combined.astype(np.min_scalar_type(combined.max()))  # NumPy sorts narrow integers by radix
        return _Trial(sample, time, (*group, *keys), narrow, by_time)

    found = [each for each in (trial(), *map(trial, labels)) if each.is_series]
    yield from found or (
        each for pair in combinations(labels[:_MOST_PAIRED], 2) if (each := trial(*pair)).is_series and each.is_even
    )
