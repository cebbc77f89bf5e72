"""Finds the columns that others predict, by robust regression on a few terms.

A term is a column, its logarithm, or the product of two columns. All targets are searched together, as
stacks of small least-squares problems.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.detector.checks import MOST_TERMS, Term
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.detector.sample import Sample
from oddduck.udfs.runtime.work import checkpoint, each, spans

_FEWEST_ROWS = 20
_MOST_ROWS = 1536
_MOST_FOR_PRODUCTS = 16  # columns
_FEWEST_FOR_PRODUCTS = 150  # rows
_MOST_FOR_LOGARITHMS = 200  # columns
_LEADS = 24  # first terms that are tried with every second one
_USUAL_TERMS = 3
_LONG_COST = 10.0  # more terms than that must all but remove the spread
_TERM_COST = 1.1  # a further term must shrink the spread by this factor
_PRODUCT_COST = 1.25
_WORTHWHILE = 0.8  # of the spread without the formula
_FENCE = 12.0  # spreads; values beyond it would have too much leverage
_ROUNDS = 4


@dataclass(frozen=True)
class _Pool:
    """Possible terms, standardised. The first `targets` are single columns; the last is no term at all."""

    factors: Ints  # [term, 2]: rows of the levels
    values: Floats  # 0 where missing
    is_present: Bools
    spreads: Floats
    correlations: Floats
    costs: Floats
    targets: int


def find_formulas(sample: Sample) -> list[tuple[int, tuple[Term, ...]]]:
    """At most one for each column: its row of the levels, and its terms."""
    columns = [
        column
        for column, reading in enumerate(sample.readings)
        if (reading.is_measure or reading.role is Role.MOMENT)
        and len(reading.ordered) >= _FEWEST_ROWS
        and reading.ordered[len(reading.ordered) // 10] < reading.ordered[-1 - len(reading.ordered) // 10]
    ]
    if len(columns) < 2:
        return []
    pool = _pool(sample, columns)
    best: dict[int, tuple[float, int, tuple[Term, ...]]] = {}
    for found in each(lambda span: _search(sample, pool, np.arange(*span)), spans(pool.targets, 16)):
        for formula in found:
            column = formula[1] % sample.columns
            best[column] = min(best.get(column, formula), formula)
    return [(target, terms) for _, target, terms in best.values()]


def _pool(sample: Sample, columns: list[int]) -> _Pool:
    readings, ones = sample.readings, 2 * sample.columns
    if len(columns) <= _MOST_FOR_LOGARITHMS:
        rows = columns + [sample.columns + column for column in columns if readings[column].knee]
    else:
        rows = [sample.level_row(column) for column in columns]
    numbers = [column for column in columns if readings[column].role is Role.NUMBER]
    has_products = 3 <= len(numbers) <= _MOST_FOR_PRODUCTS and sample.rows >= _FEWEST_FOR_PRODUCTS
    factors = np.array([*((row, ones) for row in rows), *combinations(numbers * has_products, 2), (ones, ones)])
    levels = sample.levels[:, : _MOST_ROWS if len(rows) <= _MOST_FOR_LOGARITHMS else _MOST_ROWS // 3]
    values = levels[factors[:, 0]] * levels[factors[:, 1]]

    ordered, counts = np.sort(values, axis=1), (values == values).sum(axis=1)
    low, middle, high = (ordered[np.arange(len(values)), counts * tenth // 10] for tenth in (1, 5, 9))
    spreads = np.where(high > low, (high - low) / 2.5, np.nan)
    values = (values - middle[:, None]) / spreads[:, None]
    is_present = np.abs(values) < _FENCE
    values[~is_present] = 0
    present = is_present.astype(float)
    is_present[-1] = True

    shared = np.maximum(present @ present.T, 1)
    means = values @ present.T / shared
    checkpoint()
    variances = np.maximum(np.square(values) @ present.T / shared - means**2, 1e-9)
    correlations = (values @ values.T / shared - means * means.T) / np.sqrt(variances * variances.T)
    checkpoint()
    correlations *= shared >= _FEWEST_ROWS
    costs = np.where(factors[:, 1] == ones, _TERM_COST, _TERM_COST * _PRODUCT_COST)
    costs *= np.maximum(is_present.mean(axis=1), 0.01) ** -0.5  # a term that is often NULL checks few rows
    costs[-1] = 1
    return _Pool(factors, values, is_present, spreads, correlations.clip(-1, 1), costs, len(rows))


def _allowed(sample: Sample, pool: _Pool, targets: Ints) -> Bools:
    """[target, term]. Times and positions on a circle predict only their like, and products no logarithm."""
    families = np.array([2 if each.role is Role.MOMENT else each.period > 0 for each in sample.readings])
    owners = np.where(pool.factors == 2 * sample.columns, -1, pool.factors % sample.columns)
    own, family = owners[targets, :1], families[owners[:, 0]]
    is_other = (owners[:, 0] != own) & (owners[:, 1] != own) & (pool.spreads > 0)
    suits_scale = (owners[:, 1] < 0) | (pool.factors[targets, :1] < sample.columns)
    return is_other & suits_scale & ((family == 0) | (family == families[own]))


def _search(sample: Sample, pool: _Pool, targets: Ints) -> list[tuple[float, int, tuple[Term, ...]]]:
    """For the targets that have a formula: its misfit, their row of the levels, and its terms."""
    allowed = _allowed(sample, pool, targets)
    is_logarithm = pool.factors[:, 0] >= sample.columns
    costs = pool.costs * np.where(is_logarithm == is_logarithm[targets, None], 1, _TERM_COST)
    single, pair, left = _openings(pool, targets, allowed, costs)
    is_promising = left < 0.85 - 10 / pool.values.shape[1]
    if not is_promising.any():
        return []
    targets, allowed, single, pair = (each[is_promising] for each in (targets, allowed, single, pair))
    rows = pool.factors[targets, 0]
    periods = sample.scales["period"][rows % sample.columns] / pool.spreads[targets]
    floors = np.array([sample.resolution(row) for row in rows.tolist()]) / pool.spreads[targets] / 8

    def fitted(terms: Ints) -> tuple[Floats, Floats, Floats]:
        return _robust_fit(pool, targets, terms, periods, floors)

    tried = [single[:, :0], single, pair]
    fits = [fitted(terms) for terms in tried]

    def extend(terms: Ints, residuals: Floats) -> None:
        tried.append(_extended(pool, terms, residuals, allowed))
        fits.append(fitted(tried[-1]))

    extend(pair, fits[-1][2])
    if len(pool.values) > _USUAL_TERMS + 2:  # the opening pair may have been a stand-in for the true terms
        triple, weakest = tried[-1], np.abs(fits[-1][1]).argmin(axis=1)
        tried.append(np.where(np.arange(2) == weakest[:, None], triple[:, 2:], triple[:, :2]))
        fits.append(fitted(tried[-1]))
        extend(tried[-1], fits[-1][2])
    if sample.rows >= _FEWEST_FOR_PRODUCTS and len(pool.values) <= _MOST_FOR_LOGARITHMS:  # perhaps a long sum
        allowed = allowed & (pool.factors[:, 0] < sample.columns) & (pool.factors[:, 1] == 2 * sample.columns)
        tried.append(tried[0])
        fits.append(fits[0])
        for _ in range(min(MOST_TERMS, int(allowed.sum(axis=1).max()))):
            extend(tried[-1], fits[-1][2])

    chance = 1 + 6 / pool.values.shape[1]
    misfits = np.array(
        [
            fit[0]
            * np.where(terms < 0, 1, pool.costs[terms] * chance).prod(axis=1)
            * (_LONG_COST if terms.shape[1] > _USUAL_TERMS else 1)
            for terms, fit in zip(tried, fits, strict=True)
        ]
    )
    found = []
    for place, choice in enumerate(misfits.argmin(axis=0).tolist()):
        row, spread = int(rows[place]), pool.spreads[targets[place]]
        terms = tuple(
            (float(weight * spread / pool.spreads[term]), *pool.factors[term].tolist())
            for term, weight in zip(tried[choice][place], fits[choice][1][place], strict=True)
            if term >= 0
        )
        if fits[choice][0][place] < _WORTHWHILE * misfits[0, place] and _is_anchored(sample, row, terms):
            found.append((np.log(misfits[choice, place] * spread) + sample.stretch(row), row, terms))
    return found


def _is_anchored(sample: Sample, row: int, terms: tuple[Term, ...]) -> bool:
    """A time that is predicted from no other time would make every later row odd."""
    is_time = [sample.readings[each % sample.columns].role is Role.MOMENT for each in (row, *(t[1] for t in terms))]
    return not is_time[0] or any(is_time[1:])


def _openings(pool: _Pool, targets: Ints, allowed: Bools, costs: Floats) -> tuple[Ints, Ints, Floats]:
    """By correlations: each target's best term, its best two, and the share of variance that those leave."""
    with_target = pool.correlations[targets] * allowed
    left_by_one = np.where(allowed, (1.001 - with_target**2) * costs**2, np.inf)
    leads = np.argsort(left_by_one, axis=1, kind="stable")[:, :_LEADS]
    lead = np.take_along_axis(with_target, leads, axis=1)[:, :, None]
    between = pool.correlations[leads]
    left = np.maximum(1 - lead**2 - (with_target[:, None] - lead * between) ** 2 / (1.0001 - between**2), 0)
    is_allowed = allowed[:, None] & np.take_along_axis(allowed, leads, axis=1)[:, :, None]
    costed = np.where(
        is_allowed,
        (left + 0.001) * (costs[:, None] * np.take_along_axis(costs, leads, axis=1)[:, :, None]) ** 2,
        np.inf,
    )
    first, second = np.divmod(costed.reshape(len(targets), -1).argmin(axis=1), len(pool.values))
    each_target = np.arange(len(targets))
    single, opening = leads[:, :1], leads[each_target, first]
    pair = np.stack((opening, np.where(second == opening, -1, second)), axis=1)
    return single, pair, np.where(allowed.any(axis=1), left[each_target, first, second], 1)


