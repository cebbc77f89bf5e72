"""The terms that formulas may be made of: a column, its logarithm, or the product of two columns."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.detector.ragged import alike, picked
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.detector.samples import Samples, sorted_rows
from oddduck.udfs.runtime.blas import product
from oddduck.udfs.runtime.work import checkpoint, each, spans

FEWEST_ROWS = 20
FEWEST_FOR_PRODUCTS = 150  # rows
MOST_FOR_LOGARITHMS = 200  # columns
TERM_COST = 1.1  # a further term must shrink the spread by this factor
_PRODUCT_COST = 1.25
_MOST_ROWS = 1536
_MOST_FOR_PRODUCTS = 16  # columns
_FENCE = 12.0  # spreads; values beyond it would have too much leverage
_VALUES_PER_POOL = 1 << 18


@dataclass(frozen=True)
class Pool:
    """Standardised terms, as [group, term, ...], of groups that have equally many. The last is no term at all."""

    factors: Ints  # two rows of the levels
    values: Floats  # 0 where missing
    is_present: Bools
    spreads: Floats
    squares: Floats  # the sum of each term's
    correlations: Floats
    costs: Floats


def possible_terms(samples: Samples) -> list[tuple[Ints, int]]:
    """For each pool, the factors of its terms; and how many of them, the first, are single columns."""
    readings, columns, ones = samples.readings, np.arange(samples.columns), 2 * samples.columns
    roles, tenths = readings["role"], readings["count"] // 10
    is_used = (readings["is_measure"] | (roles == Role.MOMENT)) & (readings["count"] >= FEWEST_ROWS)
    is_used &= samples.quantiles(columns, tenths) < samples.quantiles(columns, -1 - tenths)
    is_used, has_knee, is_heavy, is_number = (
        marks.reshape(samples.groups, samples.width)
        for marks in (is_used, readings["knee"] > 0, readings["is_heavy"], roles >= Role.YEAR)
    )
    used = is_used.sum(axis=1, keepdims=True)
    is_used = is_used & (used > 1)
    has_both_scales = used <= MOST_FOR_LOGARITHMS
    is_single = np.hstack((is_used & (has_both_scales | ~is_heavy), is_used & has_knee & (has_both_scales | is_heavy)))
    numbers = (is_used & is_number).sum(axis=1, keepdims=True)
    is_factor = is_used & is_number & (numbers >= 3) & (numbers <= _MOST_FOR_PRODUCTS)
    is_factor &= samples.rows >= FEWEST_FOR_PRODUCTS

    plain_rows = columns.reshape(is_used.shape)
    level_rows, found = np.hstack((plain_rows, plain_rows + samples.columns)), []
    for groups in alike(is_single.sum(axis=1), is_factor.sum(axis=1)):
        singles = level_rows[groups][is_single[groups]].reshape(len(groups), -1)
        paired = plain_rows[groups][is_factor[groups]].reshape(len(groups), -1)
        products = paired[:, np.transpose(np.triu_indices(paired.shape[1], 1))]
        terms = singles.shape[1] + products.shape[1] + 1
        factors = np.full((len(groups), terms, 2), ones)
        factors[:, : singles.shape[1], 0], factors[:, singles.shape[1] : -1] = singles, products
        size = max(_VALUES_PER_POOL // (terms * max(terms, min(samples.rows, _MOST_ROWS))), 1)
        found += [(factors[slice(*span)], singles.shape[1]) for span in spans(len(groups), size) if singles.size]
    return found


def pool_of(samples: Samples, factors: Ints, singles: int) -> Pool:
    levels = samples.levels[:, : _MOST_ROWS if singles <= MOST_FOR_LOGARITHMS else _MOST_ROWS // 3]
    values = levels[factors[..., 0]] * levels[factors[..., 1]]
    ordered, counts = sorted_rows(values.reshape(-1, values.shape[2]).copy())
    low, middle, high = (picked(ordered, counts * tenth // 10).reshape(factors.shape[:2]) for tenth in (1, 5, 9))
    spreads = np.where(high > low, (high - low) / 2.5, np.nan)
    values -= middle[..., None]
    values /= spreads[..., None]
    is_present = np.abs(values) < _FENCE
    values[~is_present] = 0
    present = is_present.astype(float)
    is_present[:, -1] = True

    squares = np.square(values)
    pairs = [(present, present.mT), (values, present.mT), (squares, present.mT), (values, values.mT)]
    shared, sums, sums_of_squares, sums_of_products = each(lambda pair: product(*pair), pairs)
    means = sums / np.maximum(shared, 1, out=shared)
    variances = np.maximum(sums_of_squares / shared - means**2, 1e-9)
    checkpoint()
    correlations = (sums_of_products / shared - means * means.mT) / np.sqrt(variances * variances.mT)
    correlations *= shared >= FEWEST_ROWS
    costs = np.where(factors[..., 1] == 2 * samples.columns, TERM_COST, TERM_COST * _PRODUCT_COST)
    costs *= np.maximum(is_present.mean(axis=2), 0.01) ** -0.5  # a term that is often NULL checks few rows
    costs[:, -1] = 1
    return Pool(factors, values, is_present, spreads, squares.sum(axis=2), correlations.clip(-1, 1), costs)
