"""A number with many more decimals than its column has: it was computed or converted, where the others were read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.calibrate import scores_of_odds
from oddduck.udfs.detector.check import CellCheck, Check, Hit, Hits, Precedence, Proposal
from oddduck.udfs.detector.columns.distribution import were_singles
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.exceptions import Exceptions
from oddduck.udfs.detector.exhibits import Majority
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows, Sample

_MOST_DECIMALS = 3  # of a column that is rounded
_SPARE_DECIMALS = 3  # an exchange rate or a unit price may have a few more than the rest
_MOST_UNROUNDED = 0.02  # of the rows
_FEWEST_VALUES = 20  # among fewer, such as 0, 0.5 and 1, a third is just another fraction
_GLANCE = 32  # rows, in which an unrounded column already shows
_NOISE = 1e-13  # of a value's size; 0.1 + 0.2 is still 0.3
_SINGLE_NOISE = 2e-7  # of a value that was once a FLOAT
_FEW_READINGS = 2520  # divisible by every count up to ten: their mean, such as 10.0333, is as good as they are
_SUM_SIZE = 1e4  # a small value may be the difference of two this large, and have their noise


@dataclass(frozen=True, eq=False)
class Precision(CellCheck):
    evidence = "format"
    basis = Basis.HABIT
    precedence = Precedence.CONTEXT  # a value that is far as well is better told by its range

    decimals: int
    rounded: int = 0
    unrounded: int = 0

    def judge(self, rows: Rows) -> Hits:
        found = np.flatnonzero(_is_unrounded(rows.values[self.feature.index], self.decimals))
        return Hits(found, scores_of_odds(np.full(len(found), _MOST_UNROUNDED * self.rounded / max(self.unrounded, 1))))

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        name = self.feature.name
        return Finding(f"format: {name} is not rounded", f"{name} has far more decimals than in the other rows")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        expected = f"at most {self.decimals} decimal{'s' * (self.decimals > 1)}" if self.decimals else "no decimals"
        rows = hit.row.others(self.rounded)
        exhibit = Majority(expected, self.rounded)
        return Clause(f"{hit.row.says(self.feature)}, but it has {expected} in {rows}", expected, exhibit=exhibit)


def precisions_of(sample: Sample) -> list[Proposal]:
    """Propose a check for each rounded column whose sample holds an unrounded value. Other columns cost nothing."""
    numbers = [each for each in sample.features if each.role is Role.NUMBER]
    doubles = [each for each in numbers if (each.reading.notation or each.field).sql_type == "DOUBLE"]
    checks = [_draft(sample, each) for each in doubles if each.decimals is None]
    return [_Proposal(check) for check in checks if check]


def _draft(sample: Sample, feature: Feature) -> Precision | None:
    values = sample.values[feature.index]
    if _exceeds(values[:_GLANCE], _MOST_DECIMALS).mean() > 1 / 4:
        return None
    if were_singles(values):
        return None
    is_unrounded = _exceeds(values, _MOST_DECIMALS + _SPARE_DECIMALS)
    rest = np.unique(values[~is_unrounded & ~np.isnan(values)])
    decimals = next((each for each in range(_MOST_DECIMALS + 1) if not _exceeds(rest, each).any()), None)
    if decimals is None or len(np.unique(rest.round(decimals))) < _FEWEST_VALUES:
        return None
    return Precision(feature, decimals)


def _is_unrounded(values: Floats, decimals: int) -> Bools:
    is_material = np.abs(values - values.round(decimals)) > _SINGLE_NOISE * np.abs(values)
    is_mean = ~_exceeds(values * _FEW_READINGS, decimals)
    return is_material & ~is_mean & _exceeds(values, decimals + _SPARE_DECIMALS)


def _exceeds(values: Floats, decimals: int) -> Bools:
    return np.abs(values - values.round(decimals)) > _NOISE * np.maximum(np.abs(values), _SUM_SIZE)


@dataclass(frozen=True)
class _Proposal(Proposal):
    check: Precision

    def new_summary(self) -> Exceptions:
        return Exceptions()

    def measure(self, rows: Rows, summary: Exceptions) -> None:
        values, decimals = rows.values[self.check.feature.index], self.check.decimals
        summary.add(~_exceeds(values, decimals) & ~np.isnan(values), _is_unrounded(values, decimals))

    def settle(self, summary: Exceptions, sample: Sample, earlier: Sequence[Check]) -> Sequence[Check]:
        if not summary.are_few(_MOST_UNROUNDED):
            return []
        return [replace(self.check, rounded=summary.keeping, unrounded=summary.breaking)]
