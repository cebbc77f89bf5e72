"""A value that breaks its column's form: a word among numbers, `SK-1` among `SK-00123`, `n/a`, `MÃ¼nchen`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Ints, Words
from oddduck.udfs.detector.catalog import is_written_freely, labels_of
from oddduck.udfs.detector.check import Check, Proposal
from oddduck.udfs.detector.columns.characters import matches
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.counts import Counts
from oddduck.udfs.detector.evidence.format.checks import Format
from oddduck.udfs.detector.evidence.format.flaws import Flaw, flaws_of, row_flaws
from oddduck.udfs.detector.evidence.format.patterns import READABLE, Pattern, pattern_of
from oddduck.udfs.detector.evidence.format.precision import Precision, precisions_of
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.profile.tally import MOST_CATEGORIES

NAME = "format"
VERSION = 1
CHECKS = (Format, Precision)

_FEWEST_ROWS = 20  # that show a form
_ROWS_STUDIED = 4000  # enough to show a second coding scheme that one label in 300 follows
# Beyond these shares of the rows, a word for "no value" is how the column writes NULL, and a flaw is its custom.
_MOST_FLAWED = {Flaw.BLANK: 0.05, Flaw.UNKNOWN: 0.02, Flaw.PERCENT: 0.1, Flaw.GARBLED: 0.5}
_FEWEST_COPIES = 5  # of a label that is written on purpose
_ESTABLISHED_SHARE = 0.02  # of the rows; so many are enough beside a few very common labels
_FEWEST_FOR_A_SCHEME = 10  # labels; fewer can share a shape by chance, so any other that repeats is believed
_REPEATING = 3  # copies of the median label, in a column of labels rather than identifiers


def propose(sample: Sample) -> Sequence[Proposal]:
    if sample.population < _FEWEST_ROWS:
        return []
    texts = filter(is_written_freely, sample.features)
    proposals = [_Proposal(feature, _pattern(sample, feature), sample.purpose.for_new_rows) for feature in texts]
    return [*proposals, *precisions_of(sample)]


def _pattern(sample: Sample, feature: Feature) -> Pattern | None:
    if not feature.reading.is_hashed:
        return READABLE
    indices, distinct = sample.texts(feature)
    counts = np.bincount(indices[:_ROWS_STUDIED] + 1, minlength=len(distinct) + 1)[1:]
    texts, counts = distinct.filter(counts > 0), counts[counts > 0]
    is_sound = flaws_of(texts) == Flaw.NONE
    return pattern_of(texts.filter(is_sound), counts[is_sound]) if counts[is_sound].sum() >= _FEWEST_ROWS else None


@dataclass
class _Summary:
    rows: Ints = field(default_factory=lambda: np.zeros(len(Flaw), np.int64))  # with each flaw
    sound: Counts = field(default_factory=lambda: Counts(MOST_CATEGORIES))
    misshapen: Counts = field(default_factory=lambda: Counts(MOST_CATEGORIES))

    def merge(self, other: Self) -> None:
        self.rows += other.rows
        self.sound.merge(other.sound)
        self.misshapen.merge(other.misshapen)


@dataclass(frozen=True)
class _Proposal(Proposal):
    feature: Feature
    pattern: Pattern | None
    for_new_rows: bool

    def new_summary(self) -> _Summary:
        return _Summary()

    def measure(self, rows: Rows, summary: _Summary) -> None:
        labels, flaws = labels_of(rows, self.feature), row_flaws(rows, self.feature, self.pattern)
        summary.rows += np.bincount(flaws, labels.counts, len(Flaw)).astype(np.int64)
        if self.pattern is None or summary.sound.has_overflowed:
            return
        is_sound, misshapen = flaws == Flaw.NONE, labels.where(flaws == Flaw.MISSHAPEN)
        summary.sound.add(labels.keys[is_sound], labels.counts[is_sound])
        if not self.pattern.is_habit:  # only a word can be a code among numbers, as is Trace for rainfall
            misshapen = misshapen.where(~matches(misshapen.texts, r"\d"))
        summary.misshapen.add(misshapen.keys, misshapen.counts)

    def settle(self, summary: _Summary, earlier: Sequence[Check]) -> Sequence[Check]:
        rows = summary.rows
        limits = _MOST_FLAWED | {Flaw.MISSHAPEN: self.pattern.most_breaking if self.pattern else 0.0}
        judged = tuple(flaw for flaw, share in limits.items() if share and rows[flaw] <= max(share * rows.sum(), 1))
        if not (self.for_new_rows or rows[list(judged)].any()):
            return []
        established = _established(summary, self.pattern is not None and self.pattern.is_habit)
        return [Format(self.feature, self.pattern, judged, rows, established)]


def _established(summary: _Summary, is_habit: bool) -> Words:
    """The misshapen labels that are as much in use as the column's others, such as POST among product codes."""
    usual = summary.sound.items()[1]
    keys, copies = summary.misshapen.items()
    typical = np.median(usual) if len(usual) else 0
    enough = max(_FEWEST_COPIES, min(typical / 2, _ESTABLISHED_SHARE * usual.sum()))
    if is_habit and len(usual) < _FEWEST_FOR_A_SCHEME:
        enough = _REPEATING
    return keys[(copies >= enough) & (typical >= _REPEATING)]
