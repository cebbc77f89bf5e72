"""Judges and words the flaws of a text column."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Ints, Words
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.detector.calibrate import scores_of_odds
from oddduck.udfs.detector.catalog import LabelCounts, labels_of, rows_with
from oddduck.udfs.detector.check import NO_HITS, CellCheck, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.characters import matches
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.evidence.format.flaws import REGEXES, RESIDUE, Flaw, repaired, row_flaws
from oddduck.udfs.detector.evidence.format.patterns import READABLE, Pattern
from oddduck.udfs.detector.evidence.format.shapes import mask_keys
from oddduck.udfs.detector.exhibits import Majority
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows
from oddduck.udfs.profile.numbers import MISSING
from oddduck.udfs.sqlgen.literals import identifier, string

_STAND_INS = (Flaw.BLANK, Flaw.UNKNOWN)
_DELIBERATE = r"(?i)^\s*(|--?|[\x{2013}\x{2014}?.*]|\?+|n/a|n\.a\.|\\n)\s*$"  # how people write that there is no value
_NAME = "^(Nan|NAN|Null)$"  # of a town, a fund and a person
_STRAY_LETTER = r"^[^a-z]*([A-Z]{2}[a-z]|[a-z][A-Z]{2}|[A-LN-Z\d][a-z][A-Z\d])[^a-z]*$"  # in a word of capitals
_REMARK = r"^\D*$|\d\s*[+/(]|\d\D*\s\D*(\d|\s\S)"  # words, or a number with more to it: 300+, 2013 (1888), 30 to 60
_NOUNS = {Kind.DATE: "a date", Kind.TIMESTAMP: "a date and time", Kind.TIME: "a time", Kind.INTERVAL: "a duration"}
_SPAN = r"^\D*$|\d[-/.]\d+[-/.]\d+\D+\d+[-/.]\d+[-/.]\d"  # words, or two dates
_BOUND = r"^[<>≤≥]=? ?[\d.]+$"  # a laboratory's limit, or a questionnaire's first answer
_SHAPES = "In a shape, 9 stands for a digit, A or a for a letter, and X for either."
_CUSTOM = 0.01  # of the rows; in more, remarks among numbers are written on purpose
_LONE = 0.003  # of the rows; a form that no more break is meant to be kept


@dataclass(frozen=True, eq=False)
class Format(CellCheck):
    evidence = "format"
    precedence = Precedence.CELL

    pattern: Pattern | None
    judged: tuple[Flaw, ...]  # the others are this column's custom
    rows: Ints  # with each flaw
    established: Words  # the keys of misshapen masks, or labels, that are in ordinary use
    is_varied: bool = False  # so many rows have those that one more shape is no news

    def judge(self, rows: Rows) -> Hits:
        flaws = row_flaws(rows, self.feature, self.pattern)
        is_wrong = np.isin(flaws, self.judged)
        if not is_wrong.any():
            return NO_HITS
        basis = np.zeros(len(flaws), np.int64)
        basis[is_wrong] = self._bases(labels_of(rows, self.feature).where(is_wrong), flaws[is_wrong])
        places, labels = rows_with(rows, self.feature, is_wrong)
        odds = self.rows.sum() / np.maximum(self.rows[flaws[labels]], 1)
        return Hits(places, scores_of_odds(odds), [flaws[labels], basis[labels]])

    def _bases(self, labels: LabelCounts, flaws: Ints) -> Ints:
        """What the objection to each flawed label rests on."""
        pattern, texts = self.pattern, labels.texts
        is_strict = pattern is not None and not pattern.is_loose
        misfit = np.where(is_strict, Basis.LAW, np.where(matches(texts, _STRAY_LETTER), Basis.HABIT, Basis.STYLE))
        is_established = np.isin(labels.keys, self.established)
        misfit[is_established] = Basis.STYLE
        if pattern == READABLE and self.rows[Flaw.MISSHAPEN] > max(_CUSTOM * self.rows.sum(), FEWEST_PEERS):
            is_remark = matches(texts, _REMARK if self._noun == READABLE.noun else _SPAN)
            misfit = np.where(is_remark, Basis.STYLE, np.minimum(misfit, Basis.HABIT))
        if pattern and pattern.is_habit and is_strict:
            is_scheme = np.isin(mask_keys(texts), self.established) | is_established
            is_fragment = pattern.are_cut(texts) if self.is_varied else pattern.are_fragments(texts)
            is_harmless = (self.is_varied | is_scheme | pattern.are_extensions(texts)) & ~is_fragment
            is_lone = self.rows[Flaw.MISSHAPEN] <= max(_LONE * self.rows.sum(), 1)
            misfit = np.where(is_harmless, Basis.STYLE, np.where(is_lone | is_fragment, Basis.LAW, Basis.HABIT))
        misfit[matches(texts, _BOUND)] = Basis.STYLE
        is_stand_in = np.isin(flaws, _STAND_INS)
        is_deliberate = matches(texts, _NAME) | (matches(texts, _DELIBERATE) & (not is_strict))
        stand_in = np.select([matches(texts, RESIDUE), is_deliberate], [Basis.DAMAGE, Basis.STYLE], Basis.HABIT)
        if pattern == READABLE:
            stand_in[matches(texts, MISSING)] = Basis.STYLE  # they are read as NULL, as they are in a file
        return np.select(
            [flaws == Flaw.GARBLED, is_stand_in, flaws == Flaw.PERCENT], [Basis.DAMAGE, stand_in, Basis.HABIT], misfit
        )

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        flaws, basis = hits.facts
        return Grounds(basis, flaws)

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        flaw, name = Flaw(hit.facts[0]), self.feature.name
        if flaw in _STAND_INS:
            rule = " OR ".join(self._has(each) for each in _STAND_INS if each in self.judged and self._shows(each))
            if self._shows(Flaw.UNKNOWN):  # a code that fits the pattern stands for itself
                rule = f"({rule}) AND {self._misfit()}"
            found = Finding(f"format: {name} has no value", f"{name} holds text that stands for no value", rule)
        elif flaw is Flaw.GARBLED:
            found = Finding(f"format: {name} is garbled", f"{name} was read in the wrong encoding", self._has(flaw))
        elif flaw is Flaw.PERCENT:
            rule = f"{self._has(flaw)} AND {self._misfit()}"
            found = Finding(f"format: {name} has %", f"{name} has a percent sign, unlike most", rule)
        else:
            # Many more values may break a loose pattern, and pass.
            verb = "stands out as" if self.pattern and self.pattern.is_loose else "is"
            found = Finding(f"format: {name}", f"{name} {verb} not {self._noun}", self._misshapen_rule())
        return found._replace(instance=hit.row.instance(self.feature))

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        flaw, row = Flaw(hit.facts[0]), hit.row
        percentages = self.rows[Flaw.PERCENT] * (flaw is not Flaw.PERCENT)
        sound = int(self.rows[Flaw.NONE] + percentages)
        suggestion = None if self.feature.is_secret else repaired(row.text(self.feature) or "", flaw, self.pattern)
        values = row.others(sound, "values")
        expected, exhibit = self._noun, None
        if flaw is Flaw.GARBLED:
            rest, expected = "which was read in the wrong encoding", suggestion or ""
        elif flaw is Flaw.PERCENT:
            rest = f"but {values} are numbers without a percent sign"
            exhibit = Majority("without a percent sign", sound)
        elif flaw in _STAND_INS:
            rest = "which stands for no value"
            expected = "a value" if self.pattern and self.pattern.is_loose else expected
        else:
            rest = f"which is not {self._noun}, unlike {values}"
            is_shape = self.pattern is not None and self.pattern.is_habit and not self.pattern.is_loose
            exhibit = Majority(self._noun, sound, legend=_SHAPES * is_shape)
        return Clause(f"{row.says(self.feature)}, {rest}", expected or None, suggestion=suggestion, exhibit=exhibit)

    @property
    def _noun(self) -> str:
        if self.pattern == READABLE:
            return _NOUNS.get(self.feature.kind, READABLE.noun)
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

    def _misshapen_rule(self) -> str:
        others = [self._has(flaw) for flaw in (*_STAND_INS, Flaw.GARBLED, Flaw.PERCENT) if self.rows[flaw]]
        return " AND NOT ".join([self._misfit(), *others])
