"""Puts magnitudes on the scales where they are compared.

Of d columns, row c of the levels is column c on a plain scale, row d + c is the same on a logarithmic one,
and the last row holds ones.
"""

import math

import numpy as np

from oddduck.udfs.arrays import Array, Floats
from oddduck.udfs.detector.ragged import picked
from oddduck.udfs.detector.readings import Role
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


def fit_scales(readings: Array, ordered: Floats) -> Array:
    scales, counts, circles = np.zeros(len(readings), SCALE), readings["count"], readings["period"] > 0
    quartiles = np.abs([picked(ordered, counts // 4), picked(ordered, counts - 1 - counts // 4)])
    sizes = np.fmax(quartiles.max(axis=0), readings["resolution"])
    scales["factor"] = np.where(circles, 1, np.ldexp(1.0, -np.minimum(np.frexp(sizes)[1], 1020)))
    scales["knee"], scales["period"] = readings["knee"], readings["period"]
    scales["is_hhmm"] = readings["role"] == Role.HHMM
    values, periods = ordered[circles], readings["period"][circles]
    turns = (values - 40 * np.floor(values / 100) * scales["is_hhmm"][circles, None]) / periods[:, None]
    means = np.where((turns >= 0) & (turns <= 1), np.exp(2j * np.pi * turns), 0).sum(axis=1)
    scales["cut"][circles] = (np.angle(means) / (2 * np.pi) + 0.5) * periods
    return scales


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
def levels_of(scales: Array, values: Floats) -> Floats:
    columns, rows = values.shape
    levels = np.empty((2 * columns + 1, rows))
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
    return levels
