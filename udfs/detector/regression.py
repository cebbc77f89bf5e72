"""Finds the columns that others predict, by robust regression on a few terms."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.detector.checks import FORMULA, MOST_TERMS
from oddduck.udfs.detector.least_squares import Regressions, regressed
from oddduck.udfs.detector.ragged import NONE, picked, places_of
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.detector.samples import Samples, joined
from oddduck.udfs.detector.terms import (
    FEWEST_FOR_PRODUCTS,
    MOST_FOR_LOGARITHMS,
    TERM_COST,
    Pool,
    pool_of,
    possible_terms,
)
from oddduck.udfs.runtime.blas import product
from oddduck.udfs.runtime.work import each, spans

_LEADS = 24  # first terms that are tried with every second one
_USUAL_TERMS = 3
_LONG_COST = 10.0  # more terms than that must all but remove the spread
_WORTHWHILE = 0.8  # of the spread without the formula
_TARGETS_AT_ONCE = 16  # of each group


@dataclass(frozen=True)
class _Targets:
    """Terms of a pool that are to be predicted."""

    pool: Pool
    groups: Ints
    terms: Ints
    allowed: Bools  # [target, term]: what may predict it

    def only(self, is_kept: Bools) -> "_Targets":
        return _Targets(self.pool, self.groups[is_kept], self.terms[is_kept], self.allowed[is_kept])

    @property
    def level_rows(self) -> Ints:
        return self.pool.factors[self.groups, self.terms, 0]


def find_formulas(samples: Samples) -> Array:
    """Checks with terms, not yet fitted: at most one for each column, in their order."""
    found = [samples.drafted(FORMULA, np.empty(0, np.int64))]
    for factors, singles in possible_terms(samples):
        pool = pool_of(samples, factors, singles)
        parts = [_targets(samples, pool, np.arange(*span)) for span in spans(singles, _TARGETS_AT_ONCE)]
        found += each(lambda targets: _search(samples, targets), parts)
    formulas = joined(*found)
    formulas = formulas[np.lexsort((formulas["target"], formulas["spread"], formulas["column"]))]
    return formulas[places_of(formulas["column"]) == 0]


def _targets(samples: Samples, pool: Pool, terms: Ints) -> _Targets:
    """Times and positions on a circle predict only their like, and products no logarithm."""
    readings, owners = samples.readings, samples.columns_of(pool.factors)[:, None]
    families = np.where(readings["role"] == Role.MOMENT, 2, readings["period"] > 0)
    own, family = owners[:, 0, terms, :1], families[owners[..., 0]]
    allowed = (owners[..., 0] != own) & (owners[..., 1] != own) & (pool.spreads[:, None] > 0)
    allowed &= (owners[..., 1] == NONE) | (pool.factors[:, terms, :1] < samples.columns)
    allowed &= (family == 0) | (family == families[own])
    groups = np.repeat(np.arange(len(allowed)), len(terms))
    return _Targets(pool, groups, np.tile(terms, len(allowed)), allowed.reshape(len(groups), -1))


def _search(samples: Samples, targets: _Targets) -> Array:
    pool = targets.pool
    is_logarithm = pool.factors[targets.groups, :, 0] >= samples.columns
    mixes_scales = is_logarithm != (targets.level_rows >= samples.columns)[:, None]
    single, pair, left = _openings(targets, pool.costs[targets.groups] * np.where(mixes_scales, TERM_COST, 1))
    is_promising = left < 0.85 - 10 / pool.values.shape[2]
    if not is_promising.any():
        return samples.drafted(FORMULA, single[:0, 0])
    targets, single, pair = targets.only(is_promising), single[is_promising], pair[is_promising]
    units = pool.spreads[targets.groups, targets.terms]
    periods = samples.scales["period"][targets.level_rows % samples.columns] / units
    floors = samples.resolutions(targets.level_rows) / units / 8
    tried: list[Regressions] = []

    def attempt(terms: Ints) -> Regressions:
        tried.append(regressed(pool, targets.groups, targets.terms, terms, periods, floors))
        return tried[-1]

    longest = attempt(single[:, :0])
    attempt(single)
    triple = attempt(_extended(targets, attempt(pair), targets.allowed))
    if pool.values.shape[1] > _USUAL_TERMS + 2:  # the opening pair may have been a stand-in for the true terms
        is_weakest = np.arange(2) == np.abs(triple.weights).argmin(axis=1)[:, None]
        other_pair = attempt(np.where(is_weakest, triple.terms[:, 2:], triple.terms[:, :2]))
        attempt(_extended(targets, other_pair, targets.allowed))
    if samples.rows >= FEWEST_FOR_PRODUCTS and pool.values.shape[1] <= MOST_FOR_LOGARITHMS:  # perhaps a long sum
        is_column = (pool.factors[..., 0] < samples.columns) & (pool.factors[..., 1] == 2 * samples.columns)
        allowed = targets.allowed & is_column[targets.groups]
        for _ in range(min(MOST_TERMS, int(allowed.sum(axis=1).max()))):
            longest = attempt(_extended(targets, longest, allowed))
    return _best(samples, targets, tried)


def _best(samples: Samples, targets: _Targets, tried: list[Regressions]) -> Array:
    """The formulas that are worth having, with their misfit as their spread. The first try has no terms."""
    pool, groups, count = targets.pool, targets.groups[:, None], len(targets.groups)
    terms, weights = np.full((len(tried), count, MOST_TERMS), NONE), np.zeros((len(tried), count, MOST_TERMS))
    for place, attempt in enumerate(tried):
        terms[place, :, : attempt.terms.shape[1]] = attempt.terms
        weights[place, :, : attempt.terms.shape[1]] = attempt.weights
    spreads = np.array([attempt.spreads for attempt in tried])
    costs = np.where(terms == NONE, 1, pool.costs[groups, terms] * (1 + 6 / pool.values.shape[2])).prod(axis=2)
    misfits = spreads * costs * [[_LONG_COST if attempt.terms.shape[1] > _USUAL_TERMS else 1] for attempt in tried]
    best = misfits.argmin(axis=0), np.arange(count)
    order = np.argsort(terms[best] == NONE, kind="stable")
    terms, weights = picked(terms[best], order), picked(weights[best], order)

    rows, units = targets.level_rows, pool.spreads[targets.groups, targets.terms]
    formulas = samples.drafted(FORMULA, rows % samples.columns, rows)
    formulas["term_count"] = np.count_nonzero(terms != NONE, axis=1)
    formulas["factors"] = pool.factors[groups, terms].reshape(count, -1)
    formulas["weights"] = np.where(terms == NONE, 0, weights * units[:, None] / pool.spreads[groups, terms])
    formulas["spread"] = np.log(misfits[best] * units) + samples.stretches(rows)
    # A time that is predicted from no other time would make every later row odd.
    is_time = np.append(samples.readings["role"] == Role.MOMENT, False)
    is_anchored = ~is_time[formulas["column"]] | is_time[samples.columns_of(formulas["factors"])].any(axis=1)
    return formulas[is_anchored & (spreads[best] < _WORTHWHILE * spreads[0])]


def _openings(targets: _Targets, costs: Floats) -> tuple[Ints, Ints, Floats]:
    """By correlations: each target's best term, its best two, and the share of variance that those leave."""
    correlations, allowed, count = targets.pool.correlations, targets.allowed, len(costs)
    with_target = correlations[targets.groups, targets.terms] * allowed
    costs = np.where(allowed, costs**2, np.inf)
    leads = np.argsort((1.001 - with_target**2) * costs, kind="stable")[:, :_LEADS]
    lead, between = picked(with_target, leads)[:, :, None], correlations[targets.groups[:, None], leads]
    left = np.maximum(1 - lead**2 - (with_target[:, None] - lead * between) ** 2 / (1.0001 - between**2), 0)
    costed = (left + 0.001) * (costs[:, None] * picked(costs, leads)[:, :, None])
    first, second = np.divmod(costed.reshape(count, -1).argmin(axis=1), allowed.shape[1])
    opening = picked(leads, first)
    pair = np.column_stack((opening, np.where(second == opening, NONE, second)))
    return leads[:, :1], pair, np.where(allowed.any(axis=1), left[np.arange(count), first, second], 1)


def _extended(targets: _Targets, so_far: Regressions, allowed: Bools) -> Ints:
    """The terms, and one more that best matches what they leave."""
    pool, groups, terms = targets.pool, targets.groups, so_far.terms
    with_terms = pool.correlations[groups[:, None], terms]
    among_terms = np.take_along_axis(with_terms, terms[:, None], axis=2) + 1e-4 * np.eye(terms.shape[1])
    novelty = np.maximum(1 - (with_terms * (np.linalg.inv(among_terms) @ with_terms)).sum(axis=1), 1e-4)
    slots = targets.terms % _TARGETS_AT_ONCE
    residuals = np.zeros((len(pool.values), min(_TARGETS_AT_ONCE, pool.values.shape[1]), pool.values.shape[2]))
    residuals[groups, slots] = so_far.residuals
    merit = product(residuals, pool.values.mT)[groups, slots] ** 2 / (novelty * pool.squares[groups] + 1e-9)
    merit *= allowed / pool.costs[groups] ** 2
    np.put_along_axis(merit, terms, 0, axis=1)
    return np.column_stack((terms, np.where(merit.max(axis=1) > 0, merit.argmax(axis=1), NONE)))
