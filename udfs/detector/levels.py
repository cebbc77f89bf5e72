"""Puts magnitudes on the scales where they are compared.

Of d columns, row c of the levels is column c on a plain scale, row d + c is the same on a logarithmic one,
and the last row holds ones.
"""

import math
from collections.abc import Sequence

import numpy as np

from oddduck.udfs.arrays import Array, Floats
from oddduck.udfs.detector.readings import Reading
from oddduck.udfs.runtime.compiled import kernel

SCALE = np.dtype(
    [
        ("factor", "f8"),  # a power of two that brings the usual values near 1
        ("knee", "f8"),  # 0 where the logarithmic scale is not used
        ("period", "f8"),
        ("cut", "f8"),  # the emptiest part of a circle, where it is opened into a line
        ("is_hhmm", "i8"),
    ]
)
_LARGEST = 1e100  # products of two levels stay finite


def fit_scales(readings: Sequence[Reading]) -> Array:
    return np.array([_scale(reading) for reading in readings], SCALE)


def _scale(reading: Reading) -> tuple[float, float, float, float, bool]:
    ordered = reading.ordered
    if reading.period:
        turns = (_minutes(ordered) if reading.is_hhmm else ordered) / reading.period
        mean = np.exp(2j * np.pi * turns[(turns >= 0) & (turns <= 1)]).sum()
        return (
            1.0,
            0.0,
            reading.period,
            (np.angle(mean) / (2 * np.pi) + 0.5) * reading.period,
            reading.is_hhmm,
        )
    quarter = len(ordered) // 4
    size = max(abs(ordered[quarter]), abs(ordered[-1 - quarter]), reading.resolution) if len(ordered) else 1
    return 2.0 ** -min(math.frexp(size)[1], 1020), reading.knee, 0.0, 0.0, False


def _minutes(hhmm: Floats) -> Floats:
    return hhmm - 40 * np.floor(hhmm / 100)


def levels_of(scales: Array, values: Floats) -> Floats:
    levels = np.empty((2 * len(values) + 1, values.shape[1]))
    _fill_levels(scales, values, levels)
    return levels


def value_at(scales: Array, row: int, level: float) -> float:
    """The value, in its column's own units, that has this level."""
    factor, knee, period, _, is_hhmm = scales[row % len(scales)].item()
    if row >= len(scales):
        size = knee * abs(level) if abs(level) <= 1 else math.exp(min(abs(level) - 1 + math.log(knee), 709))
        return math.copysign(size, level)
    if is_hhmm:
        hours, minutes = divmod(round(level) % 1440, 60)
        return 100.0 * hours + minutes
    return level % period if period else level / factor


@kernel
def _fill_levels(scales: Array, values: Floats, levels: Floats) -> None:
    columns, rows = values.shape
    for column in range(columns):
        scale, source, plain, bent = scales[column], values[column], levels[column], levels[columns + column]
        factor, knee, period, cut = scale["factor"], scale["knee"], scale["period"], scale["cut"]
        for row in range(rows):
            level = source[row] * factor
            plain[row] = _LARGEST if level > _LARGEST else (-_LARGEST if level < -_LARGEST else level)
        if period > 0:
            skipped = 40.0 if scale["is_hhmm"] else 0.0
            for row in range(rows):
                level = plain[row] - skipped * np.floor(plain[row] / 100)
                plain[row] = level + period if 0 <= level < cut or level > period else level
        if knee > 0:
            shift = 1 - math.log(knee)
            for row in range(rows):
                size = abs(source[row])
                bent[row] = math.copysign(math.log(size) + shift if size > knee else size / knee, source[row])
    for row in range(rows):
        levels[2 * columns, row] = 1.0
