"""Turns what the search finds into checks: one for each exact relation, and one rough one for each other column."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from oddduck.udfs.detector.bands.column_check import STEPS_PER_SPREAD
from oddduck.udfs.detector.bands.contexts import OUTDONE, Context, context_of_misses, contexts_of
from oddduck.udfs.detector.bands.fitting import DISCRETE_VALLEY
from oddduck.udfs.detector.bands.policy import Policy
from oddduck.udfs.detector.bands.proposal import proposal_of
from oddduck.udfs.detector.calibrate import in_context, on_its_own
from oddduck.udfs.detector.check import Proposal
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.evidence.formula.check import Formula
from oddduck.udfs.detector.evidence.formula.exact import as_law, centred, rounding_of, tidied
from oddduck.udfs.detector.evidence.formula.pool import Pool
from oddduck.udfs.detector.evidence.formula.search import Found, formulas_in
from oddduck.udfs.detector.evidence.peers import is_predictable, narrowings
from oddduck.udfs.detector.rows import Sample, sorted_values

_MAY_BE_EXACT = 0.15  # of the target's spread is left
_OFTEN_ROUNDED = 0.005  # of the rows are one digit off, where the parts were rounded too
_IDLE_WEIGHT = 1e-6  # in spreads; a term with less has no part in the relation
_SHARE_OF_USUAL_MISS = 0.1  # as the least spread: rows that happen to lie on the line do not make it a law
_REFIT_ROWS = 2048


def propose(sample: Sample) -> Sequence[Proposal]:
    pool = Pool(sample)
    by_peers = narrowings(sample)
    exact: list[Formula] = []
    partial: list[Formula] = []  # exact in a good part of the rows, while the others have reasons that no column gives
    rough: dict[Feature, Formula] = {}
    for found in sorted(formulas_in(pool), key=lambda each: _misfit(pool, each, sample)):
        formula = _formula(pool, found, sample)
        tidy = tidied(formula, sample) if formula and found.fit.spread < _MAY_BE_EXACT else None
        if tidy and (law := as_law(tidy, sample)):
            exact.append(law)
        elif tidy:
            partial.append(tidy)
        elif (
            formula
            and is_predictable(sample, formula.target.feature)
            and found.fit.spread <= OUTDONE * by_peers.get(formula.target.feature, math.inf)
        ):
            rough.setdefault(formula.target.feature, formula)
    exact = _plainest(exact)
    partial = _plainest(_unless_told(partial, exact))
    kept = _unless_told(rough.values(), exact + partial)
    residuals, targets = [each.compute(sample) for each in kept], [each.columns[:1] for each in kept]
    contexts = contexts_of(sample, residuals, targets, are_residuals=True)
    proposals = [_exact_proposal(formula, sample) for formula in exact]
    proposals += [_partial_proposal(formula, sample) for formula in partial]
    proposals += [_rough_proposal(formula, sample, found[:1]) for formula, found in zip(kept, contexts, strict=True)]
    return [each for each in proposals if each]


def _unless_told(formulas: Iterable[Formula], better: Sequence[Formula]) -> list[Formula]:
    """Drop the formulas whose target, or all of whose columns, a better formula already covers."""
    return [
        formula
        for formula in formulas
        if not any(
            formula.columns[0] is each.columns[0] or set(formula.columns) <= set(each.columns) for each in better
        )
    ]


def _misfit(pool: Pool, found: Found, sample: Sample) -> tuple[int, float]:
    """A sort key: the column, then the misfit in its own units, so that fits on its two scales can be compared."""
    target = pool.terms[found.target]
    spread = math.log(max(found.fit.spread, 1e-9)) + math.log(pool.spreads[found.target])
    stretch = float(np.nanmean(target.values(sample.first(_REFIT_ROWS)))) if target.is_logarithm else 0.0
    return target.feature.index, spread + stretch + float(np.log(pool.costs[list(found.fit.terms)]).sum())


def _formula(pool: Pool, found: Found, sample: Sample) -> Formula | None:
    terms = list(found.fit.terms)
    weights = found.fit.weights * pool.spreads[found.target] / pool.spreads[terms]
    if not (np.isfinite(weights) & (weights != 0)).all() or np.abs(found.fit.weights).min() < _IDLE_WEIGHT:
        return None
    formula = Formula(pool.terms[found.target], tuple(pool.terms[each] for each in terms), tuple(weights.tolist()), 0.0)
    if period := formula.target.feature.scale.period:  # a median means nothing until the circle is opened opposite it
        turns = formula.compute(sample.first(_REFIT_ROWS)) / period
        formula = replace(formula, constant=float(np.angle(np.nansum(np.exp(2j * np.pi * turns)))) / math.tau * period)
    return centred(formula, sample.first(_REFIT_ROWS))


def _plainest(formulas: list[Formula]) -> list[Formula]:
    """Keep one form of each relation that was solved for several of its columns: the one that gives the total."""

    def complexity(formula: Formula) -> tuple[bool, int, bool, int]:
        return formula.target.is_logarithm, not formula.is_total, formula.weights[0] < 1, -formula.columns[0].index

    kept: list[Formula] = []
    for formula in sorted(formulas, key=lambda each: (len(each.columns), complexity(each))):
        # One more relation among columns that are all checked already mostly follows from the others.
        is_known = set(formula.columns) <= {column for each in kept for column in each.columns}
        if not is_known:
            kept.append(formula)
    return kept


def _exact_proposal(formula: Formula, sample: Sample) -> Proposal | None:
    rounding, sizes = rounding_of(formula.target, sample), np.abs(formula.compute(sample))
    is_often_rounded = np.mean((sizes > 0.1 * rounding) & (sizes < 1.5 * rounding)) > _OFTEN_ROUNDED
    strictness = on_its_own(sample)
    if is_often_rounded:
        policy = Policy(strictness._replace(valley_width=DISCRETE_VALLEY), STEPS_PER_SPREAD * rounding, is_exact=True)
    else:  # rows that are one digit off are then as far as a crowd has to be
        policy = Policy(strictness, 0.9 * rounding / strictness.crowd_distance, is_exact=True)
    return proposal_of(formula, sample, policy)


def _partial_proposal(formula: Formula, sample: Sample) -> Proposal | None:
    """Propose a formula that is exact in only part of the rows. A row is odd only far beyond the usual misses."""
    sizes = sorted_values(np.abs(formula.compute(sample)))
    usual = sizes.item(int(0.99 * len(sizes))) if len(sizes) else 0.0
    policy = Policy(in_context(sample), max(usual / 2, rounding_of(formula.target, sample)), is_discrete=True)
    return proposal_of(formula, sample, policy)


def _rough_proposal(formula: Formula, sample: Sample, contexts: Sequence[Context]) -> Proposal | None:
    target = formula.target
    ordered = sample.ordered(target.feature)
    usual = abs(ordered[len(ordered) // 2]) or target.feature.step
    step = target.feature.step / usual if target.is_logarithm else target.feature.step
    residuals = formula.compute(sample)
    sizes = sorted_values(np.abs(residuals[:_REFIT_ROWS]))
    usual_miss = sizes.item(4 * len(sizes) // 5) if len(sizes) else 0.0
    policy = Policy(in_context(sample), max(STEPS_PER_SPREAD * step, _SHARE_OF_USUAL_MISS * usual_miss))
    contexts = contexts or context_of_misses(sample, residuals, formula.columns[1:])
    if not contexts:
        return proposal_of(formula, sample, policy)
    within = replace(formula, axes=contexts[0].axes)
    return proposal_of(within, sample, policy._replace(spares_populations=True), contexts[0].narrowing)
