"""Turns the formulas that the search finds into checks."""

import numpy as np

from oddduck.udfs.detector.checks import FORMULA, Check
from oddduck.udfs.detector.peers import LEAST_SHARE, context_axes, explained_shares
from oddduck.udfs.detector.regression import find_formulas
from oddduck.udfs.detector.sample import Sample
from oddduck.udfs.detector.spreads import Fitted, fit_magnitude, width_of
from oddduck.udfs.runtime.work import each

_TIGHT = 0.01  # of the spread without the formula


def formula_checks(sample: Sample) -> list[Fitted]:
    fits = each(lambda found: fit_magnitude(sample, FORMULA, found[0], (), found[1]), find_formulas(sample))
    exact = [_columns(sample, fitted) for fitted in fits if fitted.check.step < 0]
    # An exact formula says all there is to say about its columns; solved for another one it is only rough.
    fits = [
        each_fit
        for each_fit in fits
        if each_fit.check.step < 0 or not any(map(_columns(sample, each_fit).issubset, exact))
    ]
    return _with_contexts(sample, fits)


def distinct_checks(sample: Sample, fits: list[Fitted]) -> list[Check]:
    """Of an exact formula that was solved for several of its columns, only the plainest form: the total."""
    kept: dict[object, Check] = {}
    for fit in sorted(fits, key=lambda fit: any(term[0] < 0 for term in fit.check.terms)):
        columns = frozenset(_columns(sample, fit))
        kept.setdefault(columns if fit.check.step < 0 and len(columns) > 2 else fit.check.target, fit.check)
    return list(kept.values())


def tight_column_sets(sample: Sample, fits: list[Fitted]) -> list[set[int]]:
    """The columns of each formula that leaves almost nothing to explain."""
    return [_columns(sample, fit) for fit in fits if fit.spread < _TIGHT * width_of(sample.levels[fit.check.target])]


def _columns(sample: Sample, fitted: Fitted) -> set[int]:
    return {fitted.check.target % sample.columns, *sample.term_columns(fitted.check.terms)}


def _with_contexts(sample: Sample, fits: list[Fitted]) -> list[Fitted]:
    """Give each formula the peer groups, if any, that shift or widen what it leaves."""
    contexts = context_axes(sample)
    if not fits or not contexts:
        return fits
    columns = [fitted.check.target % sample.columns for fitted in fits]
    shares = explained_shares(sample, [fitted.deviations for fitted in fits], columns, contexts).max(axis=0)

    def finished(place: int) -> Fitted:
        check = fits[place].check
        if check.step < 0 or shares[place].max() < LEAST_SHARE / 2:
            return fits[place]
        axes = (contexts[shares[place].argmax()],)
        grouped = fit_magnitude(sample, FORMULA, check.target, axes, check.terms)
        is_unknown = np.isnan(grouped.check.centres)
        if (
            sample.axes[axes[0]].is_nominal and not is_unknown.all()
        ):  # later times and new categories still get the formula
            grouped.check.centres[is_unknown] = check.centres[0]
            grouped.check.gains[is_unknown] = min(check.gains[0], np.quantile(grouped.check.gains[~is_unknown], 0.1))
        return grouped

    return each(finished, range(len(fits)))
