"""An infinite value. Its row scores infinity, and no other check sees that cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.detector.check import NO_HITS, Cells, Check, Hit, Hits, Precedence, Proposal, Settled
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows, Sample

NAME = "infinity"
VERSION = 1


@dataclass(frozen=True, eq=False)
class Infinity(Check):
    evidence = "range"
    basis = Basis.DAMAGE
    precedence = Precedence.CELL

    @property
    def reads(self) -> Sequence[Feature]:
        return ()

    def judge(self, rows: Rows) -> Hits:
        if not rows.infinite:
            return NO_HITS
        is_infinite = np.isinf([rows.raw[feature.index] for feature in rows.infinite])
        found = np.flatnonzero(is_infinite.any(axis=0))
        firsts = np.array([feature.index for feature in rows.infinite])[is_infinite[:, found].argmax(axis=0)]
        return Hits(found, np.full(len(found), np.inf), (firsts,))

    def cells(self, hit: Hit) -> Cells:
        return Cells([hit.row.rows.features[hit.facts[0]]])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        assert cell
        return Finding(f"range: {cell.name} is infinite", f"{cell.name} is infinite", f"isinf({cell.wording.sql})")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        assert cell
        return Clause(f"{cell.name} is {'-' * (hit.row.value(cell) < 0)}infinity", "a finite value")


CHECKS = (Infinity,)


def propose(sample: Sample) -> Sequence[Proposal]:
    return [Settled(Infinity())]
