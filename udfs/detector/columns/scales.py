"""The scales on which magnitudes are compared. A value's place on one is its *level*."""

import math
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats

_LARGEST = 1e308
_FEWEST_FOR_SHAPE = 10  # values other than 0
_BODY = np.linspace(0.05, 0.95, 46)  # the quantiles that choose the scale; wrong values lie mostly beyond
_LEAST_RATIO = 1.5  # in a narrower column, logarithms are as good as straight
_LEAST_GAIN = 0.03  # in log-likelihood for each row, so that a normal column stays plain
_UNIT_GAP = 4.0  # the factor from one value to the next
_ARCS = 48  # of a circle, among which the emptiest is sought
_STRAY_SHARE = 0.01  # so few values may be negative in a positive column


@dataclass(frozen=True)
class Scale:
    factor: float = 1.0  # a power of two that brings the usual values near 1
    knee: float = 0.0  # below this size the logarithmic scale is linear; 0 where that scale is of no use
    is_heavy: bool = False  # the column is judged on the logarithmic scale
    period: float = 0.0  # of a column that wraps around
    cut: float = 0.0  # the emptiest part of that circle, where it is opened into a line
    is_hhmm: bool = False  # 1745 stands for a quarter to six

    def __post_init__(self) -> None:
        if not (self.factor > 0 and self.knee >= 0 and self.period >= 0 and (self.knee or not self.is_heavy)):
            raise ValueError("a scale is out of range")

    def levels(self, values: Floats, is_logarithmic: bool) -> Floats:
        """Place values on this scale.

        >>> Scale(knee=1).levels(np.array([0, 0.5, math.e, -math.e]), is_logarithmic=True).tolist()
        [0.0, 0.5, 2.0, -2.0]
        >>> Scale(period=1440, cut=720, is_hhmm=True).levels(np.array([2359.0, 1]), is_logarithmic=False).tolist()
        [1439.0, 1441.0]
        """
        if is_logarithmic:
            sizes = np.abs(values)
            levels = np.log(np.maximum(sizes, self.knee))
            levels += np.minimum(sizes, self.knee, out=sizes) / self.knee - math.log(self.knee)
            return np.copysign(levels, values, out=levels)
        levels = values * self.factor
        if self.factor > 1:
            levels.clip(-_LARGEST, _LARGEST, out=levels)
        if self.is_hhmm:
            levels -= 40 * np.floor(levels / 100)
        if self.period:
            # An illegal value, past the period, must not come to rest among the legal ones.
            levels += self.period * ((levels >= 0) & (levels < self.cut) | (levels > self.period))
        return levels

    def value_at(self, level: float, is_logarithmic: bool) -> float:
        if is_logarithmic:
            return self.values_at(np.array(level), is_logarithmic).item()
        if self.is_hhmm and math.isfinite(level):
            hours, minutes = divmod(round(level) % 1440, 60)
            return 100.0 * hours + minutes
        return level % self.period if self.period else level / self.factor

    def values_at(self, levels: Floats, is_logarithmic: bool) -> Floats:
        """The inverse of `levels`, for a column that does not wrap."""
        if not is_logarithmic:
            return levels / self.factor
        sizes = np.abs(levels)
        beyond_knee = np.exp(np.minimum(sizes - 1 + math.log(self.knee), 709))  # the most that a double holds
        return np.copysign(np.where(sizes <= 1, self.knee * sizes, beyond_knee), levels)

    def level_of_step(self, step: float, value: float, is_logarithmic: bool) -> float:
        """How far the level moves when `value` moves by `step`."""
        return step / max(abs(value), self.knee) if is_logarithmic else step * self.factor


def logarithms(values: Floats) -> Floats:
    """The logarithms of the positive values, and NaN for the others."""
    return np.log(np.where(values > 0, values, np.nan))


def line_scale(ordered: Floats, step: float, may_bend: bool) -> Scale:
    """Choose a plain or logarithmic scale for the sorted values of a column that does not wrap."""
    quarter = len(ordered) // 4
    size = max(abs(ordered[quarter]), abs(ordered[-1 - quarter]), step)
    factor = math.ldexp(1.0, -min(max(math.frexp(size)[1], -1020), 1020))
    nonzero = ordered[ordered != 0]
    if not may_bend or len(nonzero) < _FEWEST_FOR_SHAPE:
        return Scale(factor)
    body = nonzero[(_BODY * len(nonzero)).astype(np.intp)]
    is_positive = int(np.searchsorted(nonzero, 0)) <= max(1, _STRAY_SHARE * len(nonzero))
    if body[0] == body[-1] or (is_positive and body[-1] / _LEAST_RATIO < body[0]):
        return Scale(factor)
    knee = max(_knee(np.sort(np.abs(nonzero)), step, is_positive), 1e-305)
    is_heavy = _logarithms_are_likelier(body, knee) or (is_positive and _has_small_crowd(nonzero[nonzero > 0]))
    return Scale(factor, knee if is_heavy or is_positive else 0.0, is_heavy)


def circle_scale(ordered: Floats, period: float, is_hhmm: bool) -> Scale:
    turns = Scale(is_hhmm=is_hhmm).levels(ordered, is_logarithmic=False) / period
    legal = turns[(turns >= 0) & (turns <= 1)]
    counts = np.bincount((legal * _ARCS).astype(np.intp) % _ARCS, minlength=_ARCS)
    apart = np.abs(np.arange(_ARCS) - np.arange(_ARCS)[:, None])
    nearness = 0.5 ** np.minimum(apart, _ARCS - apart)
    emptiest = int((nearness * counts).sum(axis=1).argmin())
    return Scale(period=period, cut=(emptiest + 0.5) / _ARCS * period, is_hhmm=is_hhmm)


def _knee(sizes: Floats, step: float, is_positive: bool) -> float:
    """Choose where the logarithmic scale turns linear: below the values, or further out if they run through 0."""
    # Means, since a stored model is to hold no single row's value.
    small, quartile = (float((sizes[len(sizes) // part :][:5] / 5).sum()) for part in (100, 4))
    keeps_clear = small > 3 * step and quartile < 10 * small
    if is_positive or keeps_clear:
        return max(small / 8, min(4 * step, quartile))  # the first few steps of a count are not far apart
    return quartile


def _logarithms_are_likelier(body: Floats, knee: float) -> bool:
    """Whether a normal curve fits the logarithms better than the values, by the likelihood of Box and Cox."""
    largest = np.abs(body).max()
    plain_width = np.log((body / largest).std()) + np.log(largest) - np.log(knee)
    bent = Scale(knee=knee).levels(body, is_logarithmic=True)
    stretch = np.maximum(np.abs(bent) - 1, 0).mean()
    return bool(plain_width - np.log(bent.std()) - stretch > _LEAST_GAIN)


def _has_small_crowd(positive: Floats) -> bool:
    """Whether some values huddle near 0, as those in too large a unit do. Only logarithms show how far off they are."""
    lowest = positive[_FEWEST_FOR_SHAPE // 2 : len(positive) // 5]
    return bool((lowest[1:] > _UNIT_GAP * lowest[:-1]).any())
