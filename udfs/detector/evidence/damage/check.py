"""What the checks for known damage share."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.detector.check import FLAG_SCORE, CellCheck, Cells, Hit, Hits, Precedence, Settled
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Row, Rows

_SCORE = 2.25 * FLAG_SCORE  # certain, but less urgent than a lone gross error


@dataclass(frozen=True, eq=False)
class Damage(CellCheck):
    evidence = "damage"
    basis = Basis.DAMAGE
    precedence = Precedence.CELL

    @property
    @abstractmethod
    def claim(self) -> str:
        """The words that name the damage, after the column's name."""

    @property
    @abstractmethod
    def rule(self) -> str | None: ...

    @abstractmethod
    def damaged(self, rows: Rows) -> Ints: ...

    @abstractmethod
    def repaired(self, row: Row) -> str | None:
        """The value that the cell had, if it can be told."""

    def judge(self, rows: Rows) -> Hits:
        found = self.damaged(rows)
        return Hits(found, np.full(len(found), _SCORE))

    def cells(self, hit: Hit) -> Cells:
        return Cells([self.feature])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        claim = f"{self.feature.name} {self.claim}"
        return Finding(f"damage: {claim}", claim, self.rule)

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        text, repaired = f"{hit.row.says(self.feature)}, which {self.claim}", self.repaired(hit.row)
        if repaired is None or self.feature.is_secret:
            return Clause(text)
        return Clause(f"{text}; repaired, it is {self.feature.wording.quoted(repaired)}", repaired, suggestion=repaired)


@dataclass(frozen=True)
class Screening(Settled):
    """Keeps later kinds from learning from damaged numbers."""

    outcome: Damage

    def screen(self, rows: Rows) -> dict[Feature, Bools]:
        feature = self.outcome.feature
        if feature.reading.is_hashed or feature.is_label:
            return {}
        is_damaged = np.zeros(rows.count, bool)
        is_damaged[self.outcome.damaged(rows)] = True
        return {feature: is_damaged}
