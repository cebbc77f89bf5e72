"""Finds an innocent explanation for some odd rows: another column that tells which rows they are.

Errors scatter. Large amounts that all have `channel = 'wholesale'`, or a cooler that runs on the hottest days, do not.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Words
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.axes import short_number
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.columns.wording import Condition, spoken_list
from oddduck.udfs.detector.counts import keys_of
from oddduck.udfs.detector.rows import Rows, Sample, sorted_values

_MAJORITY = 0.6  # of a population's rows are odd, and of the odd rows belong to it
_MOST_LABELS = 12  # a sentence has to list them
_FEW_VALUES = 30  # of a number, which then serve as labels
UNUSABLE = np.inf  # stands for a cell that explains nothing, as NULL may
_BRIEF = 0.1  # of the table's time; a label that lasts no longer, such as a batch's, marks an incident


@dataclass(frozen=True, eq=False)
class Population:
    """The rows that have one of some labels, or else lie beyond a bound."""

    feature: Feature
    keys: Words = field(default_factory=lambda: np.empty(0, np.uint64))  # of the labels
    labels: tuple[str | None, ...] = ()  # none where a model may not hold them
    bound: float = math.nan
    is_upper: bool = False

    def holds(self, values: Floats) -> Bools:
        if len(self.keys):
            return np.isin(keys_of([values]), self.keys)
        return (values > self.bound if self.is_upper else values < self.bound) & np.isfinite(values)

    def has(self, rows: Rows) -> Bools:
        return rows.memo(self, lambda: self.holds(rows.values[self.feature.index]))

    @cached_property
    def condition(self) -> Condition:
        """Selects its rows. There is no SQL if its labels are not known."""
        wording = self.feature.wording
        if not len(self.keys):
            return wording.beyond(self.bound, self.is_upper)
        tests = [wording.nullness(True) if label is None else wording.equal(label) for label in self.labels]
        labels = spoken_list([wording.quoted(label) for label in self.labels], "or") or "that of this row"
        return Condition(f"{wording.name} is {labels}", " OR ".join(each.sql for each in tests))

    @cached_property
    def complement(self) -> Condition:
        """Selects all other rows."""
        words = self.condition.words.replace(f"{self.feature.name} is ", f"{self.feature.name} not ", 1)
        return Condition(words, f"NOT coalesce({self.condition.sql}, false)")


class _Fit(NamedTuple):
    gain: float  # the odd rows that it covers, less the ordinary ones
    population: Population


def population_among(sample: Sample, is_odd: Bools, barred: Collection[Feature]) -> Population | None:
    """Find the population that accounts for some rows of the sample."""
    odd = np.flatnonzero(is_odd)
    count = len(odd) * sample.population / sample.count
    return population_of([values[odd] for values in sample.values], count, sample, barred)


def population_of(
    odd: Sequence[Floats], count: float, sample: Sample, barred: Collection[Feature]
) -> Population | None:
    """Find the population that accounts for `count` rows of the table, of which `odd` is a [feature, row] sample."""
    if len(odd[0]) < FEWEST_PEERS:
        return None
    weight = sample.population / sample.count * len(odd[0]) / count  # of a sampled row, in rows of `odd`
    fits: list[_Fit] = []
    for feature in sample.features:
        if feature in barred or feature.is_constant or feature is sample.group:
            continue
        own = odd[feature.index]
        if feature.is_amount:  # a refund turns several columns negative, and none of them explains it
            own = np.where(own < 0, UNUSABLE, own)
        if feature.is_label or (feature.role is Role.NUMBER and sample.distinct_count(feature) <= _FEW_VALUES):
            fits += _by_labels(feature, own, sample, weight)
        if feature.role is Role.NUMBER:
            fits += _by_bound(feature, own, sample.ordered(feature), weight)
    return max(fits, key=lambda each: each.gain).population if fits else None


def _by_labels(feature: Feature, odd: Floats, sample: Sample, weight: float) -> Iterator[_Fit]:
    codes, counts = np.unique(odd[odd != UNUSABLE], return_counts=True)
    ordered = sample.ordered(feature)
    sampled = np.searchsorted(ordered, codes, "right") - np.searchsorted(ordered, codes)
    sampled[np.isnan(codes)] = (sample.count - len(ordered)) * feature.is_label
    totals = weight * (sampled + (not sample.is_whole))  # a sample may just have missed a row
    pure = np.flatnonzero((counts >= _MAJORITY * totals) & (sampled >= FEWEST_PEERS))
    pure = np.sort(pure[np.argsort(-counts[pure], kind="stable")[:_MOST_LABELS]])
    if counts[pure].sum() < _MAJORITY * len(odd) or _is_brief(sample, feature, codes[pure]):
        return
    is_withheld = sample.purpose.for_new_rows and feature.is_private
    labels = () if is_withheld else tuple(sample.label(feature, code) for code in codes[pure].tolist())
    gain = 2 * counts[pure].sum() - totals[pure].sum() - len(pure) / 2  # the fewer labels, the plainer
    yield _Fit(gain, Population(feature, keys_of([codes[pure]]), labels))


def _is_brief(sample: Sample, feature: Feature, codes: Floats) -> bool:
    is_member = np.isin(keys_of([sample.values[feature.index]]), keys_of([codes]))
    for time in sample.features:
        if time.role is Role.TIME and len(own := sorted_values(sample.values[time.index][is_member])):
            return bool(np.ptp(own) < _BRIEF * np.ptp(sample.ordered(time)))
    return False


def _by_bound(feature: Feature, odd: Floats, ordered: Floats, weight: float) -> Iterator[_Fit]:
    """Find a bound beyond which most rows are odd, by trying each odd row's value on either side."""
    for sign in (1, -1):
        own, everyone = sorted_values(sign * odd[odd != UNUSABLE]), sign * ordered[::sign]
        firsts = np.searchsorted(everyone, own)
        covered, totals = len(own) - np.searchsorted(own, own), weight * (len(everyone) - firsts)
        is_fit = (covered >= _MAJORITY * np.maximum(totals, len(odd))) & (firsts > len(everyone) / 2)
        if is_fit.any():
            gains = np.where(is_fit, 2 * covered - totals - 1, -np.inf)  # a label that does as well is plainer
            best = gains.argmax()
            bound = sign * short_number(everyone[firsts[best] - 1], own[best])
            yield _Fit(gains[best], Population(feature, bound=bound, is_upper=sign > 0))
