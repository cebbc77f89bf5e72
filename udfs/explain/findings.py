"""A finding is one check's objection to a row: figures about its peers, and a clause with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from oddduck.udfs.detector import checks
from oddduck.udfs.detector.axes import SPARE_CODES
from oddduck.udfs.detector.model import Model
from oddduck.udfs.explain.peer_groups import PeerGroups, Row, Span
from oddduck.udfs.explain.wording import Wording

MOST_COLUMNS = 3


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
class StoredCheck:
    kind: int
    target: int
    terms: list[checks.Term]
    period: float
    axes: list[int]
    first_cell: int
    columns: list[int]


class Findings:
    """What all kinds of finding share."""

    def __init__(self, model: Model, wordings: Sequence[Wording]) -> None:
        self._model, self.groups = model, PeerGroups(model, wordings)
        self._is_sample = model.sample.shape[1] < int(model.parts.population[0])
        self.check = cache(self._read_check)

    def _read_check(self, index: int) -> StoredCheck:
        record = self._model.parts.checks[index]
        factors = record["factors"].tolist()
        terms = [(float(record["weights"][at]), *factors[2 * at : 2 * at + 2]) for at in range(record["term_count"])]
        axes = record["axes"][: record["axis_count"]].tolist()
        kind, target, first_cell = (int(record[name]) for name in ("kind", "target", "first_cell"))
        return StoredCheck(
            kind, target, terms, float(record["period"]), axes, first_cell, self._model.columns_of(index)
        )

    def centre(self, check: StoredCheck, row: Row) -> float:
        cell = 0
        for axis in check.axes:
            cell = cell * (self.groups.axes[axis][2] + SPARE_CODES) + row.codes[axis]
        return float(self._model.parts.centres[check.first_cell + cell])

    def peers(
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
        with_nulls = [groups.wordings[column].nullness(False).sql for column in present if groups.has_nulls[column]]
        rows = (
            ("sampled " if self._is_sample else "" if case.row.is_sampled else "training ") + "row" + "s" * (count != 1)
        )
        rows = f"the {'other ' * case.row.is_sampled}{count:,} {rows}" + " of its peer group" * (not all(is_named))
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


def _portion(matching: int, count: int) -> str:
    if 4 * matching > 3 * count:
        return f"all but {count - matching:,}"
    return f"{'only ' * (10 * matching < count)}{matching:,}" if matching else "none"


def have(matching: int) -> str:
    return "has" if matching <= 1 else "have"
