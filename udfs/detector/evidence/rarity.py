"""A rare NULL or label, which is only mentioned; and for a stored model, a label that training never saw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints, Words
from oddduck.udfs.columns.roles import UNUSED_ROLES, Role
from oddduck.udfs.detector.check import FLAG_SCORE, NO_HITS, CellCheck, Check, Hit, Hits, Precedence, Proposal
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.counts import NO_KEY, Counts, KeyIndex, keys_of
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Row, Rows, Sample
from oddduck.udfs.detector.summaries import Additive
from oddduck.udfs.profile.tally import MOST_CATEGORIES

NAME = "rarity"
VERSION = 1
RARE = 0.02  # of the rows
_RARE_IS_NOT_WRONG = 1.2  # taken off the score that a count would earn, as the overall distance counts it too
_MOST_SCORE = 0.75 * FLAG_SCORE
_NOTABLE = 1.0
_ROWS_PER_LABEL = 20  # on average, in a set of labels that is closed


@dataclass
class _Tally(Additive):
    """Counts a column's rows, its NULLs and, for a label, each of its values."""

    rows: int = 0
    nulls: int = 0
    labels: Counts = field(default_factory=lambda: Counts(MOST_CATEGORIES))

    def add(self, rows: Rows, feature: Feature, counted: Bools | slice, with_labels: bool) -> None:
        values = rows.raw[feature.index][counted]
        self.rows += len(values)
        self.nulls += int(np.count_nonzero(np.isnan(values)))
        if with_labels:
            self.labels.add(_keys(rows, feature)[counted])


@dataclass(frozen=True, eq=False)
class _Rarity(CellCheck):
    rows: int
    unflagged: int = field(default=0, kw_only=True)  # of those rows

    evidence = NAME
    is_chance = True
    precedence = Precedence.CONTEXT
    needs_review = False

    def new_tally(self) -> _Tally:
        return _Tally()

    def tally(self, rows: Rows, is_flagged: Bools, tally: _Tally) -> None:
        tally.add(rows, self.feature, ~is_flagged if is_flagged.any() else slice(None), isinstance(self, RareLabel))

    def tallied(self, tally: _Tally) -> Self:
        return replace(self, unflagged=tally.rows)

    def _clause(self, row: Row, alike: int, verb: str) -> Clause:
        """Word how few rows are like this one, given that `alike` of the unflagged rows are."""
        is_counted = not (row.is_new or row.is_flagged)
        among, peers, matching = row.peer_group(), self.unflagged - is_counted, alike - is_counted
        few = "none" if not matching else f"only {matching:,}" if matching < RARE * peers else f"{matching:,}"
        text = f"{row.says(self.feature)}, {verb} {few} of {row.peers(peers, among)}"
        return Clause(text, None, among.sql or None, peers, matching=matching)


@dataclass(frozen=True, eq=False)
class RareNull(_Rarity):
    """A NULL among values, or a value among NULLs."""

    nulls: int
    unflagged_nulls: int = 0

    def judge(self, rows: Rows) -> Hits:
        if self._is_null_rare and not math.isnan(rows.sizes[self.feature.index]):
            return NO_HITS
        is_null = np.isnan(rows.raw[self.feature.index])
        [found] = (is_null if self._is_null_rare else ~is_null).nonzero()
        if not len(found):
            return NO_HITS
        alike = min(self.nulls, self.rows - self.nulls)
        score = math.log10(max(self.rows, 1) / max(alike, 1)) - _RARE_IS_NOT_WRONG / 2
        return Hits(found, np.full(len(found), min(score, _MOST_SCORE)))

    def tallied(self, tally: _Tally) -> Self:
        return replace(self, unflagged=tally.rows, unflagged_nulls=tally.nulls)

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        state = f"{self.feature.name} is {'NULL' if self._is_null_rare else 'not NULL'}"
        return Finding(f"{NAME}: {state}", f"{state}, which is rare")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        if self._is_null_rare:
            return self._clause(hit.row, self.unflagged_nulls, "as in")
        return self._clause(hit.row, self.unflagged - self.unflagged_nulls, "and has a value in")

    @property
    def _is_null_rare(self) -> bool:
        return 2 * self.nulls < self.rows


@dataclass(frozen=True, eq=False)
class _Vocabulary(_Rarity):
    keys: Words
    counts: Ints

    def __post_init__(self) -> None:
        if not 0 < len(self.keys) == len(self.counts) or self.counts.min() < 1 or self.rows < 1:
            raise ValueError("labels do not match their counts")

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    def places(self, rows: Rows) -> Ints:
        """Each row's place among the labels; -1 for NULL, and for a label that was not counted."""
        return rows.memo(self, lambda: self._index.places(_keys(rows, self.feature)))


