"""What the overall distance reads of a column: its magnitude, the rarity of its label, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.check import Check
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.columns.reading import hashed_codes
from oddduck.udfs.detector.counts import KeyIndex
from oddduck.udfs.detector.evidence.overall.shapes import require_shape
from oddduck.udfs.detector.evidence.ranges import Range
from oddduck.udfs.detector.rows import Rows, sorted_values

_MOST_CODES = 32  # so few whole numbers may well be codes, of which a rare one is odd though it lies between others
_RARE_ROWS = 2  # stands for the count of any label that is too rare to be stored


@dataclass(frozen=True, eq=False)
class Magnitude:
    feature: Feature

    def of(self, rows: Rows) -> Floats:
        return rows.levels(self.feature, is_logarithmic=False)


@dataclass(frozen=True, eq=False)
class Rarity:
    """A label's rarity: how often the count of the median row's label halves to reach its own. Common ones have 0."""

    feature: Feature
    labels: Floats
    halvings: Floats  # of each label, and last of any other
    is_hashed: bool = False  # the labels are private numbers, so it holds their hashes

    def __post_init__(self) -> None:
        require_shape(self.labels, np.float64, len(self.labels))
        require_shape(self.halvings, np.float64, len(self.labels) + 1)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.labels.view(np.uint64))

    def of(self, rows: Rows) -> Floats:
        values = rows.values[self.feature.index] + 0.0  # -0.0 has other bits
        labels = hashed_codes(values) if self.is_hashed else values
        found = self.halvings[self._index.places(labels.view(np.uint64))]
        found[np.isnan(values)] = np.nan
        return found


@dataclass(frozen=True, eq=False)
class WithinGroup:
    """A magnitude's place in the band of its `per` group, where many groups share a detector."""

    check: Range

    @property
    def feature(self) -> Feature:
        return self.check.feature

    def of(self, rows: Rows) -> Floats:
        band, places = self.check.band, self.check.places(rows)
        found = (self.check.quantities(rows) - band.centres[places]) / (band.highs - band.lows)[places]
        found[places < 0] = np.nan
        return found


Input = Magnitude | Rarity | WithinGroup


def inputs_of(sample: Rows) -> tuple[Input, ...]:
    """Choose the inputs of each column. Times and parts of dates are context, and have none."""
    magnitudes = [Magnitude(each) for each in sample.features if _has_magnitude(each)]
    return (*magnitudes, *filter(None, (_rarity(sample, each) for each in sample.features)))


def inputs_within_groups(checks: Sequence[Check]) -> tuple[Input, ...]:
    ranges = [each for each in checks if type(each) is Range and each.axes and each.feature.is_measure]
    return tuple({each.feature: WithinGroup(each) for each in ranges}.values())


def matrix_of(inputs: Sequence[Input], rows: Rows) -> Floats:
    """Compute the inputs of some rows, as [input, row]."""
    return np.array([each.of(rows) for each in inputs]).reshape(len(inputs), rows.count)


def _has_magnitude(feature: Feature) -> bool:
    return feature.is_measure or (feature.role is Role.FLAG and not feature.reading.is_hashed)


def _rarity(sample: Rows, feature: Feature) -> Rarity | None:
    is_label = feature.is_label and not _has_magnitude(feature)
    if not is_label and not (feature.role is Role.NUMBER and feature.decimals == 0):
        return None
    labels, counts = np.unique(sorted_values(sample.values[feature.index]) + 0.0, return_counts=True)
    is_kept = counts >= FEWEST_PEERS
    if not is_kept.any() or not (is_label or 2 < len(labels) <= _MOST_CODES):
        return None
    usual = np.median(counts.repeat(counts))
    halvings = np.floor(np.log2(usual / np.append(counts[is_kept], _RARE_ROWS))).clip(0)
    is_hashed = feature.is_private and feature.kind is not Kind.TEXT
    kept = hashed_codes(labels[is_kept]) if is_hashed else labels[is_kept]
    order = np.argsort(kept)  # the order of the numbers would tell of them
    return Rarity(feature, kept[order], halvings[np.append(order, -1)], is_hashed) if halvings.any() else None
