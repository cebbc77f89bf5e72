"""Findings about a magnitude: the range of its peers, or what a formula predicts."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from oddduck.udfs.detector.levels import value_at
from oddduck.udfs.detector.spreads import FEWEST_PEERS
from oddduck.udfs.explain.findings import MOST_COLUMNS, Finding, Findings, StoredCheck, have
from oddduck.udfs.explain.formula_text import formula_sql
from oddduck.udfs.explain.memo import Memo
from oddduck.udfs.explain.peer_groups import Row, Span

_NEARLY_AS_FAR = 0.75  # peers this far out, relative to the row, are left out of the expected range
_MOST_LEFT_OUT = 0.12  # but no more than this share of them
_ALIKE = 0.98  # or about three times as many as lie this far out
_ALONE = 0.95  # and none, if all stay within this share of the row's distance
_FIT_NOISE = 1e-9  # a predicted level below this is written as 0; usual ones are near 1


class Magnitudes:
    def __init__(self, findings: Findings) -> None:
        self._findings, self._groups, self._model = findings, findings.groups, findings.groups.model
        self._residuals, self._formulas = Memo(self._find_residuals), Memo(self._write_formula)

    def of(self, index: int, row: Row) -> Finding:
        check = self._findings.checks[index]
        column, present, centre = check.columns[0], check.operands, self._findings.centre(check, row)
        spans: tuple[Span, ...] = ()
        if check.axes and all(row.codes[axis] < self._groups.axes[axis][2] for axis in check.axes):
            spans = tuple([(axis, row.codes[axis], row.codes[axis]) for axis in check.axes])
            if len(self._residuals[index, spans, centre][0]) < FEWEST_PEERS:
                spans = ()
        residuals, values = self._residuals[index, spans, centre]
        own, wording = float(_residual(check, row.levels, centre)), self._groups.wordings[column]
        count, first, last, within = _usual_range(residuals, own, row.is_sampled, bool(check.terms))
        value = wording.exact(row.values[column])
        peers, detail = self._findings.peers(row, check.columns, spans, present, count, within)
        if not within:
            detail |= {"evidence": "range", "value": wording.text(value), "expected": "unknown"}
            return Finding([column], f"{wording.name} is {detail['value']}, with no row to compare", detail)
        if check.terms:
            level = row.levels[check.target] - own
            levels = level + residuals[first], level + residuals[last], level
            low, high, predicted = (value_at(self._model.parts.scales, check.target, each) for each in levels)
            noise = min(_FIT_NOISE, 1e-6 * abs(own))
            pairs = zip(levels, (low, high, predicted), strict=True)
            shown = (number if abs(each) > noise else 0.0 for each, number in pairs)
            low_text, high_text, predicted_text, _ = wording.texts(*shown, value, digits=4)
            expected = predicted_text if low_text == high_text else f"{low_text} to {high_text}"
            margin = "" if low_text == high_text else f"{expected}, "
            said = f", but {self._predictors(check, present, row)} {predicted_text} ({margin}going by {peers})"
            detail |= {
                "evidence": "formula",
                "formula": self._formulas[index, centre],
                "value": wording.text(value),
            }
        else:
            low, high = wording.exact(values[first]), wording.exact(values[last])
            low_text, high_text, detail["value"] = wording.texts(low, high, value)
            expected = low_text if low == high else f"{low_text} to {high_text}"
            said = f"; {peers} " + (f"{have(within)} {expected}" if low == high else f"range from {expected}")
            detail["evidence"] = "peers" if spans else "range"
        detail |= {"expected": expected, "low": low, "high": high}
        named = check.columns if spans else present
        return Finding(named[:MOST_COLUMNS], f"{wording.name} is {detail['value']}{said}", detail)

    def _find_residuals(self, key: tuple[int, tuple[Span, ...], float]) -> tuple[Sequence[float], Sequence[float]]:
        """The peers' distances from what a check expects, sorted; and, unless it has terms, their values likewise."""
        index, spans, centre = key
        check = self._findings.checks[index]
        members = self._groups.members(spans, check.operands)
        rows = {check.target, *(factor for term in check.terms for factor in term[1:])}
        residuals = _residual(check, {row: self._groups.levels[row][members] for row in rows}, centre)
        values = self._model.sample[check.columns[0]][members]
        if not check.terms:
            wraps = self._model.parts.scales["period"][check.columns[0]]
            values = values[np.argsort(residuals)] if wraps else np.sort(values)
        residuals.sort()
        return residuals.data, values.data  # these give Python's floats, which are quicker one at a time

    def _predictors(self, check: StoredCheck, present: Sequence[int], row: Row) -> str:
        wordings = self._groups.wordings
        parts = [f"{wordings[each].name} = {wordings[each].text(row.values[each])}" for each in present[1:MOST_COLUMNS]]
        if more := len(present[MOST_COLUMNS:]):
            return f"{', '.join(parts)} and {more} more column{'s' * (more > 1)} predict"
        return " and ".join(parts) + (" predicts" if len(parts) == 1 else " predict")

    def _write_formula(self, key: tuple[int, float]) -> str | None:
        check = self._findings.checks[key[0]]
        return formula_sql(self._groups, check.target, check.terms, key[1])


def _residual(check: StoredCheck, levels: Any, centre: float) -> Any:
    """For one row's levels, or for arrays of them."""
    residual = levels[check.target] - centre
    for weight, left, right in check.terms:
        residual = residual - weight * levels[left] * levels[right]
    return residual - check.period * np.rint(residual / check.period) if check.period else residual


def _usual_range(
    residuals: Sequence[float], own: float, is_sampled: bool, is_formula: bool
) -> tuple[int, int, int, int]:
    """The other rows; the first and last that make the expected range; and how many that holds.

    The range is that of all the others, unless some are about as far out as the row itself, or
    break a formula that the rest keep closely.
    """
    count = len(residuals) - is_sampled
    if count <= 0:
        return 0, 0, 0, 0
    own_place = bisect_left(residuals, own) if is_sampled else count
    # Places count all the peers. A rank counts the others alone.

    def rank(place: int) -> int:
        return place - (place > own_place)

    def place(rank: int) -> int:
        return rank + (rank >= own_place)

    first, last, most_spared = 0, count - 1, int(_MOST_LEFT_OUT * count) + (count > 4)
    if own > 0 and residuals[place(last)] > _ALONE * own:
        spared = min(most_spared, 3 * (count - rank(bisect_left(residuals, _ALIKE * own))) + 2)
        last = max(rank(bisect_left(residuals, _NEARLY_AS_FAR * own)) - 1, last - spared)
    elif own < 0 and residuals[place(first)] < _ALONE * own:
        spared = min(most_spared, 3 * rank(bisect_right(residuals, _ALIKE * own)) + 2)
        first = min(rank(bisect_right(residuals, _NEARLY_AS_FAR * own)), spared)
    if is_formula and count >= 40:
        limit = max(10 * (residuals[-count // 20] - residuals[count // 20]), abs(own) / 1000)
        first = min(max(first, rank(bisect_left(residuals, -limit))), last)
        last = max(min(last, rank(bisect_right(residuals, limit)) - 1), first)
    first, last = place(first), place(last)
    within = rank(bisect_right(residuals, residuals[last])) - rank(bisect_left(residuals, residuals[first]))
    return count, first, last, within
