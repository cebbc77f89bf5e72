"""Finds the few terms that best predict each column, by forward stepwise selection over robust fits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.detector.columns.feature import FEWEST_FOR_RULES
from oddduck.udfs.detector.evidence.formula.pool import TERM_COST, Pool
from oddduck.udfs.detector.evidence.formula.regression import Fit, regressed
from oddduck.udfs.runtime.blas import one_thread
from oddduck.udfs.runtime.work import checkpoint

_LEADS = 12  # first terms that are tried with every second one
_USUAL_TERMS, _MOST_TERMS = 3, 9
_PROMISING = 0.8  # of the variance is left by the opening, at most
_PROMISING_IF_EXACT = 0.3  # on a column's other scale, where only a tight formula is wanted
_WORTHWHILE = 0.75  # of the spread without the formula
_TIGHT = 0.1  # of that spread: the formula may be exact once it is complete
_LONG_SUM = 0.25  # all columns together leave at most this share of the variance that the opening does
_MOST_FORMULAS = 200
# An opening that leaves this share of the variance shows few errors that a column's range does not, so only the best
# of such are followed up.
_LOOSE, _MOST_LOOSE = 0.1, 12
_MOST_FOR_LONG_SUMS = 200  # columns


class Found(NamedTuple):
    target: int
    fit: Fit


class _Opening(NamedTuple):
    left: float  # the share of variance
    target: int
    terms: tuple[int, ...]


def formulas_in(pool: Pool) -> Iterator[Found]:
    """Find at most one formula for each scale of each column."""
    with one_thread():
        openings = sorted(_opening(pool, target) for target in range(pool.singles) if pool.spreads[target] > 0)
        left_by_all = _left_by_all_columns(pool)
        loose = 0
        for opening in openings[:_MOST_FORMULAS]:
            checkpoint()
            most_left = (
                _PROMISING - 10 / pool.values.shape[1] if _is_usual(pool, opening.target) else _PROMISING_IF_EXACT
            )
            may_be_long_sum = left_by_all[opening.target] < _LONG_SUM * opening.left
            is_promising = opening.left < (most_left if loose < _MOST_LOOSE else _LOOSE)
            if (is_promising or may_be_long_sum) and (fit := _searched(pool, opening, may_be_long_sum)):
                is_loose = fit.spread**2 >= _LOOSE
                loose += is_loose
                if not is_loose or loose <= _MOST_LOOSE:
                    yield Found(opening.target, fit)


def _is_usual(pool: Pool, target: int) -> bool:
    """Whether a term is on the scale that its column is judged on."""
    return bool(pool.terms[target].feature.scale.is_heavy == pool.is_logarithm[target])


def _opening(pool: Pool, target: int) -> _Opening:
    """Choose the one or two terms that open a search, from correlations alone."""
    allowed = pool.allowed(target)
    with_target = pool.correlations[target] * allowed
    mixes_scales = pool.is_logarithm != pool.is_logarithm[target]
    costs = np.where(allowed, (pool.costs * np.where(mixes_scales, TERM_COST, 1)) ** 2, np.inf)
    alone = (1.001 - with_target**2) * costs
    leads = np.argsort(alone, kind="stable")[:_LEADS]
    lead, between = with_target[leads, None], pool.correlations[leads]
    left = np.maximum(1 - lead**2 - (with_target - lead * between) ** 2 / (1.0001 - between**2), 0)
    together = (left + 0.001) * costs * costs[leads, None]
    first, second = divmod(int(together.argmin()), len(costs))
    if not together[first, second] < alone[leads[0]]:
        return _Opening(1 - with_target[leads[0]] ** 2, target, (int(leads[0]),))
    return _Opening(left[first, second], target, (int(leads[first]), second))


def _left_by_all_columns(pool: Pool) -> Floats:
    """The share of each plain column's variance that all the others leave."""
    plain = np.flatnonzero(~pool.is_logarithm[: pool.singles])
    left = np.ones(pool.singles)
    if _USUAL_TERMS < len(plain) <= min(_MOST_FOR_LONG_SUMS, pool.values.shape[1] / 5):
        among = pool.correlations[np.ix_(plain, plain)]
        sizes, vectors = np.linalg.eigh(among)
        left[plain] = 1 / (vectors**2 / np.maximum(sizes, 1e-4)).sum(axis=1)
    return left


