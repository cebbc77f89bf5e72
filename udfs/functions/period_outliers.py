"""period_outliers: the database sums up each period, and those summaries are judged in time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.bridge.parameters import Explain, FeatureOptions, Name, Names, OneOf, Top
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import PickedRows, only_for
from oddduck.udfs.bridge.schemas import EXPLANATION, PERIODS
from oddduck.udfs.bridge.source import POSITION, Source
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.selection import Selection, folded
from oddduck.udfs.detector.calibrate import scores_of
from oddduck.udfs.errors import OddduckError, listed, suggestion
from oddduck.udfs.periods.alerts import Alerts
from oddduck.udfs.periods.columns import numbers, watches
from oddduck.udfs.periods.grid import UNITS, Grid, period_numbers
from oddduck.udfs.periods.loads import REPEATED_ROWS, load_alerts

_TIMES = (Kind.DATE, Kind.TIMESTAMP)


class _Moment:
    """The macro gives it as text, in the session's time zone."""

    wanted = "a date or a timestamp"

    def accept(self, value: Any) -> datetime | None:
        try:
            return datetime.fromisoformat(value)
        except ValueError:
            return None


@dataclass(frozen=True)
class Options(FeatureOptions):
    time_column: Annotated[str | None, Name()]
    every: Annotated[str, OneOf(*UNITS)]
    until: Annotated[datetime | None, _Moment()]
    top: Top
    explain: Explain
    accept: Annotated[tuple[str, ...] | None, Names()]


@np.errstate(all="ignore")
def run(source: Source, options: Options) -> PickedRows:
    time_field = _time_field(source.selection, options.time_column)
    summaries = _dated(source.summaries(), time_field)
    if not len(summaries):
        return PickedRows(np.empty(0, np.int64), PERIODS.empty_table())
    rows = numbers(summaries["rows"], "count")
    until = None if options.until is None else int(period_numbers(np.array(options.until, "M8[s]"), options.every))
    periods = period_numbers(summaries["period"].to_numpy(), options.every)
    _, groups = np.unique(summaries["group"].to_numpy(), return_inverse=True)
    grid = Grid.of(options.every, groups, periods, rows, until)

    alerts = [
        each
        for each in _alerts(source.selection, time_field, summaries, grid)
        if each.finding not in (options.accept or ())
    ]
    severity = np.zeros(grid.size)
    for each in alerts:
        severity[each.cells] = np.maximum(severity[each.cells], each.severity)
    is_outlier = severity > 1
    ranking = rank(
        scores_of(severity),
        np.arange(grid.groups + 1) * len(grid.numbers),
        options.top,
    )
    cells = np.arange(grid.size) if ranking.rows is None else ranking.rows
    explained = np.union1d(cells[is_outlier[cells]], ranking.to_explain(options.explain, np.asarray, is_outlier))
    explanation = _explained(alerts, explained, is_outlier)

    order = np.arange(len(cells)) if options.top is None else np.lexsort((cells, -ranking.scores, ranking.ranks))
    cells = cells[order]
    row_counts = np.zeros(grid.size, np.int64)
    row_counts[grid.filled] = rows
    added = {
        "period": grid.starts[grid.periods_of(cells)].astype("M8[us]"),
        "row_count": row_counts[cells],
        "outlier_score": ranking.scores[order],
        "outlier_rank": ranking.ranks[order],
        "is_outlier": is_outlier[cells],
        **{
            name: only_for(explained, explanation[name].combine_chunks(), grid.size)(cells)
            for name in EXPLANATION.names
        },
    }
    # Any summary of a group has its key.
    members = summaries[POSITION].to_numpy()[grid.summaries.firsts]
    return PickedRows(members[cells // len(grid.numbers)], pa.table(added, PERIODS))


def _time_field(selection: Selection, name: str | None) -> Field:
    for field in selection.per:
        if folded(field.column) in PERIODS.names:
            raise OddduckError(f"period_outliers adds a column '{folded(field.column)}'. Rename the one in per.")
    if name is None:
        times = [field for field in selection.schema if field.kind in _TIMES]
        if not times:
            raise OddduckError("The source has no date or timestamp column. If text holds one, give it as time_column.")
        if len(times) > 1:
            raise OddduckError(
                f"Say which time_column makes the periods: one of {listed(each.name for each in times)}."
            )
        return times[0]
    by_name = {folded(field.column): field for field in selection.schema}
    if folded(name) not in by_name:
        known = (each.column for each in selection.schema)
        raise OddduckError(f"time_column names '{name}', but the source has no such column.{suggestion(name, known)}")
    field = by_name[folded(name)]
    if field.kind not in (*_TIMES, Kind.TEXT):
        raise OddduckError(f"time_column '{field.name}' has type {field.sql_type}. Cast it to a date or a timestamp.")
    return field


def _dated(summaries: pa.Table, time_field: Field) -> pa.Table:
    """Those that have a period, by group and period."""
    if not len(summaries):
        return summaries
    dated = summaries.filter(summaries["period"].is_valid())
    if time_field.kind is Kind.TEXT and not len(dated):
        raise OddduckError(f"No value of time_column '{time_field.name}' reads as a date. Convert it with strptime.")
    return dated.sort_by([("group", "ascending"), ("period", "ascending")])


def _alerts(selection: Selection, time_field: Field, summaries: pa.Table, grid: Grid) -> Iterator[Alerts]:
    loads, columns = summaries["rows"].combine_chunks(), summaries["columns"].combine_chunks()
    yield from load_alerts(loads, time_field.name, grid)
    for field in sorted(selection.schema, key=lambda field: field.name):
        if field != time_field and (part := f"__oddduck_of_{field.column}") in columns.type.names:
            for watch in watches(
                field, selection.given_role(field), columns.field(part), numbers(loads, "count"), grid
            ):
                yield watch.alerts(grid)


def _explained(alerts: Sequence[Alerts], cells: Ints, is_outlier: Bools) -> pa.Table:
    """Of a flagged period, each column's strongest alert; of another, the strongest of all.

    Repeated rows come first, as they are the cause of repeated keys.
    """
    found: dict[int, list[tuple[float, Alerts, int]]] = defaultdict(list)
    for each in alerts:
        for entry in np.flatnonzero(
            np.isin(each.cells, cells) & ((each.severity > 1) | ~is_outlier[each.cells])
        ).tolist():
            found[each.cells[entry]].append((each.severity[entry], each, entry))
    explanations = []
    for cell in cells:
        ranked = sorted(found[cell], key=lambda hit: (hit[0] <= 1 or hit[1].finding != REPEATED_ROWS, -hit[0]))
        by_column: dict[str, dict[str, Any]] = {}
        for _, each, entry in ranked if is_outlier[cell] else ranked[:1]:
            if each.column not in by_column:
                told = each.tell(entry)._asdict()
                by_column[each.column] = told | {"column": each.column, "finding": each.finding, "evidence": "time"}
        reason = ". Also, ".join(detail["text"] for detail in by_column.values()) + "."
        explanations.append(
            dict(zip(EXPLANATION.names, (list(by_column), reason, list(by_column.values())), strict=True))
        )
    return pa.Table.from_pylist(explanations, EXPLANATION)
