"""Judges and words the flaws of a text column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Ints, Words
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.detector.calibrate import scores_of_odds
from oddduck.udfs.detector.catalog import labels_of, rows_with
from oddduck.udfs.detector.check import Check, Clause, Finding, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.evidence.format.flaws import REGEXES, Flaw, repaired, row_flaws
from oddduck.udfs.detector.evidence.format.patterns import READABLE, Pattern
from oddduck.udfs.detector.rows import Rows
from oddduck.udfs.sqlgen.literals import identifier, string

_STAND_INS = (Flaw.BLANK, Flaw.UNKNOWN)


@dataclass(frozen=True, eq=False)
class Format(Check):
    evidence = "format"
    precedence = Precedence.CELL

    feature: Feature
    pattern: Pattern | None
    judged: tuple[Flaw, ...]  # the others are this column's custom
    rows: Ints  # with each flaw
    established: Words  # the keys of misshapen labels that are in ordinary use

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.feature]

    def judge(self, rows: Rows) -> Hits:
        flaws = row_flaws(rows, self.feature, self.pattern)
        is_wrong = np.isin(flaws, self.judged)
        if len(self.established):
            is_wrong &= ~np.isin(labels_of(rows, self.feature).keys, self.established)
        places, labels = rows_with(rows, self.feature, is_wrong)
        odds = self.rows.sum() / np.maximum(self.rows[flaws[labels]], 1)
        return Hits(places, scores_of_odds(odds), [flaws[labels]])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        flaw, name = Flaw(hit.facts[0]), self.feature.name
        if flaw in _STAND_INS:
            rule = " OR ".join(self._has(each) for each in _STAND_INS if each in self.judged and self._shows(each))
            return Finding(f"format: {name} has no value", f"{name} holds text that stands for no value", rule)
        if flaw is Flaw.GARBLED:
            return Finding(f"format: {name} is garbled", f"{name} was read in the wrong encoding", self._has(flaw))
        if flaw is Flaw.PERCENT:
            return Finding(f"format: {name} has %", f"{name} has a percent sign, unlike the rest", self._percent_rule())
        return Finding(f"format: {name}", f"{name} is not {self._noun}", self._misshapen_rule())

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        flaw, row = Flaw(hit.facts[0]), hit.row
        percentages = self.rows[Flaw.PERCENT] * (flaw is not Flaw.PERCENT)
        sound, present = int(self.rows[Flaw.NONE] + percentages), int(self.rows.sum())
        suggestion = repaired(row.text(self.feature) or "", flaw, self.pattern)
        values = f"{sound:,} of the {present:,} {'training ' * row.is_new}values"
        if flaw is Flaw.GARBLED:
            rest = "which was read in the wrong encoding"
        elif flaw is Flaw.PERCENT:
            rest = f"but {values} are numbers without a percent sign"
        elif flaw in _STAND_INS:
            rest = "which stands for no value"
        else:
            rest = f"which is not {self._noun}, unlike {values}"
        expected = self._noun if self.pattern and flaw is not Flaw.GARBLED else suggestion
        return Clause(f"{row.says(self.feature)}, {rest}", expected, suggestion=suggestion)

    @property
    def _noun(self) -> str:
        if self.pattern == READABLE and self.feature.kind in (Kind.DATE, Kind.TIMESTAMP):
            return "a date" if self.feature.kind is Kind.DATE else "a date and time"
        return self.pattern.noun if self.pattern else ""

    def _shows(self, flaw: Flaw) -> bool:
        return flaw is Flaw.BLANK or (self.pattern is not None and not self.pattern.is_loose)

    def _has(self, flaw: Flaw) -> str:
        return f"regexp_matches({identifier(self.feature.field)}, {string(REGEXES[flaw])})"

    def _misfit(self) -> str:
        column = identifier(self.feature.field)
        if self.pattern is None or self.pattern == READABLE:
            return f"{column} IS NOT NULL AND {self.feature.wording.sql} IS NULL"
        return f"NOT regexp_full_match({column}, {string(self.pattern.regex)})"

    def _percent_rule(self) -> str:
        return f"{self._has(Flaw.PERCENT)} AND NOT ({self._misfit()})"

    def _misshapen_rule(self) -> str | None:
        if len(self.established):
            return None
        others = [self._has(flaw) for flaw in (*_STAND_INS, Flaw.GARBLED) if self.rows[flaw]]
        return " AND NOT ".join([self._misfit(), *others])