def _searched(pool: Pool, opening: _Opening, may_be_long_sum: bool) -> Fit | None:
    target, allowed = opening.target, pool.allowed(opening.target)
    best = _fitted(pool, target, opening.terms)
    while (longer := _extended(pool, target, best, allowed)) and _cost(pool, longer) < _cost(pool, best):
        if len(longer.terms) > _USUAL_TERMS and longer.spread > _TIGHT:
            break
        best = longer
    if best.spread < 3 * _TIGHT:
        best = _pruned(pool, target, best)
    if may_be_long_sum and best.spread > 1e-6:
        total = _long_sum(pool, target, allowed)
        best = total if total and total.spread < best.spread * _TIGHT else best
    is_worthwhile = best.spread < _WORTHWHILE * regressed(pool.values, target, ()).spread
    return best if is_worthwhile and (_is_usual(pool, target) or best.spread < 3 * _TIGHT) else None


def _fitted(pool: Pool, target: int, terms: tuple[int, ...]) -> Fit:
    period = pool.terms[target].feature.scale.period / pool.spreads[target]
    fit = regressed(pool.values, target, terms, period)
    return fit if fit.rows >= FEWEST_FOR_RULES and fit.spread == fit.spread else fit._replace(spread=np.inf)


def _cost(pool: Pool, fit: Fit) -> float:
    """A fit's spread, no finer than rounding, with a penalty for each term, since terms fit few rows by chance."""
    by_chance = (1 + 6 / max(fit.rows, 1)) ** len(fit.terms)
    return max(fit.spread, 1e-7) * by_chance * pool.costs[list(fit.terms)].prod()


def _extended(pool: Pool, target: int, fit: Fit, allowed: Bools) -> Fit | None:
    """Refit with one more term: the one that best matches what the others leave."""
    terms = list(fit.terms)
    if len(terms) >= _MOST_TERMS or not np.isfinite(fit.spread):
        return None
    with_terms = pool.correlations[terms]
    explained = np.linalg.solve(with_terms[:, terms] + 1e-4 * np.eye(len(terms)), with_terms) if terms else with_terms
    novelty = np.maximum(1 - (with_terms * explained).sum(axis=0), 1e-4)
    matches = pool.filled @ (fit.residuals / (fit.spread + 1e-12)).astype(np.float32)
    merits = matches**2 / novelty * allowed / pool.costs**2
    merits[terms] = 0
    return _fitted(pool, target, (*terms, int(merits.argmax()))) if merits.max() > 0 else None


def _pruned(pool: Pool, target: int, fit: Fit) -> Fit:
    """Drop the terms that do not earn their cost. An early one may have stood in for those that came later."""
    for term in fit.terms:
        if len(fit.terms) > 1:
            shorter = _fitted(pool, target, tuple(each for each in fit.terms if each != term))
            fit = shorter if _cost(pool, shorter) <= _cost(pool, fit) else fit
    return fit


def _long_sum(pool: Pool, target: int, allowed: Bools) -> Fit | None:
    """Fit a sum of many columns. No few of its parts predict it well, so all are taken before any is pruned."""
    is_plain = allowed & ~pool.is_logarithm
    is_plain[pool.singles :] = False
    fit = _fitted(pool, target, ())
    while fit.spread > 1e-6 and (longer := _extended(pool, target, fit, is_plain)):
        fit = longer
    return _pruned(pool, target, fit) if fit.terms and fit.spread < _TIGHT else None
