"""Findings about a magnitude: the range of its peers, or what a formula predicts."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector.levels import value_at
from oddduck.udfs.detector.spreads import FEWEST_PEERS
from oddduck.udfs.explain.findings import MOST_COLUMNS, Case, Finding, Findings, StoredCheck, have
from oddduck.udfs.explain.formula_text import formula_sql
from oddduck.udfs.explain.peer_groups import Row, Span

_NEARLY_AS_FAR = 0.75  # peers this far out, relative to the row, are left out of the expected range
_MOST_LEFT_OUT = 0.12  # but no more than this share of them
_ALONE = 0.95  # and none, if all stay within this share of the row's distance


class Magnitudes:
    def __init__(self, findings: Findings) -> None:
        self._findings, self._groups, self._model = findings, findings.groups, findings.groups.model
        self._residuals, self._formula = cache(self._find_residuals), cache(self._write_formula)

    def of(self, index: int, case: Case) -> Finding:
        check, row = self._findings.check(index), case.row
        column, centre = check.columns[0], self._findings.centre(check, row)
        is_known = all(row.codes[axis] < self._groups.axes[axis][2] for axis in check.axes)
        spans = tuple((axis, row.codes[axis], row.codes[axis]) for axis in check.axes if is_known)
        if spans and len(self._residuals(index, spans, centre)[0]) < FEWEST_PEERS:
            spans = ()
        residuals, values = self._residuals(index, spans, centre)
        own = _residual(check, row.levels, centre)
        count, first, last, within = _usual_range(residuals, own, row.is_sampled, bool(check.terms))
        wording, value = (
            self._groups.wordings[column],
            self._groups.wordings[column].exact(row.values[column]),
        )
        present = _present(check, len(row.values))
        peers, detail = self._findings.peers(case, check.columns, spans, present, count, within)
        if not within:
            detail |= {"evidence": "range", "value": wording.text(value), "expected": "unknown"}
            return Finding([column], f"{wording.name} is {detail['value']}, with no row to compare", detail)
        if check.terms:
            level = row.levels[check.target] - own
            levels = (level + residuals[first], level + residuals[last], level)
            low, high, predicted = (value_at(self._model.parts.scales, check.target, float(each)) for each in levels)
            low_text, high_text, predicted_text, _ = wording.texts(low, high, predicted, value, digits=4)
            expected = predicted_text if low_text == high_text else f"{low_text} to {high_text}"
            margin = "" if low_text == high_text else f"{expected}, "
            said = f", but {self._predictors(check, present, row)} {predicted_text} ({margin}going by {peers})"
            detail |= {
                "evidence": "formula",
                "formula": self._formula(index, centre),
                "value": wording.text(value),
            }
        else:
            low, high = wording.exact(float(values[first])), wording.exact(float(values[last]))
            low_text, high_text, detail["value"] = wording.texts(low, high, value)
            expected = low_text if low == high else f"{low_text} to {high_text}"
            said = f"; {peers} " + (f"{have(within)} {expected}" if low == high else f"range from {expected}")
            detail["evidence"] = "peers" if spans else "range"
        detail |= {"expected": expected, "low": low, "high": high}
        named = check.columns if spans else present
        return Finding(named[:MOST_COLUMNS], f"{wording.name} is {detail['value']}{said}", detail)

    def _find_residuals(self, index: int, spans: tuple[Span, ...], centre: float) -> tuple[Floats, Floats]:
        """The peers' distances from what the check expects, sorted; and their values in that order."""
        check = self._findings.check(index)
        members = self._groups.members(spans, _present(check, len(self._groups.wordings)))
        rows = {check.target, *(factor for term in check.terms for factor in term[1:])}
        residuals = _residual(check, {row: self._groups.levels[row, members] for row in rows}, centre)
        values = self._model.sample[check.columns[0], members]
        order = np.argsort(residuals if check.terms or self._model.parts.scales["period"][check.columns[0]] else values)
        return residuals[order], values[order]

    def _predictors(self, check: StoredCheck, present: Sequence[int], row: Row) -> str:
        wordings = self._groups.wordings
        parts = [f"{wordings[each].name} = {wordings[each].text(row.values[each])}" for each in present[1:MOST_COLUMNS]]
        if more := len(present[MOST_COLUMNS:]):
            return f"{', '.join(parts)} and {more} more column{'s' * (more > 1)} predict"
        return " and ".join(parts) + (" predicts" if len(parts) == 1 else " predict")

    def _write_formula(self, index: int, centre: float) -> str | None:
        check = self._findings.check(index)
        return formula_sql(self._groups, check.target, check.terms, centre)


def _present(check: StoredCheck, columns: int) -> list[int]:
    """The columns whose values a check of a magnitude computes with."""
    rows = [check.target, *(factor for term in check.terms for factor in term[1:])]
    return list(dict.fromkeys(row % columns for row in rows if row < 2 * columns))


def _residual(check: StoredCheck, levels: Any, centre: float) -> Any:
    """For one row's levels, or for arrays of them."""
    residual = levels[check.target] - centre
    for weight, left, right in check.terms:
        residual = residual - weight * levels[left] * levels[right]
    return residual - check.period * np.rint(residual / check.period) if check.period else residual


def _usual_range(residuals: Floats, own: float, is_sampled: bool, is_formula: bool) -> tuple[int, int, int, int]:
    """The other rows; the first and last that make the expected range; and how many that holds.

    The range is that of all the others, unless some are about as far out as the row itself, or
    break a formula that the rest keep closely.
    """
    count = len(residuals) - is_sampled
    if count <= 0:
        return 0, 0, 0, 0
    own_place = int(residuals.searchsorted(own)) if is_sampled else len(residuals)

    def place(other: int) -> int:
        return min(other + (other >= own_place), len(residuals) - 1)

    def others_below(limit: float, side: Literal["left", "right"]) -> int:
        found = int(residuals.searchsorted(limit, side))
        return found - (found > own_place)

    alike = count - others_below(0.98 * own, "left") if own > 0 else others_below(0.98 * own, "right")
    first, last, spared = 0, count - 1, min(int(_MOST_LEFT_OUT * count) + (count > 4), 3 * alike + 2)
    if own > 0 and residuals[place(last)] > _ALONE * own:
        last = max(others_below(_NEARLY_AS_FAR * own, "left") - 1, last - spared)
    elif own < 0 and residuals[place(first)] < _ALONE * own:
        first = min(others_below(_NEARLY_AS_FAR * own, "right"), spared)
    if is_formula and count >= 40:
        limit = max(10 * (residuals[-count // 20] - residuals[count // 20]), abs(own) / 1000)
        first = min(max(first, others_below(-limit, "left")), last)
        last = max(min(last, others_below(limit, "right") - 1), first)
    first, last = place(first), place(last)
    return count, first, last, others_below(residuals[last], "right") - others_below(residuals[first], "left")
