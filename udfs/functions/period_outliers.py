"""period_outliers: the database sums up each period, and those summaries are judged in time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Ints
from oddduck.udfs.bridge.parameters import NAME, Explain, FeatureOptions, Rule, Top, one_of
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import PickedRows
from oddduck.udfs.bridge.schemas import PERIOD_EXPLANATION, PERIODS
from oddduck.udfs.bridge.source import POSITION, Source
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.selection import Selection, folded
from oddduck.udfs.detector.calibrate import scores_of
from oddduck.udfs.errors import OddduckError, listed, suggestion
from oddduck.udfs.functions.gating import GateOptions
from oddduck.udfs.periods.alerts import Watch
from oddduck.udfs.periods.figures import figures
from oddduck.udfs.periods.grid import UNITS, Grid, period_numbers
from oddduck.udfs.periods.keys import Accepted
from oddduck.udfs.periods.loads import empty_table, stray_periods, undated_rows, watch_loads
from oddduck.udfs.periods.reasons import explain, is_unjudged
from oddduck.udfs.periods.summaries import Summaries, numbers, parts_of
from oddduck.udfs.series.ragged import Ragged

_TIMES = (Kind.DATE, Kind.TIMESTAMP)


def _moment(value: Any) -> datetime | None:
    """Read text, a date or a timestamp, as the session's clocks show it."""
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-", str(value)):  # Python reads more forms than the macro does
            return datetime.fromisoformat(str(value)).replace(tzinfo=None)
    return None


def _spans(value: Any) -> list[tuple[datetime, datetime]] | None:
    """Read a list of spans, each as its first and last moment. A date stands for its whole day."""
    spans = []
    for each in value if isinstance(value, list) else [value]:
        if (first := _moment(each)) is None:
            return None
        spans.append((first, first if ":" in str(each) else datetime.combine(first, time.max)))
    return spans


_SPANS = Rule("a list of dates or timestamps, such as [DATE '2024-12-25']", _spans)


@dataclass(frozen=True)
class Options(FeatureOptions, GateOptions):
    time_column: Annotated[str | None, NAME]
    every: Annotated[str, one_of(*UNITS)]
    until: Annotated[datetime | None, Rule("a date or a timestamp", _moment)]
    skip: Annotated[Sequence[tuple[datetime, datetime]] | None, _SPANS]
    time_zone: Annotated[str, NAME]  # the session's
    top: Top
    explain: Explain


@np.errstate(all="ignore")
def run(source: Source, options: Options) -> PickedRows:
    time_field = _time_field(source.selection, options.time_column)
    accepted = Accepted(options.accept, source.selection.schema)
    sent = source.summaries()
    watch, members = _watched(sent, source.selection, time_field, accepted, options)
    if watch is None:
        return PickedRows(np.empty(0, np.int64), PERIODS.empty_table())

    grid = watch.grid
    scores = np.where(is_unjudged(watch), np.nan, scores_of(watch.excess) * (watch.excess > 0))
    ranking = rank(scores, np.arange(grid.groups + 1) * len(grid.numbers), options.top)
    cells = np.arange(grid.size) if ranking.rows is None else ranking.rows
    has_finding = watch.excess > 1
    told = np.union1d(cells[has_finding[cells]], ranking.to_explain(options.explain, np.asarray, has_finding))
    explanations, entries = explain(watch, told, options.least_severity)

    order = np.arange(len(cells)) if options.top is None else np.lexsort((cells, -ranking.scores, ranking.ranks))
    cells = cells[order]
    explanation = pa.Table.from_pylist(explanations, PERIOD_EXPLANATION).take(entries[cells])
    added = {
        "period": grid.starts[grid.periods_of(cells)].astype("M8[us]"),
        "row_count": grid.row_counts[cells],
        "outlier_score": pa.array(ranking.scores[order], from_pandas=True),
        "outlier_rank": pa.array(ranking.ranks[order], mask=ranking.ranks[order] == 0),
        **{name: explanation[name] for name in explanation.column_names},
    }
    return PickedRows(members[cells // len(grid.numbers)], pa.table(added, PERIODS))


def _watched(
    sent: pa.Table, selection: Selection, time_field: Field, accepted: Accepted, options: Options
) -> tuple[Watch | None, Ints]:
    """Judge the summaries that the macro has sent. Also gives the position of one in each group, for its key."""
    until = None if options.until is None else period_numbers(np.array([options.until], "M8[s]"), options.every)
    is_dated = sent["period"].is_valid().to_numpy() if len(sent) else np.zeros(0, bool)
    if not is_dated.any():
        if time_field.kind is Kind.TEXT and len(sent):
            raise OddduckError(
                f"No value of time_column '{time_field.name}' reads as a date, year first. Convert it with strptime."
            )
        if until is None:
            return None, np.empty(0, np.int64)
        grid = Grid.of(options.every, np.array([0]), until, np.zeros(1), None)
        watch = Watch(
            grid, Summaries(sent, np.empty(0, np.int64), Ragged.of_runs(np.zeros(0, bool)), selection), accepted
        )
        watch.add(empty_table(grid))
        return watch, np.array([-1])

    parts, ranks = parts_of(sent["summary"]), sent["group"].to_numpy()
    rows, periods = numbers(parts["rows"], "present"), period_numbers(sent["period"].to_numpy(), options.every)
    dated = np.flatnonzero(is_dated)[np.lexsort((periods[is_dated], ranks[is_dated]))]
    listed_ranks, firsts, groups = np.unique(ranks[dated], return_index=True, return_inverse=True)
    grid = Grid.of(options.every, groups, periods[dated], rows[dated], None if until is None else int(until[0]))
    grid = grid.skipping(options.skip or (), options.time_zone)

    is_judged = grid.is_judged[np.searchsorted(grid.numbers, periods[dated])]
    by_group = Ragged.of_runs(np.diff(groups[is_judged], prepend=-1) > 0)
    others = replace(selection, schema=[field for field in selection.schema if field != time_field])
    watch = Watch(grid, Summaries(parts, dated[is_judged], by_group, others), accepted)
    if is_judged.any():
        watch_loads(watch)
        for figure in figures(watch.summaries):
            watch.judge(figure)
    watch.add(stray_periods(grid, time_field.name))
    watch.add(undated_rows(grid, time_field.name, np.bincount(ranks, rows * ~is_dated)[listed_ranks]))
    return watch, sent[POSITION].to_numpy()[dated[firsts]]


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
