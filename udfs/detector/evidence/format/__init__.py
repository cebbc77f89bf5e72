"""A value that breaks its column's form: a word among numbers, `SK-1` among `SK-00123`, `n/a`, `MÃ¼nchen`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from oddduck.udfs.arrays import Ints
from oddduck.udfs.detector.catalog import is_written_freely, labels_of
from oddduck.udfs.detector.check import Check, Proposal, Settlement
from oddduck.udfs.detector.columns.characters import matches
from oddduck.udfs.detector.columns.feature import FEWEST_FOR_RULES, FEWEST_PEERS, Feature
from oddduck.udfs.detector.counts import Counts
from oddduck.udfs.detector.decide.ruling import MOST_WRONG
from oddduck.udfs.detector.evidence.format.checks import Format
from oddduck.udfs.detector.evidence.format.flaws import Flaw, flaws_of, row_flaws
from oddduck.udfs.detector.evidence.format.patterns import READABLE, Pattern, pattern_of
from oddduck.udfs.detector.evidence.format.precision import Precision, precisions_of
from oddduck.udfs.detector.evidence.format.shapes import mask_keys
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.detector.summaries import Additive
from oddduck.udfs.profile.tally import MOST_CATEGORIES

NAME = "format"
VERSION = 1
CHECKS = (Format, Precision)

_ROWS_STUDIED = 4000  # enough to show a second coding scheme that one label in 300 follows
_MOST_BLANK = 0.05  # of the rows; in more, a word for "no value" is how the column writes NULL
_VARIED = 0.01  # with so many rows in other schemes, a column has no one form


def propose(sample: Sample) -> Sequence[Proposal]:
    if sample.population < FEWEST_FOR_RULES:
        return []
    texts = filter(is_written_freely, sample.features)
    proposals = [_Proposal(feature, _pattern(sample, feature), _repeats(sample, feature)) for feature in texts]
    return [*proposals, *precisions_of(sample)]


def _pattern(sample: Sample, feature: Feature) -> Pattern | None:
    if not feature.reading.is_hashed:
        return READABLE
    indices, distinct = sample.texts(feature)
    counts = np.bincount(indices[:_ROWS_STUDIED] + 1, minlength=len(distinct) + 1)[1:]
    texts, counts = distinct.filter(counts > 0), counts[counts > 0]
    is_sound = flaws_of(texts) == Flaw.NONE
    return pattern_of(texts.filter(is_sound), counts[is_sound]) if counts[is_sound].sum() >= FEWEST_FOR_RULES else None


def _repeats(sample: Sample, feature: Feature) -> bool:
    return feature.reading.notation is not None and FEWEST_PEERS * sample.distinct_count(feature) <= sample.count


@dataclass
class _Summary(Additive):
    rows: Ints = field(default_factory=lambda: np.zeros(len(Flaw), np.int64))  # with each flaw
    masks: Counts = field(default_factory=lambda: Counts(MOST_CATEGORIES))  # of the misshapen rows


@dataclass(frozen=True)
class _Proposal(Proposal):
    feature: Feature
    pattern: Pattern | None
    may_have_words: bool  # as codes among its numbers, like POST among product numbers or Trace for rainfall

    def new_summary(self) -> _Summary:
        return _Summary()

    def measure(self, rows: Rows, summary: _Summary) -> None:
        labels, flaws = labels_of(rows, self.feature), row_flaws(rows, self.feature, self.pattern)
        summary.rows += np.bincount(flaws, labels.counts, len(Flaw)).astype(np.int64)
        misshapen = labels.where(flaws == Flaw.MISSHAPEN)
        if self.pattern and self.pattern.is_habit:
            summary.masks.add(mask_keys(misshapen.texts), misshapen.counts)
        elif self.may_have_words:
            misshapen = misshapen.where(~matches(misshapen.texts, r"\d"))
            summary.masks.add(misshapen.keys, misshapen.counts)

    def settle(self, summary: _Summary, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        rows, total = summary.rows, summary.rows.sum()
        limits = {Flaw.BLANK: _MOST_BLANK, Flaw.UNKNOWN: _MOST_BLANK, Flaw.GARBLED: 1.0, Flaw.PERCENT: MOST_WRONG}
        if self.pattern:
            limits[Flaw.MISSHAPEN] = self.pattern.most_breaking
        judged = tuple(flaw for flaw, share in limits.items() if rows[flaw] <= max(share * total, 1))
        if not (sample.purpose.for_new_rows or rows[list(judged)].any()):
            return []
        masks, copies = summary.masks.items()
        least = (
            FEWEST_PEERS
            if not self.may_have_words
            else max(FEWEST_PEERS, total / sample.distinct_count(self.feature) / 2)
        )
        is_scheme = copies >= least  # errors scatter
        is_varied = bool(copies[is_scheme].sum() > _VARIED * total)
        return [Format(self.feature, self.pattern, judged, rows, masks[is_scheme], is_varied)]
