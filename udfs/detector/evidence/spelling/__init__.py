"""A rare label that is a much commoner one, misspelt: `Germnay`, `FRANCE`, `Spain ` with a space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.catalog import Vocabulary, is_written_freely, labels_of
from oddduck.udfs.detector.check import Check, Proposal, Settlement, Unchecked
from oddduck.udfs.detector.columns.characters import LETTER, matches
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.evidence.spelling.checks import Misspellings, NewMisspellings
from oddduck.udfs.detector.evidence.spelling.lexicon import Lexicon
from oddduck.udfs.detector.evidence.spelling.witness import witness_for
from oddduck.udfs.detector.evidence.spelling.words import misspelt_words
from oddduck.udfs.detector.rows import Rows, Sample

NAME = "spelling"
VERSION = 1
CHECKS = (NewMisspellings,)

_TYPED_SHARE = 0.1  # with so many of its rows in rare labels, a column was typed by hand, not picked from a list
_LONG_LIST = 50  # labels; among more, a variant that is itself common shows that nobody keeps them to one style


def propose(sample: Sample) -> Sequence[Proposal]:
    texts = [each for each in sample.features if is_written_freely(each) and each.reading.is_hashed]
    return [_Proposal(each) for each in texts if not each.is_secret and _may_have_words(sample, each)]


def _may_have_words(sample: Sample, feature: Feature) -> bool:
    """Whether a column may hold words. An identifier has none, and its values are too many to hold."""
    return feature.is_label or bool(matches(sample.texts(feature).distinct[:100], f"{LETTER} {LETTER}").any())


@dataclass(frozen=True)
class _Proposal(Proposal):
    feature: Feature

    def new_summary(self) -> Vocabulary:
        return Vocabulary()

    def measure(self, rows: Rows, summary: Vocabulary) -> None:
        summary.add_labels(labels_of(rows, self.feature))

    def settle(self, summary: Vocabulary, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        feature, labels = self.feature, summary.labels()
        if summary.counts.has_overflowed:
            return [
                Unchecked(f"spelling of {feature.name}", f"it has over {summary.counts.limit:,} values", (feature,))
            ]
        common = labels.where(labels.counts >= FEWEST_PEERS)
        is_list = bool(common.counts.sum() >= (1 - _TYPED_SHARE) * labels.counts.sum())
        by_label = (
            Lexicon(common.texts, common.counts).misspellings(labels, labels.counts)
            if feature.role is not Role.IDENTIFIER
            else {}
        )
        found = by_label | misspelt_words(labels)
        has_second_style = any(each.is_second_style for each in found.values())
        is_list &= not (has_second_style and len(common.keys) > _LONG_LIST)
        for_model = None
        if sample.purpose.for_new_rows and len(common.keys) and len(labels.keys) > 1 and not feature.is_private:
            right = labels.keys[~np.isin(labels.keys, np.array(list(found), np.uint64))]
            for_model = NewMisspellings(feature, is_list, tuple(common.texts.to_pylist()), common.counts, right)
        witness = witness_for(sample, feature) if by_label else None
        return [Misspellings(feature, is_list, found, witness, for_model)] if found or for_model else []
