"""A check measures one way in which a row can be odd. This file holds them as arrays, and applies them.

Every check looks a row up in a table over at most three axes, which gives a centre and a gain. For a
magnitude the deviation is (level - terms of a formula - centre) * gain. For a rule it is the gain wherever
the row's code is not the centre. For the other kinds it is the gain itself. NaN means "nothing to say".
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Array, Floats
from oddduck.udfs.detector.axes import SPARE_CODES
from oddduck.udfs.detector.tails import surprise
from oddduck.udfs.runtime.compiled import kernel

# Magnitudes: among all rows, among peers, against a formula, and as a coordinate that only the bulk reads.
RANGE, PEERS, FORMULA, COORDINATE = range(4)
HOLE, RULE, RARITY = range(4, 7)
TAILED = (RANGE, PEERS, FORMULA, HOLE)  # the others need no calibration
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
# Added to the discount. A row can be unlike its peers for many good reasons, but seldom breaks a rule.
_DOUBT = {RANGE: 0.0, PEERS: 0.2, FORMULA: 0.2, HOLE: 0.3, RULE: -0.3}
LEAST_DISCOUNT = -0.25
_FEWEST_CHANCES = 7  # so that a narrow table gets no more false alarms than a wide one
_HOLE_LIMIT = 0.55  # surprise for each unit of sparsity: a shallow hole proves little, however rare
_LARGEST = 1e300

Term = tuple[float, int, int]


@dataclass(frozen=True)
class Check:
    kind: int
    target: int
    axes: tuple[int, ...]
    centres: Floats
    gains: Floats
    step: float = 0.0  # see `fit_tails`
    terms: tuple[Term, ...] = ()
    period: float = 0.0
    credit: float = 0.0  # lessens the discount
    is_idle: bool = False  # it guards a constant, so it gives the sample no chance of a false alarm


def packed(checks: Sequence[Check], axis_numbers: dict[int, int]) -> tuple[Array, Floats]:
    """The records, and their tables as one [centres, gains] array. Axes are renumbered."""
    counts = Counter(check.kind for check in checks if check.kind not in (COORDINATE, RARITY) and not check.is_idle)
    discounts = {
        kind: math.log10(max(count * len(counts), _FEWEST_CHANCES)) + _DOUBT[kind] for kind, count in counts.items()
    }
    records, first_cell = [], 0
    for check in checks:
        terms = [*check.terms, *[(0.0, 0, 0)] * (MOST_TERMS - len(check.terms))]
        axes = [axis_numbers[axis] for axis in check.axes]
        records.append(
            (
                check.kind,
                axis_numbers[check.target] if check.kind == RULE else check.target,
                len(check.terms),
                [factor for term in terms for factor in term[1:]],
                [term[0] for term in terms],
                check.period,
                len(axes),
                axes + [0] * (MOST_AXES - len(axes)),
                first_cell,
                max(discounts.get(check.kind, 0.0) - check.credit, LEAST_DISCOUNT),
            )
        )
        first_cell += len(check.gains)
    tables = [np.concatenate([check.centres for check in checks]), np.concatenate([c.gains for c in checks])]
    return np.array(records, CHECK), np.array(tables)


def deviations_of(checks: Array, tables: Floats, axes: Array, levels: Floats, codes: Array) -> Floats:
    deviations = np.empty((len(checks), levels.shape[1]))
    _fill_deviations(checks, tables, axes, levels, codes, deviations)
    return deviations


@kernel
def _fill_deviations(
    checks: Array, tables: Floats, axes: Array, levels: Floats, codes: Array, deviations: Floats
) -> None:
    rows = levels.shape[1]
    cells = np.empty(rows, np.uint32)
    for index in range(len(checks)):
        check, deviation = checks[index], deviations[index]
        centres, gains = tables[0][check["first_cell"] :], tables[1][check["first_cell"] :]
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
            for row in range(rows):
                deviation[row] = level[row] - centres[cells[row]]
            for term in range(check["term_count"]):
                left, right = levels[check["factors"][2 * term]], levels[check["factors"][2 * term + 1]]
                weight = check["weights"][term]
                for row in range(rows):
                    deviation[row] -= weight * left[row] * right[row]
            if period > 0:
                for row in range(rows):
                    deviation[row] -= period * np.rint(deviation[row] / period)
            for row in range(rows):
                deviation[row] *= gains[cells[row]]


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
        upper, lower = tails[index, 0]["knots"][0], -tails[index, 1]["knots"][0]
        for row in range(len(deviation)):
            size, found = deviation[row], 0.0
            if size > upper or (size < lower and kind != HOLE):
                ranked, excess = surprise(tails[index, 0 if size > upper else 1], min(abs(size), _LARGEST), crowd)
                found = min(ranked + excess - discount, _HOLE_LIMIT * size if kind == HOLE else _LARGEST)
            deviation[row] = found if found > 0 else 0.0
