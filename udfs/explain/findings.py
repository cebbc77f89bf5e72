"""Turns one check's objection to a row into figures about the row's peers, and a clause that states them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector import checks
from oddduck.udfs.detector.axes import NULLNESS, RANGES, SPARE_CODES
from oddduck.udfs.detector.holes import emptiest_cubes
from oddduck.udfs.detector.levels import value_at
from oddduck.udfs.detector.model import Model
from oddduck.udfs.detector.spreads import FEWEST_PEERS
from oddduck.udfs.explain.formula_text import formula_sql
from oddduck.udfs.explain.peer_groups import PeerGroups, Row, Span

MOST_COLUMNS = 3
_NEARLY_AS_FAR = 0.75  # peers this far out, relative to the row, are left out of the expected range
_MOST_LEFT_OUT = 0.12  # but no more than this share of them
_ALONE = 0.95  # and none, if all stay within this share of the row's distance


@dataclass(frozen=True)
class Case:
    """A row, with what the model does not know of it."""

    row: Row
    text: Callable[[int], str | None]  # a cell as the source writes it
    group: str


@dataclass(frozen=True)
class Finding:
    columns: list[int]
    clause: str
    detail: dict[str, Any]


@dataclass(frozen=True)
class _Check:
    kind: int
    target: int
    terms: list[checks.Term]
    period: float
    axes: list[int]
    first_cell: int
    columns: list[int]


class Findings:
    """Remembers each peer group that it has looked at."""

    def __init__(self, model: Model) -> None:
        self._model, self.groups = model, PeerGroups(model)
        self._is_sample = model.sample.shape[1] < model.population
        self.check, self._residuals = cache(self._read_check), cache(self._find_residuals)
        self._counts, self._cubes = cache(self._find_counts), cache(self._find_cubes)
        self._formula = cache(
            lambda index, centre: formula_sql(
                self.groups, self.check(index).target, self.check(index).terms, centre
            )
        )

    def of(self, index: int, case: Case) -> Finding:
        kind = self.check(index).kind
        if kind == checks.HOLE:
            return self._hole(index, case)
        return (
            self._label(index, case) if kind in (checks.RULE, checks.RARITY) else self._magnitude(index, case)
        )

    def _read_check(self, index: int) -> _Check:
        record = self._model.checks[index]
        factors = record["factors"].tolist()
        terms = [
            (float(record["weights"][at]), *factors[2 * at : 2 * at + 2])
            for at in range(record["term_count"])
        ]
        axes = record["axes"][: record["axis_count"]].tolist()
        kind, target, first_cell = (int(record[name]) for name in ("kind", "target", "first_cell"))
        return _Check(
            kind, target, terms, float(record["period"]), axes, first_cell, self._model.columns_of(index)
        )

    def _centre(self, check: _Check, row: Row) -> float:
        cell = 0
        for axis in check.axes:
            cell = cell * (self.groups.axes[axis][2] + SPARE_CODES) + row.codes[axis]
        return float(self._model.tables[0, check.first_cell + cell])

    def _magnitude(self, index: int, case: Case) -> Finding:
        check, row = self.check(index), case.row
        column, centre = check.columns[0], self._centre(check, row)
        is_known = all(row.codes[axis] < self.groups.axes[axis][2] for axis in check.axes)
        spans = tuple((axis, row.codes[axis], row.codes[axis]) for axis in check.axes if is_known)
        if spans and len(self._residuals(index, spans, centre)[0]) < FEWEST_PEERS:
            spans = ()
        residuals, values = self._residuals(index, spans, centre)
        own = _residual(check, row.levels, centre)
        count, first, last, within = _usual_range(residuals, own, row.is_sampled)
        wording, value = self.groups.wordings[column], self.groups.wordings[column].exact(row.values[column])
        present = _present(check, len(row.values))
        peers, detail = self._peers(case, check.columns, spans, present, count, within)
        if not within:
            detail |= {"evidence": "range", "value": wording.text(value), "expected": "unknown"}
            return Finding([column], f"{wording.name} is {detail['value']}, with no row to compare", detail)
        if check.terms:
            level = row.levels[check.target] - own
            levels = (level + residuals[first], level + residuals[last], level)
            low, high, predicted = (
                value_at(self._model.scales, check.target, float(each)) for each in levels
            )
            low_text, high_text, predicted_text, _ = wording.texts(low, high, predicted, value, digits=4)
            expected = predicted_text if low_text == high_text else f"{low_text} to {high_text}"
            margin = "" if low_text == high_text else f"{expected}, "
            said = (
                f", but {self._predictors(check, present, row)} {predicted_text} ({margin}going by {peers})"
            )
            detail |= {
                "evidence": "formula",
                "formula": self._formula(index, centre),
                "value": wording.text(value),
            }
        else:
            low, high = wording.exact(float(values[first])), wording.exact(float(values[last]))
            low_text, high_text, detail["value"] = wording.texts(low, high, value)
            expected = low_text if low == high else f"{low_text} to {high_text}"
            said = f"; {peers} " + (
                f"{_have(within)} {expected}" if low == high else f"range from {expected}"
            )
            detail["evidence"] = "peers" if spans else "range"
        detail |= {"expected": expected, "low": low, "high": high}
        named = check.columns if spans else present
        return Finding(named[:MOST_COLUMNS], f"{wording.name} is {detail['value']}{said}", detail)

    def _find_residuals(self, index: int, spans: tuple[Span, ...], centre: float) -> tuple[Floats, Floats]:
        """The peers' distances from what the check expects, sorted; and their values in that order."""
        check = self.check(index)
        members = self.groups.members(spans, _present(check, len(self.groups.wordings)))
        rows = {check.target, *(factor for term in check.terms for factor in term[1:])}
        residuals = _residual(check, {row: self.groups.levels[row, members] for row in rows}, centre)
        values = self._model.sample[check.columns[0], members]
        order = np.argsort(
            residuals if check.terms or self._model.scales["period"][check.columns[0]] else values
        )
        return residuals[order], values[order]

    def _predictors(self, check: _Check, present: Sequence[int], row: Row) -> str:
        wordings = self.groups.wordings
        parts = [
            f"{wordings[each].name} = {wordings[each].text(row.values[each])}"
            for each in present[1:MOST_COLUMNS]
        ]
        if more := len(present[MOST_COLUMNS:]):
            return f"{', '.join(parts)} and {more} more column{'s' * (more > 1)} predict"
        return " and ".join(parts) + (" predicts" if len(parts) == 1 else " predict")

    def _label(self, index: int, case: Case) -> Finding:
        check, row = self.check(index), case.row
        is_rule = check.kind == checks.RULE
        axis = check.target if is_rule else check.axes[0]
        kind, column, size, _ = self.groups.axes[axis]
        wording, own = self.groups.wordings[column], row.codes[axis]
        spans = tuple((each, row.codes[each], row.codes[each]) for each in check.axes if is_rule)
        counts = self._counts(axis, spans)
        count = sum(counts[: size + 1]) - row.is_sampled
        usual = int(self._centre(check, row)) if is_rule else counts.index(max(counts[:size], default=0))
        is_unseen = own == size and self._model.features[column].labels is not None
        value = wording.label(case.text(column) or "") if is_unseen else wording.text(row.values[column])
        if kind == NULLNESS:
            expected = "NULL" if usual else "a value"
        else:
            expected = wording.text(self.groups.value_of(axis, usual)) if 0 <= usual < size else "NULL"
        matching = counts[usual] if is_rule else counts[own] - row.is_sampled
        peers, detail = self._peers(
            case, check.columns, spans, [column] * (kind != NULLNESS), count, matching
        )
        if is_rule:
            said = f"; {peers} {_have(matching)} {expected}"
        elif is_unseen:
            said = ", which is unseen in " + peers.removeprefix("none of ")
        else:
            said = (
                f", unlike any{peers.removeprefix('none')}" if count and not matching else f", like {peers}"
            )
            said = f" rather than NULL{said}" if kind == NULLNESS and not own else said
        is_common = is_rule or kind == NULLNESS
        detail |= {
            "value": value,
            "expected": expected if is_common else f"a common value, such as {expected}",
        }
        detail["evidence"] = "rule" if is_rule else "rarity"
        return Finding(check.columns, f"{wording.name} is {value}{said}", detail)

    def _find_counts(self, axis: int, spans: tuple[Span, ...]) -> list[int]:
        codes = self.groups.codes[axis, self.groups.members(spans)]
        return np.bincount(codes, minlength=self.groups.axes[axis][2] + SPARE_CODES).tolist()

    def _hole(self, index: int, case: Case) -> Finding:
        check, row = self.check(index), case.row
        corners = self._cubes(index)[tuple(row.codes[axis] for axis in check.axes)].tolist()
        spans = [(axis, *ends) for axis, ends in zip(check.axes, corners, strict=True)]
        # Say it of the column, a magnitude if possible, of which the others lead one to expect most.
        subjects = [span for span in spans if self.groups.axes[span[0]][0] == RANGES] or spans
        subject = max(subjects, key=lambda span: self._by_chance(span, spans, row)[2])
        others, (count, matching, expected) = (
            [span for span in spans if span != subject],
            self._by_chance(subject, spans, row),
        )
        kind, column, _, _ = self.groups.axes[subject[0]]
        columns = [column, *(self.groups.column_of(span[0]) for span in others)]
        peers, detail = self._peers(case, columns, others, [column] * (kind != NULLNESS), count, matching)
        inside, wording = self.groups.condition(subject, row).words, self.groups.wordings[column]
        detail |= {"evidence": "hole", "value": wording.text(row.values[column]), "expected": f"not {inside}"}
        if kind == RANGES:
            detail["low"], detail["high"] = self.groups.bounds(subject, row)
        said = f"{peers} {_have(matching)} {inside}, where chance would give {expected:,.0f}"
        return Finding(columns, f"{wording.name} is {detail['value']}; {said}", detail)

    def _by_chance(self, subject: Span, spans: Sequence[Span], row: Row) -> tuple[int, int, float]:
        """The other rows in all spans but the subject; those in the subject too; and how many chance would put there."""
        axis, first, last = subject
        size = self.groups.axes[axis][2]
        counts, overall = (
            self._counts(axis, tuple(span for span in spans if span != subject)),
            self._counts(axis, ()),
        )
        count = sum(counts[: size + 1]) - row.is_sampled
        share = sum(overall[first : last + 1]) / max(sum(overall[: size + 1]), 1)
        return count, sum(counts[first : last + 1]) - row.is_sampled, share * count

    def _find_cubes(self, index: int) -> Any:
        axes = self.check(index).axes
        sizes, is_ordered = (
            [self.groups.axes[a][2] for a in axes],
            [self.groups.axes[a][0] == RANGES for a in axes],
        )
        return emptiest_cubes(self.groups.codes[axes], sizes, is_ordered)

    def _peers(
        self,
        case: Case,
        columns: Sequence[int],
        spans: Sequence[Span],
        present: Sequence[int],
        count: int,
        matching: int,
    ) -> tuple[str, dict[str, Any]]:
        """The matching peers in words, and the facts that every detail has."""
        groups, group = self.groups, [case.group] * bool(case.group)
        conditions = [groups.condition(span, case.row) for span in spans]
        is_named = [groups.column_of(span[0]) in columns[:MOST_COLUMNS] for span in spans]
        words = group + [each.words for each, named in zip(conditions, is_named, strict=True) if named]
        with_nulls = [
            groups.wordings[column].nullness(False).sql for column in present if groups.has_nulls[column]
        ]
        rows = (
            ("sampled " if self._is_sample else "" if case.row.is_sampled else "training ")
            + "row"
            + "s" * (count != 1)
        )
        rows = f"the {'other ' * case.row.is_sampled}{count:,} {rows}" + " of its peer group" * (
            not all(is_named)
        )
        rows += f" with {' and '.join(words)}" if words else ""
        if matching < count:
            rows = f"{_portion(matching, count)} of {rows}"
        return rows, {
            "column": groups.wordings[columns[0]].name,
            "peer_group": " AND ".join([*group, *(each.sql for each in conditions), *with_nulls]) or None,
            "peer_count": count,
            "sampled": self._is_sample,
            "matching": matching,
        }


