"""A rare label that is a much commoner one, misspelt: `Germnay`, `FRANCE`, `Spain ` with a space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.detector.catalog import LabelCounts, Vocabulary, is_written_freely, labels_of
from oddduck.udfs.detector.check import Check, Proposal
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.evidence.spelling.checks import Misspellings, NewMisspellings
from oddduck.udfs.detector.evidence.spelling.lexicon import LEAST_COPIES, Lexicon
from oddduck.udfs.detector.evidence.spelling.slips import LEAST_RATIO, Misspelling, Slip
from oddduck.udfs.detector.evidence.spelling.words import misspelt_words
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.profile.tally import TextTally

NAME = "spelling"
VERSION = 1
CHECKS = (NewMisspellings,)

# With this share of its rows in rare labels, a column was typed by hand, not picked from a list.
_TYPED_SHARE = 0.1
# In such a column, more labels than this that differ only in style show that nobody minds the style.
_MOST_RESTYLED = 3


def propose(sample: Sample) -> Sequence[Proposal]:
    return [
        _Proposal(feature, sample.purpose.for_new_rows)
        for feature, tally in zip(sample.features, sample.tallies, strict=True)
        if is_written_freely(feature) and feature.reading.is_hashed
        if not (isinstance(tally, TextTally) and tally.distinct is None)
    ]


@dataclass(frozen=True)
class _Proposal(Proposal):
    feature: Feature
    for_new_rows: bool

    def new_summary(self) -> Vocabulary:
        return Vocabulary()

    def measure(self, rows: Rows, summary: Vocabulary) -> None:
        summary.add_labels(labels_of(rows, self.feature))

    def settle(self, summary: Vocabulary, earlier: Sequence[Check]) -> Sequence[Check]:
        labels = summary.labels()
        common = labels.where(labels.counts >= LEAST_COPIES)
        lexicon = Lexicon(common.texts, common.counts)
        found, minds_style = _misspelt_labels(labels, lexicon)
        found = misspelt_words(labels) | found
        for_model = None
        if self.for_new_rows and len(common.keys) and len(labels.keys) > 1:
            right = labels.keys[~np.isin(labels.keys, np.array(list(found), np.uint64))]
            for_model = NewMisspellings(
                self.feature, tuple(common.texts.to_pylist()), common.counts, right, minds_style
            )
        return [Misspellings(self.feature, found, for_model)] if found or for_model else []


def _misspelt_labels(labels: LabelCounts, lexicon: Lexicon) -> tuple[dict[int, Misspelling], bool]:
    """By their keys; and whether case, spaces and punctuation count in this column."""
    rare = labels.where(labels.counts * LEAST_RATIO <= lexicon.counts.max(initial=0))
    found = lexicon.misspellings(rare, rare.counts)
    is_typed = labels.counts.sum() - lexicon.counts.sum() > _TYPED_SHARE * labels.counts.sum()
    if is_typed and sum(each.slip is Slip.STYLE for each in found.values()) > _MOST_RESTYLED:
        return {key: each for key, each in found.items() if each.slip is not Slip.STYLE}, False
    return found, True