@dataclass(frozen=True, eq=False)
class RareLabel(_Vocabulary):
    unflagged_counts: Ints

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unflagged_counts.shape != self.counts.shape:
            raise ValueError("labels do not match their counts")

    @cached_property
    def _scores(self) -> Floats:
        """Each label's score, by the share of rows with one as rare. It must be much rarer than the usual label."""
        ordered = np.sort(self.counts)
        running = ordered.cumsum()
        as_rare = running[np.searchsorted(ordered, self.counts, "right") - 1]
        usual = ordered[np.searchsorted(running, running[-1] / 2)]
        rarities = np.minimum(self.rows / as_rare, (usual / self.counts) ** 2)
        discount = _RARE_IS_NOT_WRONG * (1 + (self.feature.role is Role.FLAG))  # flags exist to mark rare events
        return np.append(np.minimum(np.log10(rarities) - discount, _MOST_SCORE), 0)

    def judge(self, rows: Rows) -> Hits:
        if self._scores.max() < _NOTABLE:
            return NO_HITS
        scores = self._scores[self.places(rows)]
        found = np.flatnonzero(scores >= _NOTABLE)
        return Hits(found, scores[found])

    def tallied(self, tally: _Tally) -> Self:
        return replace(self, unflagged=tally.rows, unflagged_counts=tally.labels.of(self.keys))

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        return Finding(f"{NAME}: {self.feature.name} is rare", f"{self.feature.name} has a rare value")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        return self._clause(hit.row, self.unflagged_counts.item(self.places(hit.row.rows)[hit.row.place]), "as in")

    def remark(self, row: Row) -> Clause | None:
        place = self.places(row.rows).item(row.place)
        return self._clause(row, self.unflagged_counts.item(place), "as in") if place >= 0 else None


@dataclass(frozen=True, eq=False)
class UnseenLabel(_Vocabulary):
    is_complete: bool = True  # a migrated model may know only some of its training labels

    is_always_told = True

    def new_tally(self) -> Any:
        return None  # flagged rows have been seen too

    def judge(self, rows: Rows) -> Hits:
        if not self.is_complete:
            return NO_HITS
        found = np.flatnonzero((self.places(rows) < 0) & (_keys(rows, self.feature) != NO_KEY))
        is_closed = self.counts.min() >= FEWEST_PEERS and self.rows >= _ROWS_PER_LABEL * len(self.keys)
        # Good and Turing: a new label is about as likely as one that was seen once.
        score = math.log10(self.rows / (np.count_nonzero(self.counts == 1) + 1)) - _RARE_IS_NOT_WRONG
        return Hits(found, np.full(len(found), FLAG_SCORE + 1 if is_closed else min(max(score, 0), _MOST_SCORE)))

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        equal = self.feature.wording.equal(hit.row.text(self.feature) or "")
        claim = f"{hit.row.says(self.feature)}, which is unseen in training"
        return Finding(f"unseen: {equal.words}", claim, None if self.feature.is_secret else equal.sql)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        among = hit.row.peer_group()
        text = f"{hit.row.says(self.feature)}, which is unseen in {hit.row.peers(self.rows, among)}"
        return Clause(text, None, among.sql or None, self.rows, matching=0)


@dataclass(frozen=True)
class _Proposal(Proposal):
    feature: Feature

    def new_summary(self) -> _Tally:
        return _Tally()

    def measure(self, rows: Rows, summary: _Tally) -> None:
        summary.add(rows, self.feature, slice(None), self.feature.is_label)

    def settle(self, summary: _Tally, sample: Sample, earlier: Sequence[Check]) -> Sequence[Check]:
        feature, rows, found = self.feature, summary.rows, list[Check]()
        alike = min(summary.nulls, rows - summary.nulls)
        # Text that holds no number is a matter of its format.
        if alike < RARE * rows and (alike or sample.purpose.for_new_rows) and not feature.reading.notation:
            found.append(RareNull(feature, rows, summary.nulls))
        keys, counts = summary.labels.items()
        if len(keys) > 1:
            found.append(RareLabel(feature, rows, keys, counts, counts))
        is_bound_to_grow = feature.role is Role.KEY and len(keys) and counts.min() < FEWEST_PEERS
        if sample.purpose.for_new_rows and len(keys) and not is_bound_to_grow:
            found.append(UnseenLabel(feature, rows, keys, counts))
        return found


CHECKS = (RareNull, RareLabel, UnseenLabel)


def propose(sample: Sample) -> Sequence[Proposal]:
    for_new_rows = sample.purpose.for_new_rows
    features = [each for each in sample.features if each.role not in (*UNUSED_ROLES, Role.EMPTY)]
    return [
        _Proposal(each)
        for each in features
        if each is not sample.group and (each.is_label or each.has_nulls or for_new_rows)
    ]


def _keys(rows: Rows, feature: Feature) -> Words:
    return rows.memo(("keys", feature.index), lambda: keys_of([rows.values[feature.index]]))
