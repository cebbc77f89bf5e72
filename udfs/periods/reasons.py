"""Puts the alerts of each period into words, and settles its severity."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.periods.alerts import Alerts, Clause, Watch
from oddduck.udfs.periods.keys import Finding
from oddduck.udfs.series.judging import FEWEST_READINGS

_LEAST_CORRELATION = 0.8  # among the sampled rows, of columns that move together


class _Told(NamedTuple):
    alerts: Alerts
    excess: float
    clause: Clause


def is_unjudged(watch: Watch) -> Bools:
    """The cells without a finding that are skipped, or whose group has too little history."""
    grid = watch.grid
    is_short = np.bincount(grid.filled // len(grid.numbers), minlength=grid.groups) < FEWEST_READINGS
    return (is_short[:, None] | grid.is_skipped).ravel() & (watch.excess <= 1)


def explain(watch: Watch, cells: Ints, least: Severity) -> tuple[list[dict[str, Any]], Ints]:
    """Explanations of these cells and of the unjudged ones; and for each cell of the grid, the place of its own."""
    grid = watch.grid
    too_short = f"It cannot be judged yet: that takes {FEWEST_READINGS} {grid.every}s with rows."
    skipped = "It is skipped" + ", or the clocks change in it" * (grid.every in ("hour", "minute")) + "."
    explanations: list[dict[str, Any]] = [
        {"is_outlier": False},
        {"is_outlier": least is Severity.NOTE, "outlier_reason": too_short, "outlier_severity": str(Severity.NOTE)},
        {"is_outlier": False, "outlier_reason": skipped},
    ]
    places = np.where(is_unjudged(watch), 1 + np.tile(grid.is_skipped, grid.groups), 0)
    places[cells] = len(explanations) + np.arange(len(cells))

    found = defaultdict(list)
    for alerts in watch.alerts:
        is_told = (alerts.excess > 1) | (alerts.excess == watch.excess[alerts.cells])
        for entry in np.flatnonzero(is_told & (places[alerts.cells] >= len(explanations))).tolist():
            found[alerts.cells[entry]].append((alerts, entry))
    for cell in cells:
        told = [_Told(alerts, alerts.excess[entry], alerts.tell(entry)) for alerts, entry in found[cell]]
        explanations.append(_explanation(told, least) if watch.excess[cell] > 1 else _explanation(told[:1], None))
    return explanations, places


def _explanation(told: list[_Told], least: Severity | None) -> dict[str, Any]:
    """Each column's gravest clause. Copies come first, as they cause the rest. An ordinary period has no `least`."""
    copies = (Finding.REPEATED_ROWS, Finding.REPEATED_PERIOD)
    by_column: dict[str, _Told] = {}
    for each in sorted(told, key=lambda each: (-each.clause.severity, each.alerts.kind not in copies, -each.excess)):
        by_column.setdefault(each.alerts.column, each)
    gravest = max(each.clause.severity for each in told)
    return {
        "outlier_columns": list(by_column),
        "is_outlier": least is not None and gravest >= least,
        "outlier_reason": ". Also, ".join(map(_event_text, _events(list(by_column.values())))) + ".",
        "outlier_details": [
            each.clause._asdict() | {"column": name, "finding": each.alerts.kind.format(name), "evidence": "time"}
            for name, each in by_column.items()
        ],
        "outlier_severity": least and str(gravest),
    }


def _events(told: list[_Told]) -> list[list[_Told]]:
    """Gather the clauses of one kind that the same rows have caused."""
    events: list[list[_Told]] = []
    for each in told:
        if event := next((event for event in events if _move_together(event[0], each)), None):
            event.append(each)
        else:
            events.append([each])
    return events


def _move_together(one: _Told, other: _Told) -> bool:
    if one.alerts.kind is not other.alerts.kind or one.clause.of_rows is None or other.clause.of_rows is None:
        return False
    both = np.array([one.clause.of_rows, other.clause.of_rows])
    both = both[:, np.isfinite(both).all(axis=0)]
    return both.shape[1] > 2 and abs(np.corrcoef(both)[0, 1]) > _LEAST_CORRELATION


def _event_text(event: list[_Told]) -> str:
    others = [each.alerts.column for each in event[1:]]
    return event[0].clause.text + f"; {', '.join(others)} move{'s' * (len(others) == 1)} with it" * bool(others)
