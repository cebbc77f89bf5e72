"""Judges and words misspellings: those that a table holds, and those that new rows may bring."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Ints, Words
from oddduck.udfs.detector.calibrate import scores_of_odds
from oddduck.udfs.detector.catalog import LabelCounts, labels_of, rows_with
from oddduck.udfs.detector.check import NO_HITS, Check, Clause, Finding, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.counts import KeyIndex
from oddduck.udfs.detector.evidence.spelling.lexicon import Lexicon
from oddduck.udfs.detector.evidence.spelling.slips import Misspelling, Slip
from oddduck.udfs.detector.rows import Rows


@dataclass(frozen=True, eq=False)
class _Spelling(Check):
    evidence = "spelling"
    precedence = Precedence.CELL

    feature: Feature

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.feature]

    @property
    def rule(self) -> str | None:
        return None

    @abstractmethod
    def among(self, labels: LabelCounts) -> Mapping[int, Misspelling]:
        """By their keys. There may be others too."""

    def judge(self, rows: Rows) -> Hits:
        labels = labels_of(rows, self.feature)
        found = self._found(rows)
        if not found:
            return NO_HITS
        places, chosen = rows_with(rows, self.feature, np.isin(labels.keys, np.fromiter(found, np.uint64)))
        keys = labels.keys[chosen]
        odds = np.array([found[key].odds for key in keys.tolist()])
        return Hits(places, scores_of_odds(odds), [keys])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        name = self.feature.name
        return Finding(
            f"spelling: {name}", f"{name} looks like a misspelling of a much commoner label or word", self.rule
        )

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        found = self._found(hit.row.rows)[int(hit.facts[0])]
        quoted = self.feature.wording.quoted
        opening = f"{hit.row.says(self.feature)}, which looks like"
        if found.word:
            text = f"{opening} a misspelling: {found.meant_copies:,} labels have the word {quoted(found.word)}"
            return Clause(text, found.meant, suggestion=found.meant)
        what = "another way to write" if found.slip is Slip.STYLE else "a misspelling of"
        rows = f"{found.meant_copies:,} {'training ' * hit.row.is_new}rows"
        text = f"{opening} {what} {quoted(found.meant)}, the label of {rows}"
        return Clause(text, found.meant, suggestion=found.meant)

    def _found(self, rows: Rows) -> Mapping[int, Misspelling]:
        return rows.memo(self, lambda: self.among(labels_of(rows, self.feature)))


@dataclass(frozen=True, eq=False)
class NewMisspellings(_Spelling):
    """Compares each label that the training rows do not vouch for with their common ones."""

    common: tuple[str, ...]
    counts: Ints
    right: Words  # the keys of the training labels that are not misspelt
    minds_style: bool

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(pa.array(self.common, pa.large_string()), self.counts)

    @cached_property
    def _right(self) -> KeyIndex:
        return KeyIndex(self.right)

    def among(self, labels: LabelCounts) -> Mapping[int, Misspelling]:
        unknown = labels.where(self._right.places(labels.keys) < 0)
        found = self._lexicon.misspellings(unknown, np.ones(len(unknown.keys), np.int64))
        return {key: each for key, each in found.items() if self.minds_style or each.slip is not Slip.STYLE}


@dataclass(frozen=True, eq=False)
class Misspellings(_Spelling):
    found: Mapping[int, Misspelling]
    for_model: NewMisspellings | None

    @cached_property
    def rule(self) -> str | None:
        return self.feature.wording.one_of([each.label for each in self.found.values()])

    def among(self, labels: LabelCounts) -> Mapping[int, Misspelling]:
        return self.found

    def stored(self) -> Check | None:
        return self.for_model