def _present(check: _Check, columns: int) -> list[int]:
    """The columns whose values a check of a magnitude computes with."""
    rows = [check.target, *(factor for term in check.terms for factor in term[1:])]
    return list(dict.fromkeys(row % columns for row in rows if row < 2 * columns))


def _residual(check: _Check, levels: Any, centre: float) -> Any:
    """For one row's levels, or for arrays of them."""
    residual = levels[check.target] - centre
    for weight, left, right in check.terms:
        residual = residual - weight * levels[left] * levels[right]
    return residual - check.period * np.rint(residual / check.period) if check.period else residual


def _usual_range(residuals: Floats, own: float, is_sampled: bool) -> tuple[int, int, int, int]:
    """The other rows; the first and last that make the expected range; and how many that holds.

    The range is that of all the others, unless some are about as far out as the row itself.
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

    first, last, spared = 0, count - 1, int(_MOST_LEFT_OUT * count) + (count > 4)
    if own > 0 and residuals[place(last)] > _ALONE * own:
        last = max(others_below(_NEARLY_AS_FAR * own, "left") - 1, last - spared)
    elif own < 0 and residuals[place(first)] < _ALONE * own:
        first = min(others_below(_NEARLY_AS_FAR * own, "right"), spared)
    first, last = place(first), place(last)
    return count, first, last, others_below(residuals[last], "right") - others_below(residuals[first], "left")


def _portion(matching: int, count: int) -> str:
    if 4 * matching > 3 * count:
        return f"all but {count - matching:,}"
    return f"{'only ' * (10 * matching < count)}{matching:,}" if matching else "none"


def _have(matching: int) -> str:
    return "has" if matching <= 1 else "have"
