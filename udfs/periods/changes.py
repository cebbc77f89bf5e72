"""What differs between an old table and a new one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.periods.alerts import forbidden
from oddduck.udfs.periods.figures import CERTAIN, FEWEST_ROWS, ROW_COUNT, figures
from oddduck.udfs.periods.keys import Finding
from oddduck.udfs.periods.segments import Comparison
from oddduck.udfs.periods.summaries import Summaries
from oddduck.udfs.series.thresholds import SPREADS
from oddduck.udfs.series.wording import amount_text

_OLD, _NEW = 0, 1
_ALIKE = {Kind.INTEGER: Kind.NUMBER, Kind.DATE: Kind.TIMESTAMP}  # queries that take the one mostly take the other


class Change(NamedTuple):
    kind: Finding
    column: str
    severity: Severity
    old: str | None
    new: str | None
    text: str
    excess: float = CERTAIN
    segment: str | None = None


def column_changes(old: Sequence[Field], new: Sequence[Field]) -> Iterator[Change]:
    before = {folded(field.name): field for field in old}
    for field in new:
        name, now = field.name, field.sql_type
        if (was := before.pop(folded(name), None)) is None:
            yield Change(Finding.ADDED_COLUMN, name, Severity.WARNING, None, now, f"{name} is new, of type {now}")
        elif was.sql_type != now:
            is_alike = _ALIKE.get(was.kind, was.kind) is _ALIKE.get(field.kind, field.kind)
            text = f"{name} has type {now}; the old table has {was.sql_type}"
            yield Change(
                Finding.RETYPED_COLUMN, name, Severity.WARNING if is_alike else Severity.ERROR, was.sql_type, now, text
            )
    for was in before.values():
        yield Change(Finding.DROPPED_COLUMN, was.name, Severity.ERROR, was.sql_type, None, f"{was.name} is gone")


def size_changes(old_rows: float, new_rows: float) -> Iterator[Change]:
    """Tables may have any sizes, but an empty one is no load, and a tiny one shows little."""
    old, new = amount_text(old_rows), amount_text(new_rows)
    text = f"{ROW_COUNT} is {new}; the old table has {old}"
    if old_rows and not new_rows:
        yield Change(Finding.ROW_COUNT, ROW_COUNT, Severity.ERROR, old, new, text)
    elif min(old_rows, new_rows) < FEWEST_ROWS:
        text += f". With fewer than {FEWEST_ROWS} rows, most changes cannot be told from chance"
        yield Change(Finding.ROW_COUNT, ROW_COUNT, Severity.NOTE, old, new, text, np.nan)


def figure_changes(summaries: Summaries) -> Iterator[Change]:
    comparison, rows = Comparison(summaries, _NEW, np.array([_OLD])), summaries.rows
    for figure in figures(summaries):
        old, new = figure.values.tolist()
        if figure.is_forbidden and new > 0:
            clause = forbidden(figure, _NEW)
            yield Change(
                figure.kind, figure.column, clause.severity, figure.text(np.nan_to_num(old)), clause.value, clause.text
            )
            continue
        # More rows repeat more often by chance.
        is_repeats = figure.kind in (Finding.REPEATED_ROWS, Finding.REPEATED_KEYS)
        scale = np.array([max(rows[_NEW] / rows[_OLD], 1) if is_repeats else 1, 1])
        pooled = np.full(2, np.average(figure.values, weights=rows))
        chance = np.hypot(*(figure.chance(pooled) * scale))
        has_vanished = figure.kind is Finding.LABELS and new == 0
        excess = figure.excess(np.full(2, old * scale[_OLD]), chance, has_vanished)[_NEW]
        if not excess > 1:
            continue
        of_rows = comparison.of_rows(figure)
        if figure.kind in (Finding.LEVEL, Finding.SPREAD) and not _differ(np.asarray(of_rows), comparison.is_new):
            continue
        segment = comparison.segment(figure)
        severity = Severity.ERROR if segment.is_other_unit or figure.is_gross(new, old, old) else Severity.WARNING
        shown = figure.text(old), figure.text(new)
        text = f"{figure.says(_NEW, shown[_NEW])}{segment.words}; the old table has {shown[_OLD]}"
        yield Change(figure.kind, figure.column, severity, *shown, text, excess, segment.predicate)


def _differ(of_rows: Floats, is_new: Bools) -> bool:
    """Whether the sampled rows show the change too, so that it does not rest on a few far values.

    The standard error is the greater of Student's, which holds for few rows, and Welch's, which holds for long tails.
    """
    new, old = (of_rows[side & np.isfinite(of_rows)] for side in (is_new, ~is_new))
    if not len(new) or not len(old):
        return False
    pooled = np.var(np.append(new, old)) * (1 / len(new) + 1 / len(old))
    separate = np.var(new) / len(new) + np.var(old) / len(old)
    return bool(abs(new.mean() - old.mean()) > SPREADS * np.sqrt(max(pooled, separate)))
