"""A value that stands for "unknown": -999 among numbers, or `Select` among labels.

`columns/placeholders.py` finds those among numbers, and every other check sees NULL in their place.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.bands.column_check import ColumnCheck
from oddduck.udfs.detector.catalog import all_texts, is_written_freely, rows_matching
from oddduck.udfs.detector.check import FLAG_SCORE, CellCheck, Check, Hit, Hits, Precedence, Proposal, Settled
from oddduck.udfs.detector.columns.characters import matches
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.columns.placeholders import is_telltale
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows, Sample

NAME = "placeholder"
VERSION = 1
_SCORE = 2 * FLAG_SCORE  # certain, but less urgent than a lone gross error
_PROMPT = r"(?i)^\W*((please )?(select|choose)( one| an? \w+)?|(enter|type) .* here|lorem ipsum.*|placeholder)\W*$"
_NOTHING = r"^(NONE|UNKNOWN|MISSING|DEFAULT|UNDEFINED|TEST|DUMMY|X{3,})$"


@dataclass(frozen=True, eq=False)
class Placeholder(ColumnCheck):
    is_usual: bool = False  # most rows have a placeholder
    is_pile: bool = True  # more than a few have; a rare 0 may be a true one

    evidence = NAME
    basis = Basis.SYMPTOM
    precedence = Precedence.CELL

    def compute(self, rows: Rows) -> Floats:
        return rows.raw[self.feature.index]

    def judge(self, rows: Rows) -> Hits:
        found = np.flatnonzero(np.isin(self.compute(rows), self.feature.placeholders))
        return Hits(found, np.full(len(found), _SCORE))

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        """Rest a hit on damage if programs write its value for unknown, unless that is how most rows say "none"."""
        variants = np.searchsorted(self.feature.placeholders, self.compute(rows)[hits.rows])
        is_telltale_of = np.array([is_telltale(each, self.feature.kind) for each in self.feature.placeholders])
        other = Basis.SYMPTOM if self.is_pile else Basis.HABIT
        return Grounds(np.where(is_telltale_of[variants] & (not self.is_usual), Basis.DAMAGE, other), variants)

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        wording, value = self.feature.wording, hit.row.value(self.feature)
        text = wording.text(value, 15)
        claim = f"{wording.name} is {text}, which looks like a placeholder for a missing value"
        return Finding(f"{NAME}: {wording.name} = {text}", claim, wording.compared("=", value))

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        clause, opening = self.comparison(hit.row, 0), hit.row.says(self.feature)
        return clause._replace(text=clause.text.replace(opening, f"{opening}, a placeholder", 1))


@dataclass(frozen=True, eq=False)
class PlaceholderLabel(CellCheck):
    regex: str

    evidence = NAME
    basis = Basis.SYMPTOM
    precedence = Precedence.CELL

    def judge(self, rows: Rows) -> Hits:
        found = rows_matching(rows, self.feature, self.regex)
        return Hits(found, np.full(len(found), _SCORE))

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        equal = self.feature.wording.equal(hit.row.text(self.feature) or "")
        return Finding(f"{NAME}: {equal.words}", self.describe(hit, cell).text, equal.sql)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        return Clause(f"{hit.row.says(self.feature)}, which looks like a placeholder for a missing value", "a value")


CHECKS = (Placeholder, PlaceholderLabel)


def propose(sample: Sample) -> Sequence[Proposal]:
    checks = [_among_numbers(sample, each) for each in sample.features if each.placeholders]
    labels = [_among_labels(sample, each) for each in sample.of_role(Role.CATEGORY) if is_written_freely(each)]
    return [Settled(check) for check in (*checks, *labels) if check]


def _among_numbers(sample: Sample, feature: Feature) -> Check:
    rows = int(np.isin(sample.raw[feature.index], feature.placeholders).sum())
    is_pile = rows * sample.population >= FEWEST_PEERS * sample.count
    return Placeholder(feature, is_usual=2 * rows > sample.count, is_pile=is_pile)


def _among_labels(sample: Sample, feature: Feature) -> Check | None:
    """Make a check for labels such as `Select`. `NONE` counts only where most labels are not in capitals."""
    texts = all_texts(sample, feature)
    regex = f"(?:{_PROMPT})|{_NOTHING}" if matches(texts, "[a-z]").mean() > 0.5 else _PROMPT
    is_needed = sample.purpose.for_new_rows or matches(texts, regex).any()
    return PlaceholderLabel(feature, regex) if is_needed else None