def _extended(pool: _Pool, terms: Ints, residuals: Floats, allowed: Bools) -> Ints:
    """The terms, and one more that best matches what they leave."""
    with_terms = pool.correlations[terms]
    among_terms = pool.correlations[terms[:, :, None], terms[:, None]] + 1e-4 * np.eye(terms.shape[1])
    novelty = np.maximum(1 - (with_terms * np.linalg.solve(among_terms, with_terms)).sum(axis=1), 1e-4)
    merit = (residuals @ pool.values.T) ** 2 / (novelty * np.square(pool.values).sum(axis=1) + 1e-9)
    merit *= allowed / pool.costs**2
    np.put_along_axis(merit, terms, 0, axis=1)
    return np.column_stack((terms, np.where(merit.max(axis=1) > 0, merit.argmax(axis=1), -1)))


def _robust_fit(
    pool: _Pool, targets: Ints, terms: Ints, periods: Floats, floors: Floats
) -> tuple[Floats, Floats, Floats]:
    """Least squares, again and again without the worst rows: spreads, weights, and the kept residuals."""
    design = np.ones((len(targets), terms.shape[1] + 1, pool.values.shape[1]))
    design[:, :-1] = pool.values[terms]
    is_usable = pool.is_present[targets] & pool.is_present[terms].all(axis=1)
    goals, kept, counts = pool.values[targets], is_usable, is_usable.sum(axis=1)
    quartile = (np.arange(len(targets)), 3 * counts // 4)
    ridge = 1e-9 * np.eye(terms.shape[1] + 1)
    for _ in range(_ROUNDS if terms.size else 1):
        weighted = design * kept[:, None]
        weights = np.linalg.solve(weighted @ design.transpose(0, 2, 1) + ridge, weighted @ goals[:, :, None])
        residuals = goals - (weights.transpose(0, 2, 1) @ design)[:, 0]
        if periods.any():
            turns = periods[:, None] * np.rint(residuals / np.where(periods, periods, np.inf)[:, None])
            goals, residuals = goals - turns, residuals - turns
        sizes = np.where(is_usable, np.abs(residuals), np.inf)
        spreads = np.sort(sizes, axis=1)[quartile]
        kept = is_usable & (sizes <= 2.5 * spreads[:, None] + 1e-9)
    spreads = np.where(counts >= _FEWEST_ROWS, np.maximum(spreads, floors + 1e-9), np.inf)
    return spreads, weights[:, :-1, 0].astype(float), residuals * kept
