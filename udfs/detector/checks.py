"""A check measures one way in which a row can be odd. This file holds them as arrays, and applies them.

Every check looks a row up in a table over at most three axes, which gives a centre and a gain. For a
magnitude the deviation is (level - terms of a formula - centre) * gain. For a rule it is the gain wherever
the row's code is not the centre. For the other kinds it is the gain itself. NaN means "nothing to say".
"""

from typing import Any

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.axes import SPARE_CODES
from oddduck.udfs.detector.tails import surprise
from oddduck.udfs.runtime.compiled import kernel

# Magnitudes: among all rows, among peers, against a formula, and as a coordinate that only the bulk reads.
RANGE, PEERS, FORMULA, COORDINATE = range(4)
HOLE, RULE, RARITY = range(4, 7)
MOST_TERMS, MOST_AXES = 6, 3
CHECK = np.dtype(
    [
        ("kind", "i8"),
        ("target", "i8"),  # a row of the levels; for a rule, an axis
        ("term_count", "i8"),
        ("factors", "i8", (2 * MOST_TERMS,)),  # each term is a weight times two rows of the levels
        ("weights", "f8", (MOST_TERMS,)),
        ("period", "f8"),
        ("axis_count", "i8"),
        ("axes", "i8", (MOST_AXES,)),
        ("first_cell", "i8"),
        ("discount", "f8"),  # taken off the surprise, since many checks give many chances
    ]
)
LEAST_DISCOUNT = -0.25
_HOLE_LIMIT = 0.55  # surprise for each unit of sparsity: a shallow hole proves little, however rare
_LARGEST = 1e300

Term = tuple[float, int, int]


def is_tailed(kinds: Ints) -> Array:
    """The other kinds need no calibration."""
    return (kinds < COORDINATE) | (kinds == HOLE)


def has_axis(checks: Array) -> Array:
    """[check, place]"""
    return np.arange(MOST_AXES) < checks["axis_count"][:, None]


@kernel
def deviations_of(
    checks: Array, all_centres: Floats, all_gains: Floats, axes: Array, levels: Floats, codes: Array, rows: int
) -> Floats:
    """[check, row], for the first `rows` rows."""
    deviations, cells = np.empty((len(checks), rows)), np.empty(rows, np.uint32)
    for index in range(len(checks)):
        check, deviation = checks[index], deviations[index]
        centres, gains = all_centres[check["first_cell"] :], all_gains[check["first_cell"] :]
        for row in range(rows):
            cells[row] = 0
        for place in range(check["axis_count"]):
            axis = check["axes"][place]
            width, code = np.uint32(axes[axis]["size"] + SPARE_CODES), codes[axis]
            for row in range(rows):
                cells[row] = cells[row] * width + code[row]
        if check["kind"] == RULE:
            code, null = codes[check["target"]], axes[check["target"]]["size"] + 1
            for row in range(rows):
                is_broken = (code[row] != centres[cells[row]]) & (code[row] != null)
                deviation[row] = gains[cells[row]] * is_broken
        elif check["kind"] > COORDINATE:
            for row in range(rows):
                deviation[row] = gains[cells[row]]
        else:
            level, period = levels[check["target"]], check["period"]
            has_axes, centre, gain = check["axis_count"] > 0, centres[0], gains[0]
            for row in range(rows):
                deviation[row] = level[row] - (centres[cells[row]] if has_axes else centre)
            for term in range(check["term_count"]):
                left, right = levels[check["factors"][2 * term]], levels[check["factors"][2 * term + 1]]
                weight = check["weights"][term]
                for row in range(rows):
                    deviation[row] -= weight * left[row] * right[row]
            if period > 0:
                for row in range(rows):
                    deviation[row] -= period * np.rint(deviation[row] / period)
            for row in range(rows):
                deviation[row] *= gains[cells[row]] if has_axes else gain
    return deviations


@kernel
def to_surprises(checks: Array, tails: Any, deviations: Floats) -> None:
    """Replace each deviation with its surprise, less the discount; 0 where there is none."""
    for index in range(len(checks)):
        kind, discount, deviation = checks[index]["kind"], checks[index]["discount"], deviations[index]
        if kind in (RULE, RARITY, COORDINATE):
            weight = 0.0 if kind == COORDINATE else 1.0
            for row in range(len(deviation)):
                deviation[row] = weight * (deviation[row] - discount) if deviation[row] > discount else 0.0
            continue
        crowd = 3.0 if kind in (PEERS, HOLE) else 1.7  # real groups often hold small kinds of their own
        upper, lower = tails[2 * index]["knots"][0], -tails[2 * index + 1]["knots"][0]
        for row in range(len(deviation)):
            size, found = deviation[row], 0.0
            if size > upper or (size < lower and kind != HOLE):
                ranked, excess = surprise(tails[2 * index + (size <= upper)], min(abs(size), _LARGEST), crowd)
                found = min(ranked + excess - discount, _HOLE_LIMIT * size if kind == HOLE else _LARGEST)
            deviation[row] = found if found > 0 else 0.0
