"""Writes a fitted formula as SQL, in the columns' own units."""

import math
from collections.abc import Sequence

import numpy as np

from oddduck.udfs.detector.checks import Term
from oddduck.udfs.explain.peer_groups import PeerGroups

_DIGITS = 12


def formula_sql(groups: PeerGroups, target: int, terms: Sequence[Term], centre: float) -> str | None:
    """None for a formula on a circle, or on the logarithms of a column that is often not positive."""
    scales, columns = groups.model.parts.scales, len(groups.wordings)
    for row in (target, *(term[1] for term in terms)):
        knee, values = scales["knee"][row % columns], groups.model.sample[row % columns]
        if scales["period"][row % columns] or (row >= columns and np.mean(values < knee) > 0.01):
            return None
    is_logarithm = target >= columns
    unit = 1.0 if is_logarithm else 1 / float(scales["factor"][target])
    constant = centre - 1 + math.log(scales["knee"][target - columns]) if is_logarithm else centre
    parts = []
    for weight, *rows in terms:
        factors = []
        for row in (row for row in rows if row < 2 * columns):
            number = groups.wordings[row % columns].number_sql
            if row >= columns:
                constant += weight * (1 - math.log(scales["knee"][row - columns]))
            else:
                weight *= float(scales["factor"][row])
            factors.append(f"ln({number})" if row >= columns else number)
        parts.append((weight * unit, factors))
    parts.append((constant * unit, []))
    if not all(math.isfinite(weight) for weight, _ in parts):
        return None
    written = (" * ".join([f"{weight:.{_DIGITS}g}", *factors]).removeprefix("1 * ") for weight, factors in parts)
    total = " + ".join(written)
    return f"exp({total})" if is_logarithm else total
