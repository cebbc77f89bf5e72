"""Recognises a formula that holds to the last digit, and completes it with terms that are seldom used."""

from dataclasses import replace

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.detector.evidence.formula.check import Formula
from oddduck.udfs.detector.evidence.formula.pool import FEWEST_ROWS, may_be_term
from oddduck.udfs.detector.evidence.formula.terms import Term
from oddduck.udfs.detector.rows import Rows, Sample, sorted_values

_SINGLE_PRECISION = 1e-6  # of the values' size
_LEAST_AGREEING = 0.7  # of the rows
_FEWEST_STEPS = 10  # across the target's usual range; in a coarser one, rows agree by chance
_ALL_BUT_STRAYS = 0.99
_MOST_DIGITS = 6  # of a weight that is tidied


def rounding_of(target: Term, sample: Sample) -> float:
    """The error that writing the target down may bring, in the target's own scale."""
    feature, ordered = target.feature, sample.ordered(target.feature)
    low, middle, high = np.abs(ordered[[len(ordered) // 10, len(ordered) // 2, -1 - len(ordered) // 10]])
    unit = max(0 if feature.decimals is None else 10.0**-feature.decimals, _SINGLE_PRECISION * max(low, high))
    return float(unit / (middle or high) if target.is_logarithm else unit)


def exact_form(formula: Formula, sample: Sample) -> Formula | None:
    """With round weights and all its terms; None if it is only rough."""
    rounding = rounding_of(formula.target, sample)
    if _agreeing(formula, sample, 2 * rounding).mean() < _LEAST_AGREEING:
        return None
    formula = _completed(_tidied(formula, sample, rounding), sample, rounding)
    targets = sorted_values(formula.target.values(sample))
    is_fine = targets[-1 - len(targets) // 10] - targets[len(targets) // 10] >= _FEWEST_STEPS * rounding
    agreeing = _agreeing(formula, sample, rounding).mean()
    if agreeing < (_LEAST_AGREEING if is_fine else _ALL_BUT_STRAYS):
        return None
    # Terms that add come first, and in order of name, so that the finding reads the same from any sample.
    pairs = sorted(
        zip(formula.weights, formula.terms, strict=True), key=lambda each: (each[0] < 0, each[1].written(False))
    )
    weights, terms = zip(*pairs, strict=True)
    idle = [each for each in sample.features if each.is_constant and each.is_measure and not sample.is_whole]
    idle = [each for each in idle if not sample.ordered(each).any() and _varies_in_table(sample, each.index)]
    return replace(formula, terms=terms, weights=weights, is_exact=True, idle=tuple(idle))


def _varies_in_table(sample: Sample, index: int) -> bool:
    tally = sample.tallies[index]
    return tally is not None and not tally.constant


def _agreeing(formula: Formula, rows: Rows, tolerance: float) -> Bools:
    """Of the rows that have a residual."""
    residuals = formula.compute(rows)
    residuals = residuals[residuals == residuals]
    return np.abs(residuals) <= 1.001 * tolerance if len(residuals) >= FEWEST_ROWS else np.zeros(1, bool)


def centred(formula: Formula, rows: Rows) -> Formula:
    """With the constant that leaves a median residual of 0."""
    residuals = sorted_values(formula.compute(rows))
    return (
        replace(formula, constant=formula.constant + residuals.item(len(residuals) // 2)) if len(residuals) else formula
    )


def _tidied(formula: Formula, sample: Sample, rounding: float) -> Formula:
    """With the shortest weights that fit as well: 1 rather than 0.99997."""
    first = sample.first(2048)
    enough = _agreeing(formula, first, rounding).mean() - 0.01
    for digits in range(1, _MOST_DIGITS + 1):
        short = replace(formula, weights=tuple(float(f"{weight:.{digits}g}") for weight in formula.weights))
        short = centred(short, first)
        if _agreeing(short, first, rounding).mean() >= enough:
            decimals = -int(np.floor(np.log10(rounding)))
            constant = 0.0 if abs(short.constant) < rounding / 2 else round(short.constant, decimals)
            return replace(short, constant=constant)
    return formula


def _completed(formula: Formula, sample: Sample, rounding: float) -> Formula:
    """Before blaming a residual, ask whether another column is it."""
    if formula.target.is_logarithm:
        return formula
    unused = [Term((each,), is_optional=True) for each in sample.features if may_be_term(each)]
    unused = [term for term in unused if term.feature not in formula.columns and not term.feature.scale.period]
    while True:
        residuals = formula.compute(sample)
        off = np.flatnonzero(np.abs(residuals) > 1.001 * rounding)
        gains = [
            (_gain(residuals, off, weight * term.values(sample), rounding), weight, term)
            for term in (unused if len(off) else ())
            for weight in (1.0, -1.0)
        ]
        gain, weight, term = max(gains, key=lambda each: each[0], default=(0, 0.0, None))
        if gain <= 0 or term is None:
            return formula
        unused.remove(term)
        formula = replace(formula, terms=(*formula.terms, term), weights=(*formula.weights, weight))


def _gain(residuals: Floats, off: Ints, part: Floats, rounding: float) -> int:
    """How many more rows add up with this part than without it."""
    mended = np.count_nonzero(np.abs(residuals[off] - part[off]) <= 1.001 * rounding)
    return int(mended and len(off) - np.count_nonzero(np.abs(residuals - part) > 1.001 * rounding))
