"""What formulas are made of: a column, its logarithm, or the product of two columns."""

import math
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.scales import logarithms
from oddduck.udfs.detector.rows import Row, Rows


@dataclass(frozen=True)
class Term:
    factors: tuple[Feature, ...]  # one or two
    is_logarithm: bool = False
    is_optional: bool = False  # a NULL counts as 0, as in a fee that is seldom charged

    def __post_init__(self) -> None:
        if not self.factors:
            raise ValueError("a term has no column")

    @property
    def feature(self) -> Feature:
        return self.factors[0]

    def values(self, rows: Rows) -> Floats:
        """The term's value in each row; NaN where there is none, as for the logarithm of 0."""
        return rows.memo(self, lambda: self._computed(rows))

    def _computed(self, rows: Rows) -> Floats:
        first, *others = (rows.levels(each) if each.scale.period else rows.values[each.index] for each in self.factors)
        if self.is_logarithm:
            return logarithms(first)
        if self.is_optional:
            return np.where(np.isnan(rows.raw[self.feature.index]), 0, first)
        return first * others[0] if others else first

    def at(self, row: Row) -> float:
        return self.values(row.rows).item(row.place)

    def value_for(self, feature: Feature, wanted: float, row: Row) -> float:
        """The value of one factor at which the term would be `wanted`; NaN if there is none."""
        if self.is_logarithm:
            return math.exp(min(wanted, 709))  # the most that a double holds
        if feature.scale.period:
            return feature.scale.value_at(wanted, is_logarithmic=False)
        other = math.prod(row.value(each) for each in self.factors if each is not feature)
        return wanted / other if other else math.nan

    def written(self, as_sql: bool) -> str:
        product = " * ".join(each.wording.number_sql if as_sql else each.name for each in self.factors)
        if self.is_logarithm:
            return f"ln(CASE WHEN {product} > 0 THEN {product} END)" if as_sql else f"ln({product})"
        return f"coalesce({product}, 0)" if as_sql and self.is_optional and self.feature.has_nulls else product
