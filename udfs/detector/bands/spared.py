"""Rows that a check leaves alone, because a label explains why they stand apart."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.detector.columns.explanation import FEWEST_PEERS, explanation_of
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import Condition, spoken_list
from oddduck.udfs.detector.rows import Rows, Sample


@dataclass(frozen=True, eq=False)
class Spared:
    feature: Feature
    codes: Floats
    labels: tuple[str, ...]  # each has five rows or more, so a model may hold it

    def holds(self, rows: Rows) -> Bools:
        return rows.memo(self, lambda: np.isin(rows.values[self.feature.index], self.codes))

    @cached_property
    def others(self) -> Condition:
        wording = self.feature.wording
        is_spared = " OR ".join(wording.equal(label).sql for label in self.labels)
        labels = spoken_list([wording.quoted(label) for label in self.labels], "or")
        return Condition(f"{wording.name} other than {labels}", f"NOT coalesce({is_spared}, false)")


def spared_among(sample: Sample, is_odd: Bools) -> Spared | None:
    """The labels, if any, that account for the odd rows of the sample."""
    if np.count_nonzero(is_odd) < FEWEST_PEERS:
        return None
    features = [each for each in sample.features if each.is_label and not each.is_constant and each is not sample.group]
    found = explanation_of(is_odd, [sample.values[each.index] for each in features])
    if found is None:
        return None
    feature = features[found.place]
    labels = [_label(sample, feature, code) for code in found.codes.tolist()]
    return Spared(feature, found.codes, tuple(labels))


def _label(sample: Sample, feature: Feature, code: float) -> str:
    if not feature.reading.is_hashed or (feature.field.kind is Kind.INTEGER and abs(code) < 2**31):
        return feature.wording.text(code, 17)
    texts = sample.texts(feature)
    return texts.distinct[texts.indices[(sample.values[feature.index] == code).argmax()]].as_py()
