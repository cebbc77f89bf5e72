"""A number that is the same in all but a few rows: the dependency that has no key."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddduck.udfs.arrays import Bools
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.calibrate import scores_of_odds
from oddduck.udfs.detector.check import CellCheck, Check, Hit, Hits, Precedence, Proposal
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.exceptions import Exceptions
from oddduck.udfs.detector.exhibits import Majority
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows, Sample

_GLANCE = 32  # rows, in which most columns already vary
_MOST_STRAYS = 0.02  # of the rows


@dataclass(frozen=True, eq=False)
class Constant(CellCheck):
    evidence = "dependency"
    basis = Basis.HABIT
    precedence = Precedence.CONTEXT  # a value that is far as well is better told by its range

    usual: float
    spared: tuple[float, ...]
    agreeing: int = 0
    strays: int = 0

    def is_stray(self, rows: Rows) -> Bools:
        values = rows.values[self.feature.index]
        return ~np.isin(values, (self.usual, *self.spared)) & ~np.isnan(values)

    def judge(self, rows: Rows) -> Hits:
        found = np.flatnonzero(self.is_stray(rows))
        return Hits(found, scores_of_odds(np.full(len(found), _MOST_STRAYS * self.agreeing / max(self.strays, 1))))

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        wording = self.feature.wording
        unequal = [wording.compared("<>", each) for each in (self.usual, *self.spared)]
        rule = " AND ".join(filter(None, [*unequal, self.feature.presence.sql]))
        claim = f"{wording.name} has an odd value, where nearly all rows have {wording.text(self.usual, 15)}"
        return Finding(
            f"dependency: {wording.name} is not constant", claim, rule, instance=hit.row.instance(self.feature)
        )

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        usual = self.feature.wording.text(self.usual, 15)
        rows = hit.row.others(self.agreeing)
        exhibit = Majority(usual, self.agreeing, True)
        return Clause(f"{hit.row.says(self.feature)}, but it is {usual} in {rows}", usual, exhibit=exhibit)


def constants_of(sample: Sample) -> list[Proposal]:
    numbers = [each for each in sample.features if each.role in (Role.NUMBER, Role.CODE)]
    checks = [_draft(sample, each) for each in numbers if each.kind in (Kind.INTEGER, Kind.NUMBER)]
    return [_Proposal(check) for check in checks if check]


def _draft(sample: Sample, feature: Feature) -> Constant | None:
    glance = sample.values[feature.index][:_GLANCE].tolist()
    if len({each for each in glance if each == each}) > _GLANCE // 4 or not len(sample.ordered(feature)):
        return None
    usual = float(np.median(sample.ordered(feature)))
    # 0 is "none" and a whole 1 is "a single one": what departs from them is a count or an amount, not an error.
    if usual == 0 or (usual == 1 and feature.decimals == 0):
        return None
    spared = [0.0, usual - 1, usual + 1] if hints_of(feature.name).is_year else [0.0]
    values = sample.values[feature.index]
    strays = values[Constant(feature, usual, tuple(spared)).is_stray(sample)]
    is_one_sided = len(strays) >= FEWEST_PEERS and len(np.unique(strays > usual)) == 1  # it is a floor or a cap
    if (
        (is_one_sided and feature.is_measure)
        or feature.common == usual
        or len(strays) > 3 * _MOST_STRAYS * sample.count
    ):
        return None
    return Constant(feature, usual, tuple(spared))


@dataclass(frozen=True)
class _Proposal(Proposal):
    check: Constant

    def new_summary(self) -> Exceptions:
        return Exceptions()

    def measure(self, rows: Rows, summary: Exceptions) -> None:
        summary.add(rows.values[self.check.feature.index] == self.check.usual, self.check.is_stray(rows))

    def settle(self, summary: Exceptions, sample: Sample, earlier: Sequence[Check]) -> Sequence[Check]:
        if not summary.are_few(_MOST_STRAYS):
            return []
        return [replace(self.check, agreeing=summary.keeping, strays=summary.breaking)]
