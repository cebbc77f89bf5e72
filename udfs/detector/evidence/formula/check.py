"""Judges and describes rows by a formula."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, read_only
from oddduck.udfs.detector.bands.check import BandCheck, unexpected
from oddduck.udfs.detector.check import Cells, Hit, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import Condition, number_text, spoken_list
from oddduck.udfs.detector.decide.grounds import Amounts, Basis
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.evidence.formula.terms import Term
from oddduck.udfs.detector.exhibits import Reference
from oddduck.udfs.detector.findings import Clause, Extent, Finding, Limit
from oddduck.udfs.detector.rows import Row, Rows
from oddduck.udfs.runtime.compiled import kernel

NAME = "formula"
_DIGITS = 12  # of a weight in SQL; fewer would misplace large values
_ROUGH_DIGITS = 4  # of a prediction that is not exact
_MOST_DIGITS_OFF = 4.1  # from lowest to highest: rounded parts may be two off on either side
SINGLE_PRECISION = 1e-6  # of the values' size


@dataclass(frozen=True, eq=False)
class Formula(BandCheck):
    """A check of a linear relation. Its quantity is the residual: the target, less the constant and weighted terms."""

    target: Term
    terms: tuple[Term, ...]
    weights: tuple[float, ...]
    constant: float
    is_exact: bool = False
    idle: tuple[Feature, ...] = ()  # all 0 in the sample. Where one is not, it may be a term, so nothing is said

    evidence = NAME

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.terms) != len(self.weights) or not all(self.weights):
            raise ValueError("a formula's weights do not match its terms")

    @property
    def precedence(self) -> Precedence:
        return Precedence.LAW if self.is_exact else Precedence.CONTEXT

    @property
    def basis(self) -> Basis:  # type: ignore[override]
        return Basis.TENDENCY if not self.is_exact else Basis.HABIT if self.is_copy else Basis.LAW

    @property
    def is_copy(self) -> bool:
        """Whether it says that two columns are equal. One often is a copy by default, and differs for a reason."""
        return self.weights == (1.0,) and len(self.columns) == 2

    def amounts(self, rows: Rows, places: Ints, centres: Floats, thresholds: Floats) -> Amounts | None:
        if self._wraps:
            return None
        actual, residuals = rows.values[self.target.feature.index][places], self.quantities(rows)[places]
        if self.target.is_logarithm:
            return Amounts(actual, actual * np.exp(centres - residuals), actual * np.exp(thresholds - residuals))
        return Amounts(actual, actual + centres - residuals, actual + thresholds - residuals)

    @property
    def is_total(self) -> bool:
        """Whether the target is the sum or product of the others, but for terms that are seldom used."""
        return all(weight > 0 or term.is_optional for weight, term in zip(self.weights, self.terms, strict=True))

    @cached_property
    def columns(self) -> list[Feature]:
        return list(dict.fromkeys(factor for term in (self.target, *self.terms) for factor in term.factors))

    @cached_property
    def reads(self) -> Sequence[Feature]:
        return list(dict.fromkeys([*self.columns, *self.context]))

    def compute(self, rows: Rows) -> Floats:
        residuals = self.target.values(rows) - self.constant
        for weight, term in zip(self.weights, self.terms, strict=True):
            _subtract(residuals, weight, read_only(term.values(rows)))
        if period := self.target.feature.scale.period:
            residuals -= period * np.rint(residuals / period)
        for feature in self.idle:
            residuals[np.abs(rows.values[feature.index]) > 0] = np.nan
        return residuals

    def cells(self, hit: Hit) -> Cells:
        """Suspect every column of an exact formula, but only the target of a rough one, which predicts no other."""
        suspects = len(self.columns) if self.is_exact else 1
        return Cells(self.reads[:suspects], self.reads[suspects:])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        is_upper, (_, group, residual) = self.threshold(hit)[1], hit.facts
        extent = Extent(Limit.OFF_BY, abs(residual), f"abs({self._residual_sql})")
        if self.is_exact:
            equation = f"{self.target.written(False)} = {self._sum(False, self.constant)}"
            claim = f"{equation} does not hold, though it nearly always does"
            return Finding(f"{NAME}: {equation}", claim, self._rules[2], extent=extent)
        target = self.target.feature
        predicted = self._solved(hit.row, target, residual - self.band.centres.item(group))
        extent = Extent(Limit.OFF_BY, abs(hit.row.value(target) - predicted), self._distance_sql)
        given = spoken_list([each.name for each in self.reads[1:]])
        return unexpected(target, is_upper, given, extent, self._rules[is_upper])

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        assert cell
        row, (_, group, residual) = hit.row, hit.facts
        centre, peers = self.band.centres.item(group), self.peers(row, group)
        predicted, low, high = (self._solved(row, cell, residual - each) for each in (centre, peers.low, peers.high))
        expected = self._shown(cell, predicted, row.value(cell))
        given = [f"{each.name} = {row.quoted(each)}" for each in self.columns if each is not cell]
        among = self.peer_group(row, *self._counted)
        text = f"{row.says(cell)}, but {spoken_list(given)} predict{'s' * (len(given) == 1)} {expected}"
        text += f" (going by {row.peers(peers.rows, among)})"
        low, high = (low, high) if low <= high or cell.scale.period else (high, low)
        clause = Clause(text, expected, among.sql or None, peers.rows)
        if peers.rows and math.isfinite(low + high):
            clause = clause._replace(low=low, high=high, matching=peers.rows)
        if cell is self.target.feature:
            clause = clause._replace(formula=self._prediction_sql(centre))
        clause = clause._replace(exhibit=Reference("predicted", clause.formula, predicted, expected))
        # A total can be worked out again. A part, or one of two columns, is blamed only where other checks point to it.
        is_blamed = (cell is not self.target.feature or (self.is_total and len(self.columns) > 2)) and not self.is_copy
        is_certain = self.is_exact and hit.severity is Severity.ERROR and is_blamed and _is_one_value(cell, low, high)
        return clause._replace(suggestion=expected) if is_certain and not cell.reading.notation else clause

    def _solved(self, row: Row, cell: Feature, excess: float) -> float:
        """The cell's value at which the row's residual would be less by `excess`."""
        if cell is self.target.feature:
            return self.target.value_for(cell, self.target.at(row) - excess, row)
        holders = [
            (weight, term) for weight, term in zip(self.weights, self.terms, strict=True) if cell in term.factors
        ]
        weight, term = holders[0]
        if len(holders) == 1:
            return term.value_for(cell, term.at(row) + excess / weight, row)
        slope = sum(weight / term.value_for(cell, 1.0, row) for weight, term in holders)
        return row.value(cell) + excess / slope if slope else math.nan

    def _shown(self, cell: Feature, predicted: float, actual: float) -> str:
        wording = cell.wording
        if not math.isfinite(predicted):
            return "another value"
        if self.is_exact:
            size = max(abs(actual), abs(predicted), cell.step)
            return wording.text(wording.rounded(round(predicted, 11 - int(math.log10(size)))), 15)
        digits = _ROUGH_DIGITS + int(math.log10(max(abs(predicted) / (abs(actual - predicted) or 1), 1)))
        return wording.text(wording.rounded(predicted), min(digits, 15))

    @cached_property
    def _counted(self) -> list[Condition]:
        """Select the rows that have a residual."""
        terms = [term for term in (self.target, *self.terms) if not term.is_optional]
        positive = [Condition("", term.feature.wording.compared(">", 0.0)) for term in terms if term.is_logarithm]
        present = [factor.presence for term in terms for factor in term.factors]
        return list(dict.fromkeys([*positive, *present, *(Condition("", sql) for sql in self._unless_idle)]))

    @property
    def _unless_idle(self) -> list[str]:
        return [f"coalesce({each.wording.number_sql}, 0) = 0" for each in self.idle]

    @cached_property
    def _rules(self) -> list[str | None]:
        """The SQL rules for the rows below the band, above it, and outside it."""
        if self._wraps:
            return [None] * 3
        digits = 3 if self.is_exact else 7  # the residuals of an exact formula come in whole digits
        low, high = (number_text(each.item(0), digits) for each in (self.band.lows, self.band.highs))
        tests = f"< {low}", f"> {high}", f"NOT BETWEEN {low} AND {high}"
        return [self.rule(f"{self._residual_sql} {test}", *self._unless_idle) for test in tests]

    @cached_property
    def _residual_sql(self) -> str:
        return f"{self.target.written(True)} - ({self._sum(True, self.constant)})"

    @cached_property
    def _distance_sql(self) -> str:
        return f"abs({self.target.feature.wording.number_sql} - ({self._prediction_sql(self.band.centres.item(0))}))"

    @property
    def _wraps(self) -> bool:
        return any(each.scale.period for each in self.columns)

    def _prediction_sql(self, centre: float) -> str | None:
        total = self._sum(True, self.constant + centre)
        return None if self._wraps else f"exp({total})" if self.target.is_logarithm else total

    def _sum(self, as_sql: bool, constant: float) -> str:
        digits = _DIGITS if as_sql else _ROUGH_DIGITS
        parts = [
            (weight < 0, f"{abs(weight):.{digits}g} * " * (abs(weight) != 1) + term.written(as_sql))
            for weight, term in zip(self.weights, self.terms, strict=True)
        ]
        if constant:
            parts.append((constant < 0, f"{abs(constant):.{digits}g}"))
        written = " ".join(f"{'-' if is_negative else '+'} {part}" for is_negative, part in parts)
        return written.removeprefix("+ ")


def _is_one_value(cell: Feature, low: float, high: float) -> bool:
    """Whether a predicted range gives the last digit. A map's projection is exact enough to judge by, yet does not."""
    digit = SINGLE_PRECISION * abs(high) if cell.decimals is None else 10.0**-cell.decimals
    return abs(high - low) <= _MOST_DIGITS_OFF * digit


@kernel
def _subtract(residuals: Floats, weight: float, values: Floats) -> None:
    for row in range(len(residuals)):
        residuals[row] -= weight * values[row]
