"""Judges whether a departure is large enough to matter, and whether it is too large to be true.

A distance is measured against the column's precision, its whole spread and the expected amount, and not only against
the noise, which in a precise table makes anything look far.
"""

import time
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Bools
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.decide.grounds import Amounts, Basis


class _Scale(NamedTuple):
    """A size of departure, in three measures. A departure is that large if it reaches any one of them."""

    spreads: float  # of the whole column
    factor: float  # between two amounts
    thresholds: float  # times the distance that the check lets pass, and at least
    share: float = 0.0  # of an amount, since peers that happen to agree make any difference look far


_MATTERS = _Scale(spreads=0.1, factor=1.5, thresholds=3.0, share=0.1)
_MATTERS_IN_TIME = _Scale(spreads=2.0, factor=2.5, thresholds=5.0, share=0.25)  # a holiday or a sale may halve it
_FACTOR_FOR_HUNCH = 50.0
_ROUNDING = 2.5  # units of the last digit, which a few rounded parts can add up to
_NEGLIGIBLE = 0.01  # of a value; a count of five that is one off was not rounded
_GROSS_SPREADS, _GROSS_THRESHOLDS = 6.0, 2.0
_GROSS_FACTOR = 8.0  # in a long tail; a misplaced decimal point gives ten
_GROSS_SPREADS_IN_TIME = 30.0  # real bursts reach ten


def matters(feature: Feature, basis: Array, amounts: Amounts) -> Bools:
    lesser, greater = np.sort([amounts.actual, amounts.expected], axis=0)
    is_multiple = feature.is_amount & (greater >= _FACTOR_FOR_HUNCH * lesser) & (lesser > 0)
    by_basis = {
        Basis.HUNCH: is_multiple | is_gross(feature, basis, amounts),
        Basis.SWING: _is_large(feature, amounts, _MATTERS_IN_TIME),
        Basis.TENDENCY: _is_large(feature, amounts, _MATTERS),
    }
    return np.select([basis == each for each in by_basis], list(by_basis.values()), ~_is_rounding(feature, amounts))


def is_gross(feature: Feature, basis: Array, amounts: Amounts) -> Bools:
    """Whether a value lies many times its whole column's spread away, and well past any that the check lets pass."""
    actual, expected, threshold = amounts
    spreads = np.where(basis == Basis.SWING, _GROSS_SPREADS_IN_TIME, _GROSS_SPREADS)
    least = np.maximum(_GROSS_THRESHOLDS * np.abs(threshold - expected), spreads * max(feature.spread, feature.step))
    if _is_long_tailed(feature):
        least = np.maximum(least, (_GROSS_FACTOR - 1) * np.minimum(actual, expected))
    is_future = (feature.role is Role.TIME) & (actual > time.time())
    return ((np.abs(actual - expected) >= least) | is_future) & (basis <= Basis.TENDENCY)


def is_slight(feature: Feature, amounts: Amounts) -> Bools:
    """Whether each departure is too small to change a conclusion."""
    actual, expected, _ = amounts
    return np.abs(actual - expected) <= _NEGLIGIBLE * np.maximum(np.abs(expected), feature.spread / 10)


def _is_large(feature: Feature, amounts: Amounts, scale: _Scale) -> Bools:
    actual, expected, threshold = amounts
    by_noise = np.maximum(scale.thresholds * np.abs(threshold - expected), scale.share * expected * feature.is_amount)
    least = by_noise if _is_long_tailed(feature) else np.minimum(scale.spreads * feature.spread, by_noise)
    lesser = np.maximum(np.minimum(actual, expected), _ROUNDING * feature.step)  # a step or two is no factor
    is_factor = feature.is_amount & (np.maximum(actual, expected) >= scale.factor * lesser)
    return (~(np.abs(actual - expected) < least) | is_factor) & ~_is_rounding(feature, amounts)


def _is_long_tailed(feature: Feature) -> bool:
    """Whether the column's spread says nothing of its large amounts, which lie further apart than all the others."""
    return feature.is_amount and feature.scale.is_heavy


def _is_rounding(feature: Feature, amounts: Amounts) -> Bools:
    """Whether each departure is mere rounding. A whole value may have been rounded to units, whatever the others."""
    actual, expected, _ = amounts
    distances, digit = np.abs(actual - expected), 0.0 if feature.decimals is None else 10.0**-feature.decimals
    is_near = distances <= _ROUNDING * np.where(actual % 1 == 0, 1.0, digit)
    return (distances < digit / 2) | (is_near & is_slight(feature, amounts))
