"""Turns a deviation into surprise: about -log10 of the chance of one so large.

The shoulder of the sample's deviations, which a few wrong rows cannot move, predicts the tail. A row beyond
that prediction gets the surprise of its rank in the sample, and more for the excess: much more when it stands
alone, and little when it is one of a crowd.
"""

import math
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Array, Floats
from oddduck.udfs.runtime.compiled import kernel, subroutine

_KNOTS = 8
TAIL = np.dtype(
    [
        ("base", "f8"),  # the surprise at the first knot, where the tail starts
        ("top", "f8"),  # and at the last, which is the sample's largest deviation
        ("scale", "f8"),  # of a generalised Pareto distribution
        ("shape", "f8"),
        ("knots", "f8", (_KNOTS,)),  # deviations at ranks that fall geometrically
    ]
)

_TIED = 1e-3  # deviations are in spreads, so this is rounding
_USUAL_SCALE = 0.6  # between a normal and an exponential tail
_USUAL_WEIGHT = 6.0  # in rows
_LEAST_SCALE = 0.12
_SHAPE_VARIANCE = 0.06
_FEW = 6
_HANDFUL = 0.65  # as a logarithm: so few rows are no crowd, however small the table
_ABSURD = 8.0  # times the deviation at which the tail starts
_LEAP = 2.0
_LEAST_SOLITUDE, _SOLITUDE = 0.7, 3.0  # an excess beyond this much grows only as its logarithm
_LN10 = math.log(10)


def fit_tails(deviations: Floats, steps: Floats) -> Array:
    """The [upper, lower] tail of each row of `deviations`, which is sorted in place.

    `steps` are the distances between neighbouring values; a negative one marks a rule that all but a few
    rows obey exactly.
    """
    deviations.sort(axis=1)
    tails = np.zeros((len(deviations), 2), TAIL)
    _fit_tails(deviations, steps, tails)
    return tails


@kernel
def _fit_tails(ordered: Floats, steps: Floats, tails: Array) -> None:
    falling = np.empty(ordered.shape[1] + 1)
    for check in range(len(ordered)):
        rows = 0
        while rows < ordered.shape[1] and ordered[check, rows] == ordered[check, rows]:
            rows += 1
        for side in range(2):
            beyond = 0
            while beyond < rows:
                deviation = -ordered[check, beyond] if side else ordered[check, rows - 1 - beyond]
                if deviation < _TIED and (steps[check] >= 0 or 2 * beyond >= rows):
                    break
                falling[beyond] = max(deviation, 0.0)
                beyond += 1
            falling[beyond] = 0.0
            _fit_tail(falling, beyond, max(rows, 1), steps[check], tails[check, side])


@subroutine
def _fit_tail(falling: Floats, beyond: int, rows: int, step: float, tail: Any) -> None:
    high = max(beyond // 20, min(beyond // 2 + 1, 5, beyond))
    if beyond < _FEW and beyond < rows // 20:  # they may all be wrong
        high = beyond
    low = min(max(beyond // 2, 4 * high), beyond)
    # Move outwards for as long as the tail goes on smoothly: wrong rows would show as a leap.
    while high >= max(2 * _FEW, rows // 125) and step >= 0:
        if falling[high // 4] - falling[high] > 2 * _LEAP * (falling[high] - falling[2 * high] + step):
            break
        high //= 2
        low = min(low, 16 * high)
    middle = int(math.sqrt((high + 1) * (low + 1))) - 1
    scale, shape = _USUAL_SCALE, 0.0
    if high < middle < low and step >= 0:
        outer = (falling[high] - falling[middle] + step + _TIED) / math.log((middle + 1) / (high + 1))
        inner = (falling[middle] - falling[low] + step + _TIED) / math.log((low + 1) / (middle + 1))
        reach = math.log((low + 1) / (high + 1)) / 2
        noise = (1 / (middle - high) + 1 / (low - middle)) / reach**2
        shape = math.log(outer / inner) / reach * _SHAPE_VARIANCE / (_SHAPE_VARIANCE + noise)
        shape = min(max(shape, -0.5), 0.7)
        seen = (falling[high] - falling[low]) / (2 * reach) * math.exp(min(shape, 0.3) * reach)
        scale = (seen * (low - high) + _USUAL_SCALE * _USUAL_WEIGHT) / (low - high + _USUAL_WEIGHT)
    tail["scale"] = max(scale, _LEAST_SCALE, step / 2)
    tail["shape"] = max(shape, 0.0) + (0.7 / (low - high + _USUAL_WEIGHT) if step >= 0 else 0.01)
    tail["top"] = math.log10(rows + 1)
    tail["base"] = math.log10((rows + 1) / (high + 1))
    rounding = 0.0 if step >= 0 else 0.5
    for knot in range(_KNOTS):
        rank = int((high + 1) ** (1 - knot / (_KNOTS - 1)) + 0.5) - 1
        tail["knots"][knot] = max(falling[rank], rounding)


@subroutine
def surprise(tail: Any, deviation: float, crowd: float) -> tuple[float, float]:
    """The part that the row's rank earns, and the part for its excess. It must lie beyond the first knot.

    An excess counts for least while more than 10 ** -crowd of the rows go as far.
    """
    knots, base, top, shape = tail["knots"], tail["base"], tail["top"], tail["shape"]
    predicted = base + math.log1p(shape * (deviation - knots[0]) / tail["scale"]) / (shape * _LN10)
    knot = 1
    while knot < _KNOTS and knots[knot] < deviation:
        knot += 1
    ranked = top
    if knot < _KNOTS:
        place = knot - (knots[knot] - deviation) / (knots[knot] - knots[knot - 1])
        ranked = base + (top - base) * place / (_KNOTS - 1)
    if predicted <= ranked:
        return predicted, 0.0
    by_share, by_count = _LEAST_SOLITUDE + ranked - crowd, _SOLITUDE - 3 * (top - ranked - _HANDFUL)
    solitude = min(max(by_share, by_count, _LEAST_SOLITUDE), _SOLITUDE)
    absurdity = math.log10(max(deviation / (_ABSURD * (knots[0] + 1)), 1.0))  # no crowd excuses this
    return ranked, solitude * math.log1p((predicted - ranked) / solitude) + min(absurdity, predicted - ranked)
