"""The terms that the search may use, standardised over the first rows of the sample."""

from itertools import combinations

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Singles
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.bands.contexts import within_groups
from oddduck.udfs.detector.columns.feature import FEWEST_FOR_RULES, Feature
from oddduck.udfs.detector.evidence.formula.terms import Term
from oddduck.udfs.detector.rows import Sample
from oddduck.udfs.runtime.blas import product

TERM_COST = 1.1  # a further term must shrink the spread by this factor
_PRODUCT_COST = 1.25  # products are many, so one of them fits by chance more often
_MOST_ROWS, _MOST_ROWS_IF_WIDE = 1024, 512
_MOST_FOR_BOTH_SCALES = 200  # columns
_MOST_FOR_PRODUCTS, _FEWEST_ROWS_FOR_PRODUCTS = 16, 150
_FAR, _LONG_TAIL = 4.0, 0.005  # spreads, and the share of rows beyond them; a normal column has 0.00006
_THRESHOLD = 12.0  # spreads; values beyond it would have too much leverage


def may_be_term(feature: Feature) -> bool:
    """Whether a column may be a term. One of only two amounts, such as a surcharge, is a flag and yet may."""
    is_amount = feature.role is Role.FLAG and feature.kind is Kind.NUMBER
    return (feature.is_measure or is_amount) and not feature.is_constant


class Pool:
    """The candidate terms, single columns before products. Each array is [term, ...]."""

    def __init__(self, sample: Sample) -> None:
        features = [each for each in sample.features if may_be_term(each) and _varies(sample.ordered(each))]
        is_wide = len(features) > _MOST_FOR_BOTH_SCALES
        first = sample.first(_MOST_ROWS_IF_WIDE if is_wide else _MOST_ROWS)
        singles = [term for each in features for term in _scales_of(each, is_wide)] if len(features) > 1 else []
        self.singles = len(singles)
        self.terms = singles + _products(features, first.count)
        raw = np.array([within_groups(term.values(first), sample) for term in self.terms]).reshape(-1, first.count)
        self.values, self.spreads = _standardised(raw)  # NaN where missing
        is_present = self.values == self.values
        self.filled = np.where(is_present, self.values, 0).astype(np.float32)
        self.correlations = _correlations(self.filled, is_present)
        # A term that is often NULL checks few rows.
        self.costs = TERM_COST * np.maximum(is_present.mean(axis=1), 0.01) ** -0.5
        self.costs[self.singles :] *= _PRODUCT_COST
        self.is_logarithm = np.array([term.is_logarithm for term in self.terms], bool)
        self._owners = np.array([(term.factors[0].index, term.factors[-1].index) for term in self.terms]).reshape(-1, 2)
        self._is_long_tailed = ~self.is_logarithm & ((np.abs(self.filled) > _FAR).mean(axis=1) > _LONG_TAIL)
        self._wraps = np.array([term.feature.scale.period > 0 for term in self.terms], bool)

    def allowed(self, target: int) -> Bools:
        """Mark the terms that may predict a target: none of its own column, and a circular one only for its like."""
        allowed = (self._owners != self._owners[target, 0]).all(axis=1) & (self.spreads > 0)
        if self.is_logarithm[target]:  # these would run away in the exponent
            allowed[self.singles :] = False
            allowed &= ~self._is_long_tailed
        return allowed & ~self.is_logarithm if self._wraps[target] else allowed & ~self._wraps


def _varies(ordered: Floats) -> bool:
    tenth = len(ordered) // 10
    return len(ordered) >= FEWEST_FOR_RULES and ordered[tenth] < ordered[-1 - tenth]


def _scales_of(feature: Feature, is_wide: bool) -> list[Term]:
    plain, logarithm = Term((feature,)), Term((feature,), is_logarithm=True)
    if not feature.scale.knee:
        return [plain]
    return [logarithm if feature.scale.is_heavy else plain] if is_wide else [plain, logarithm]


def _products(features: list[Feature], rows: int) -> list[Term]:
    numbers = [each for each in features if each.role is Role.NUMBER and 1e-100 < each.scale.factor < 1e100]
    if not 3 <= len(numbers) <= _MOST_FOR_PRODUCTS or rows < _FEWEST_ROWS_FOR_PRODUCTS:
        return []
    return [Term(pair) for pair in combinations(numbers, 2)]


def _standardised(raw: Floats) -> tuple[Floats, Floats]:
    counts = np.count_nonzero(raw == raw, axis=1)
    ordered, terms = np.sort(np.fmin(raw, np.inf)), np.arange(len(raw))
    low, middle, high = (ordered[terms, counts * tenth // 10] for tenth in (1, 5, 9))
    spreads = np.where((high > low) & (counts >= FEWEST_FOR_RULES), (high - low) / 2.56, np.nan)
    values = (raw - middle[:, None]) / spreads[:, None]
    values[~(np.abs(values) < _THRESHOLD)] = np.nan
    return values, spreads


def _correlations(filled: Singles, is_present: Bools) -> Floats:
    """Correlate each pair of terms, over the rows that have both."""
    present = is_present.astype(np.float32)
    shared = np.maximum(product(present, present.T), 1).astype(float)
    means = product(filled, present.T) / shared
    variances = np.maximum(product(filled * filled, present.T) / shared - means**2, 1e-6)
    covariances = product(filled, filled.T) / shared - means * means.T
    return (covariances / np.sqrt(variances * variances.T) * (shared >= FEWEST_FOR_RULES)).clip(-1, 1)
