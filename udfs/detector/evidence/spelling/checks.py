"""Judges and words misspellings: those that a table holds, and those that new rows may bring."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools, Ints, Words
from oddduck.udfs.detector.calibrate import scores_of_odds
from oddduck.udfs.detector.catalog import LabelCounts, labels_of, rows_with
from oddduck.udfs.detector.check import NO_HITS, CellCheck, Check, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.reading import text_codes
from oddduck.udfs.detector.columns.wording import near_difference
from oddduck.udfs.detector.counts import KeyIndex
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.evidence.spelling.lexicon import Lexicon
from oddduck.udfs.detector.evidence.spelling.slips import Misspelling, Slip, is_code
from oddduck.udfs.detector.evidence.spelling.witness import Witness
from oddduck.udfs.detector.exhibits import Majority
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows


@dataclass(frozen=True, eq=False)
class _Spelling(CellCheck):
    evidence = "spelling"
    precedence = Precedence.CELL
    needs_review = False

    minds_style: bool  # its labels come from a list, so that another way to write one splits its group

    @property
    def rule(self) -> str | None:
        return None

    @abstractmethod
    def among(self, labels: LabelCounts) -> Mapping[int, Misspelling]:
        """Find those of some labels that are misspelt, by their keys. There may be others too."""

    def testimony(self, rows: Rows, places: Ints, slips: Sequence[Misspelling]) -> tuple[Bools, Bools]:
        """Whether the rest of each row bears its slip out, and whether it speaks against it."""
        return np.zeros(len(places), bool), np.zeros(len(places), bool)

    def judge(self, rows: Rows) -> Hits:
        labels = labels_of(rows, self.feature)
        found = self._found(rows)
        if not found:
            return NO_HITS
        places, chosen = rows_with(rows, self.feature, np.isin(labels.keys, np.fromiter(found, np.uint64)))
        keys = labels.keys[chosen]
        slips = [found[key] for key in keys.tolist()]
        is_borne_out, is_refuted = self.testimony(rows, places, slips)
        is_style = np.array([each.slip is Slip.STYLE for each in slips], bool)
        is_refuted |= ~is_borne_out & ~np.array([each.is_likely for each in slips], bool)
        is_borne_out &= ~np.array([is_code(each.meant) for each in slips], bool)
        is_sure = is_borne_out | np.array([each.is_sure for each in slips], bool)
        is_habit = np.array([each.is_second_style for each in slips], bool)
        is_minded = is_style & self.minds_style
        is_padded = np.array([each.label.strip() == each.meant for each in slips], bool)
        answers = [is_minded & ~is_habit, is_minded | is_padded, is_style | (is_refuted & ~is_sure), is_sure]
        basis = np.select(answers, [Basis.LAW, Basis.HABIT, Basis.STYLE, Basis.LAW], Basis.HABIT)
        return Hits(places, scores_of_odds(np.array([each.odds for each in slips])), [keys, basis])

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        return Grounds(hits.facts[1])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        name = self.feature.name
        claim = f"{name} looks like a slip for a commoner label or word"
        return Finding(f"spelling: {name}", claim, self.rule, instance=hit.row.instance(self.feature))

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        found = self._found(hit.row.rows)[int(hit.facts[0])]
        quoted = self.feature.wording.quoted
        # Padding is never put back, however many rows have it.
        is_safe = found.meant == found.meant.strip() if found.slip is Slip.STYLE else hit.facts[1] == Basis.LAW
        suggestion = found.meant if is_safe else None
        own = hit.row.text(self.feature) or ""
        opening = f"{self.feature.name} is {quoted(near_difference(own, found.meant))}, which looks like"
        if found.word:
            text = f"{opening} a misspelling: {found.meant_copies:,} labels have the word {quoted(found.word)}"
            exhibit = Majority(f"labels with the word {quoted(found.word)}", found.meant_copies)
            return Clause(text, found.meant, suggestion=suggestion, exhibit=exhibit)
        what = "another way to write" if found.slip is Slip.STYLE else "a misspelling of"
        rows = f"{found.meant_copies:,} {'training ' * hit.row.is_new}rows"
        text = f"{opening} {what} {quoted(near_difference(found.meant, own))}, the label of {rows}"
        return Clause(text, found.meant, suggestion=suggestion, exhibit=Majority(found.meant, found.meant_copies, True))

    def _found(self, rows: Rows) -> Mapping[int, Misspelling]:
        return rows.memo(self, lambda: self.among(labels_of(rows, self.feature)))


@dataclass(frozen=True, eq=False)
class NewMisspellings(_Spelling):
    """Compares each label that the training rows do not vouch for with their common ones."""

    common: tuple[str, ...]
    counts: Ints
    right: Words  # the keys of the training labels that are not misspelt

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(pa.array(self.common, pa.large_string()), self.counts)

    @cached_property
    def _right(self) -> KeyIndex:
        return KeyIndex(self.right)

    def among(self, labels: LabelCounts) -> Mapping[int, Misspelling]:
        unknown = labels.where(self._right.places(labels.keys) < 0)
        return self._lexicon.misspellings(unknown, np.ones(len(unknown.keys), np.int64))


@dataclass(frozen=True, eq=False)
class Misspellings(_Spelling):
    found: Mapping[int, Misspelling]
    witness: Witness | None
    for_model: NewMisspellings | None

    @cached_property
    def rule(self) -> str | None:
        return self.feature.wording.one_of([each.label for each in self.found.values()])

    def among(self, labels: LabelCounts) -> Mapping[int, Misspelling]:
        return self.found

    def testimony(self, rows: Rows, places: Ints, slips: Sequence[Misspelling]) -> tuple[Bools, Bools]:
        if self.witness is None:
            return super().testimony(rows, places, slips)
        meant = text_codes(pa.array([each.meant for each in slips], pa.large_string()))
        meant[[each.word is not None for each in slips]] = np.nan  # no other row need have that label
        return self.witness.testimony(meant, rows.raw[self.witness.feature.index][places])

    def stored(self) -> Check | None:
        return self.for_model
