"""A finding is one check's objection to a row: figures about its peers, and a clause with them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from oddduck.udfs.detector import checks
from oddduck.udfs.detector.axes import SPARE_CODES
from oddduck.udfs.detector.model import Model
from oddduck.udfs.explain.memo import Memo
from oddduck.udfs.explain.peer_groups import PeerGroups, Row, Span
from oddduck.udfs.explain.wording import Wording

MOST_COLUMNS = 3


class Finding(NamedTuple):
    columns: list[int]
    clause: str
    detail: dict[str, Any]


class StoredCheck(NamedTuple):
    kind: int
    target: int
    terms: list[checks.Term]
    period: float
    axes: list[int]
    first_cell: int
    columns: list[int]
    operands: list[int]  # the columns whose values a check of a magnitude computes with


class Findings:
    """What all kinds of finding share."""

    def __init__(self, model: Model, wordings: Sequence[Wording], group: str) -> None:
        self._model, self.groups, self._group = model, PeerGroups(model, wordings), [group] * bool(group)
        self._is_sample = model.sample.shape[1] < int(model.parts.population[0])
        self.checks = Memo(self._read_check)

    def _read_check(self, index: int) -> StoredCheck:
        record, columns = self._model.parts.checks[index].item(), len(self._model.features)
        kind, target, term_count, factors, weights, period, axis_count, axes, first_cell, _ = record
        rows = factors[: 2 * term_count].tolist()
        terms = list(zip(weights.tolist(), rows[::2], rows[1::2], strict=False))
        operands = list(dict.fromkeys(row % columns for row in (target, *rows) if row < 2 * columns))
        axes = axes[:axis_count].tolist()
        return StoredCheck(kind, target, terms, period, axes, first_cell, self._model.columns_of(index), operands)

    def centre(self, check: StoredCheck, row: Row) -> float:
        cell = 0
        for axis in check.axes:
            cell = cell * (self.groups.axes[axis][2] + SPARE_CODES) + row.codes[axis]
        return self._model.parts.centres.item(check.first_cell + cell)

    def peers(
        self, row: Row, columns: Sequence[int], spans: Sequence[Span], present: Sequence[int], count: int, matching: int
    ) -> tuple[str, dict[str, Any]]:
        """The matching peers in words, and the facts that every detail has."""
        groups, words, predicates, unnamed = self.groups, self._group.copy(), self._group.copy(), ""
        for span in spans:
            condition = groups.condition(span, row)
            predicates.append(condition.sql)
            if groups.column_of(span[0]) in columns[:MOST_COLUMNS]:
                words.append(condition.words)
            else:
                unnamed = " of its peer group"
        for column in present:
            if groups.has_nulls[column]:
                predicates.append(groups.wordings[column].nullness(False).sql)
        kind = "sampled " if self._is_sample else "" if row.is_sampled else "training "
        rows = f"the {'other ' * row.is_sampled}{count:,} {kind}row{'s' * (count != 1)}{unnamed}"
        if words:
            rows = f"{rows} with {' and '.join(words)}"
        if matching < count:
            rows = f"{_portion(matching, count)} of {rows}"
        return rows, {
            "column": groups.wordings[columns[0]].name,
            "peer_group": " AND ".join(predicates) or None,
            "peer_count": count,
            "sampled": self._is_sample,
            "matching": matching,
        }


def _portion(matching: int, count: int) -> str:
    if 4 * matching > 3 * count:
        return f"all but {count - matching:,}"
    return f"{'only ' * (10 * matching < count)}{matching:,}" if matching else "none"


def have(matching: int) -> str:
    return "has" if matching <= 1 else "have"
