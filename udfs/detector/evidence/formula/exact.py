"""Recognises a formula that holds to the last digit, and completes it with terms that are seldom used."""

import math
from dataclasses import replace

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.detector.columns.feature import FEWEST_FOR_RULES
from oddduck.udfs.detector.evidence.formula.check import SINGLE_PRECISION, Formula
from oddduck.udfs.detector.evidence.formula.pool import may_be_term
from oddduck.udfs.detector.evidence.formula.terms import Term
from oddduck.udfs.detector.rows import Rows, Sample, sorted_values

_PART = 0.2  # of the rows: chance gives far fewer the same residual
_LEAST_AGREEING, _LEAST_AGREEING_COPIES = 0.87, 0.97  # of the rows, for a law: a tenth may be wrong
_FEWEST_STEPS = 10  # across the target's usual range; in a coarser one, rows agree by chance
_ALL_BUT_STRAYS = 0.99
_MOST_DIGITS = 6  # of a weight that is tidied


def rounding_of(target: Term, sample: Sample) -> float:
    """The error that writing the target down may bring, in the target's own scale."""
    feature, ordered = target.feature, sample.ordered(target.feature)
    low, middle, high = np.abs(ordered[[len(ordered) // 10, len(ordered) // 2, -1 - len(ordered) // 10]])
    unit = max(0 if feature.decimals is None else 10.0**-feature.decimals, SINGLE_PRECISION * max(low, high))
    return float(unit / (middle or high) if target.is_logarithm else unit)


def tidied(formula: Formula, sample: Sample) -> Formula | None:
    """Round a formula's weights and complete its terms; None unless it is then exact in a good part of the rows."""
    rounding, first = rounding_of(formula.target, sample), sample.first(2048)
    enough = max(_agreeing(formula, first, rounding) - 0.01, _PART)
    for digits in range(1, _MOST_DIGITS + 2):
        weights = tuple(float(f"{weight:.{digits}g}") for weight in formula.weights)
        short = _most_often_right(
            replace(formula, weights=weights) if digits <= _MOST_DIGITS else formula, first, rounding
        )
        if _agreeing(short, first, rounding) >= enough:
            complete = _completed(short, sample, rounding)
            return (
                complete
                if _is_fine(formula, sample) or _agreeing(complete, sample, rounding / 100) > _ALL_BUT_STRAYS
                else None
            )
    return None


def _is_fine(formula: Formula, sample: Sample) -> bool:
    targets = sorted_values(formula.target.values(sample))
    width = targets[-1 - len(targets) // 10] - targets[len(targets) // 10]
    return bool(width >= _FEWEST_STEPS * rounding_of(formula.target, sample))


def as_law(formula: Formula, sample: Sample) -> Formula | None:
    """Mark a tidied formula as exact; None unless nearly all rows obey it."""
    if any(term.is_logarithm for term in formula.terms) and not formula.target.is_logarithm:
        return None  # nobody computes a column so; it is a curve that happens to fit
    least_agreeing = _LEAST_AGREEING_COPIES if formula.is_copy else _LEAST_AGREEING
    if _agreeing(formula, sample, 2 * rounding_of(formula.target, sample)) < least_agreeing:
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


def _agreeing(formula: Formula, rows: Rows, tolerance: float) -> float:
    """The share of the rows with a residual in which it is within the tolerance."""
    residuals = formula.compute(rows)
    count = np.count_nonzero(residuals == residuals)
    return np.count_nonzero(np.abs(residuals) <= 1.001 * tolerance) / count if count >= FEWEST_FOR_RULES else 0.0


def centred(formula: Formula, rows: Rows) -> Formula:
    """Give a formula the constant that leaves a median residual of 0."""
    residuals = sorted_values(formula.compute(rows))
    return (
        replace(formula, constant=formula.constant + residuals.item(len(residuals) // 2)) if len(residuals) else formula
    )


def _most_often_right(formula: Formula, rows: Rows, rounding: float) -> Formula:
    """Give a formula the round constant that the most rows agree on."""
    residuals = sorted_values(formula.compute(rows))
    if not len(residuals):
        return formula
    ends = np.searchsorted(residuals, residuals + 2 * rounding, "right")
    start = int((ends - np.arange(len(ends))).argmax())
    constant = formula.constant + residuals.item((start + ends[start]) // 2)
    decimals = -math.floor(math.log10(rounding))
    return replace(formula, constant=0.0 if abs(constant) < rounding / 2 else round(constant, decimals))


def _completed(formula: Formula, sample: Sample, rounding: float) -> Formula:
    """Add or subtract unused columns for as long as one accounts for residuals, as a seldom charged fee does."""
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
    """How many more rows add up with this part than without it, if most of those that use it do."""
    if not (np.abs(residuals[off] - part[off]) <= 1.001 * rounding).any():
        return 0
    gain = len(off) - np.count_nonzero(np.abs(residuals - part) > 1.001 * rounding)
    return int(gain) if 4 * gain >= np.count_nonzero(np.abs(part) > rounding) else 0
