"""Cells that hold another column's value, because the two were swapped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role, name_words
from oddduck.udfs.detector.check import Hits
from oddduck.udfs.detector.columns.axes import short_number
from oddduck.udfs.detector.columns.distribution import FEWEST_FOR_SHAPE
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.counts import keys_of
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.decide.populations import Population
from oddduck.udfs.detector.evidence.damage.check import Damage
from oddduck.udfs.detector.rows import Row, Rows, Sample

_TOGETHER = 0.8  # of the rows in which one cell is out of place have the other out of place too
_FEWEST_SWAPPED = 3  # rows; among many pairs of columns, one or two fit by chance
_MOST_COLUMNS = 40  # of each type are paired


@dataclass(frozen=True, eq=False)
class Swapped(Damage):
    own: Population  # the values that this column has no business with
    other: Population  # the same for the column that they belong in

    basis = Basis.SYMPTOM

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.feature, self.other.feature]

    @property
    def claim(self) -> str:
        return f"belongs in {self.other.feature.name}"

    @property
    def rule(self) -> str | None:
        return None if len(self.own.keys) else f"{self.own.condition.sql} AND {self.other.condition.sql}"

    def damaged(self, rows: Rows) -> Ints:
        own, other = (each.holds(rows.raw[each.feature.index]) for each in (self.own, self.other))
        return np.flatnonzero(own & other)

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        return Grounds(Basis.HABIT if self._may_be_reversed else self.basis)

    def repaired(self, row: Row) -> str | None:
        is_alike = self.feature.field.sql_type == self.other.feature.field.sql_type
        return row.text(self.other.feature) if is_alike and not self._may_be_reversed else None

    @property
    def _may_be_reversed(self) -> bool:
        """Whether the labels may be the two ends of something that can run either way, as from_port and to_port are."""
        shared = set(name_words(self.feature.name)) & set(name_words(self.other.feature.name))
        return self.feature.is_label and bool(shared)


def swaps(sample: Sample) -> Iterator[Damage]:
    numbers = [
        each for each in sample.of_role(Role.NUMBER) if _has_far_values(sample.ordered(each)) and each.common != 0
    ]
    middles = {each: np.quantile(sample.ordered(each), [0.4, 0.6]) for each in numbers[:_MOST_COLUMNS]}
    for lesser, greater in permutations(middles, 2):
        if middles[lesser][1] < middles[greater][0]:
            yield from _of_numbers(sample, lesser, greater)
    labels = [each for each in sample.of_role(Role.CATEGORY) if each.kind is Kind.TEXT][:_MOST_COLUMNS]
    counted = {each: np.unique(sample.ordered(each), return_counts=True) for each in labels}
    codes, columns = np.unique(np.concatenate([[], *(codes for codes, _ in counted.values())]), return_counts=True)
    sharing = [each for each in labels if np.isin(counted[each][0], codes[columns > 1]).any()]
    for one, other in permutations(sharing, 2):
        yield from _of_labels(sample, one, other, counted)


def _has_far_values(ordered: Floats) -> bool:
    """Whether the column has a gap that is wider than the middle of its values."""
    return (
        len(ordered) >= FEWEST_FOR_SHAPE
        and np.diff(ordered).max() > np.ptp(ordered[len(ordered) * 2 // 5 : len(ordered) * 3 // 5]) > 0
    )


def _of_numbers(sample: Sample, lesser: Feature, greater: Feature) -> list[Swapped]:
    """Find swaps between two columns of numbers. The strays of each must lie apart, among the other's values."""
    low, high = sample.values[lesser.index], sample.values[greater.index]
    is_swapped, is_kept = low > high, low < high
    if not 0 < np.count_nonzero(is_swapped) < np.count_nonzero(is_kept):
        return []
    ordinary_low, ordinary_high = (np.quantile(each[is_kept], [0.01, 0.99]) for each in (low, high))
    bound = (ordinary_low[1] + ordinary_high[0]) / 2
    if not ordinary_high[0] - ordinary_low[1] >= min(np.ptp(ordinary_low), np.ptp(ordinary_high)) > 0:
        return []
    fitting = np.count_nonzero(_is_near(high, ordinary_low) & _is_near(low, ordinary_high))
    fewest = 1 if hints_of(lesser.name).degrees and hints_of(greater.name).degrees else _FEWEST_SWAPPED
    if fitting < max(_TOGETHER * np.count_nonzero((low > bound) | (high < bound)), fewest):
        return []
    bound = short_number(0.51 * ordinary_low[1] + 0.49 * ordinary_high[0], bound)
    too_high, too_low = Population(lesser, bound=bound, is_upper=True), Population(greater, bound=bound)
    return [Swapped(lesser, too_high, too_low), Swapped(greater, too_low, too_high)]


def _is_near(values: Floats, ends: Floats) -> Bools:
    return np.abs(values - ends.mean()) <= np.ptp(ends)


def _of_labels(
    sample: Sample, one: Feature, other: Feature, counted: dict[Feature, tuple[Floats, Ints]]
) -> list[Swapped]:
    """Find swaps between two columns of labels. A label belongs in the column that has it more often."""
    (own_codes, own_counts), (other_codes, other_counts) = counted[one], counted[other]
    shared, here, there = np.intersect1d(own_codes, other_codes, assume_unique=True, return_indices=True)
    is_foreign = other_counts[there] >= np.maximum(FEWEST_PEERS, 2 * own_counts[here])
    if not 0 < own_counts[here][is_foreign].sum() <= sample.count / 3:
        return []
    is_away = np.isin(sample.raw[one.index], shared[is_foreign])
    beside = sample.raw[other.index][is_away]
    is_returned = np.isin(beside, shared[own_counts[here] > other_counts[there]])
    # Rows that are seldom out of place otherwise, unlike the two ends of a journey.
    is_plain = np.minimum(own_counts[here], other_counts[there]).sum() <= (3 - _TOGETHER) * is_away.sum()
    if is_returned.mean() < _TOGETHER or not is_plain:
        return []
    own, returned = keys_of([shared[is_foreign]]), keys_of([np.unique(beside[is_returned])])
    return [Swapped(one, Population(one, own), Population(other, returned))]
