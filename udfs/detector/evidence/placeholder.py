"""A value that stands for "unknown", such as -999. `columns/placeholders.py` finds these, and others see NULL."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector.bands.column_check import ColumnCheck
from oddduck.udfs.detector.check import FLAG_SCORE, Clause, Finding, Hit, Hits, Precedence, Proposal, Settled
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.rows import Rows, Sample

NAME = "placeholder"
VERSION = 1
_SCORE = 2 * FLAG_SCORE  # certain, but less urgent than a lone gross error


@dataclass(frozen=True, eq=False)
class Placeholder(ColumnCheck):
    evidence = NAME
    precedence = Precedence.CELL

    def compute(self, rows: Rows) -> Floats:
        return rows.raw[self.feature.index]

    def judge(self, rows: Rows) -> Hits:
        found = np.flatnonzero(np.isin(self.compute(rows), self.feature.placeholders))
        return Hits(found, np.full(len(found), _SCORE))

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        wording, value = self.feature.wording, hit.row.value(self.feature)
        text = wording.text(value, 15)
        claim = f"{wording.name} is {text}, which looks like a placeholder for a missing value"
        return Finding(f"{NAME}: {wording.name} = {text}", claim, wording.compared("=", value))

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        clause, opening = self.comparison(hit.row, 0), hit.row.says(self.feature)
        return clause._replace(text=clause.text.replace(opening, f"{opening}, a placeholder", 1))


CHECKS = (Placeholder,)


def propose(sample: Sample) -> Sequence[Proposal]:
    return [Settled(Placeholder(feature)) for feature in sample.features if feature.placeholders]
