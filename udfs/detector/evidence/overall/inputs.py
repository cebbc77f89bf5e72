"""What the overall distance reads of a column: its magnitude, the rarity of its label, or both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.counts import KeyIndex
from oddduck.udfs.detector.evidence.overall.coordinates import FEWEST_ROWS
from oddduck.udfs.detector.evidence.overall.shapes import require_shape
from oddduck.udfs.detector.rows import Rows, sorted_values

_MOST_CODES = 32  # so few whole numbers may well be codes, of which a rare one is odd though it lies between others
_RARE_ROWS = 2  # stands for the count of any label that is too rare to be stored


@dataclass(frozen=True, eq=False)
class Rarities:
    """How many times the commonest label's count halves to reach a label's. Labels about as common are alike."""

    feature: Feature
    labels: Floats
    halvings: Floats  # of each label, and last of any other

    def __post_init__(self) -> None:
        require_shape(self.labels, np.float64, len(self.labels))
        require_shape(self.halvings, np.float64, len(self.labels) + 1)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.labels.view(np.uint64))

    def of(self, rows: Rows) -> Floats:
        values = rows.values[self.feature.index] + 0.0  # -0.0 has other bits
        found = self.halvings[self._index.places(values.view(np.uint64))]
        found[np.isnan(values)] = np.nan
        return found


def has_magnitude(feature: Feature) -> bool:
    return feature.is_measure or (feature.role is Role.FLAG and not feature.reading.is_hashed)


def magnitudes(rows: Rows, feature: Feature) -> Floats:
    """A circle is opened into a line."""
    return rows.levels(feature) if feature.scale.period else rows.values[feature.index]


def rarities(sample: Rows, feature: Feature) -> Rarities | None:
    is_label = feature.is_label and not has_magnitude(feature)
    if not is_label and not (feature.role is Role.NUMBER and feature.decimals == 0):
        return None
    labels, counts = np.unique(sorted_values(sample.values[feature.index]) + 0.0, return_counts=True)
    is_kept = counts >= FEWEST_ROWS
    if not is_kept.any() or not (is_label or 2 < len(labels) <= _MOST_CODES):
        return None
    halvings = np.floor(np.log2(counts.max() / np.append(counts[is_kept], _RARE_ROWS)))
    return Rarities(feature, labels[is_kept], halvings)
