"""A stretch of a series around a flagged reading, with the range that was expected there."""

from dataclasses import replace

from oddduck.reporting.charts.points import points
from oddduck.reporting.charts.shapes import Callout, Chart, Plot, Span
from oddduck.reporting.charts.spread import spread
from oddduck.reporting.dimensions import scale
from oddduck.reporting.findings import DETAIL, PLACE, Example, Finding
from oddduck.reporting.peers import peers_of
from oddduck.reporting.quantities import value_of
from oddduck.udfs.columns.column import Kind

_READINGS_AROUND = 72  # on each side: three days of hours, or ten weeks of days
_STEPS = 240  # of the line; each keeps its lowest and highest reading


def series(finding: Finding, example: Example) -> Chart | None:
    table, space, column = finding.table, finding.table.space, example.column
    times = [name for name in finding.columns if table.kind(name) in (Kind.DATE, Kind.TIMESTAMP)]
    if not (column and times and table.position(column) and table.position(times[0])):
        return None
    peers = peers_of(example.peer_group)
    reading = f"{table.position(times[0])} AS moment, {table.position(column)} AS v"
    is_drawn = "isfinite(moment) AND isfinite(v)"
    readings = f"(FROM (SELECT {reading}, is_outlier FROM {table.result} WHERE {peers.predicate}) WHERE {is_drawn})"
    odd = f"""(FROM (SELECT {reading}, {PLACE}, {DETAIL}.low, {DETAIL}.high, {table.text(column)} AS text
        FROM {finding.rows_like(example)}) WHERE {is_drawn})"""
    [(moment, value, text)] = space.rows(f"SELECT moment, v, text FROM {odd} WHERE {PLACE} = {example.place}")

    # A long incident is shown whole, with ordinary readings on both sides.
    around = _READINGS_AROUND + space.value(f"SELECT count(*) FROM {odd}")
    nearest = f"(SELECT moment FROM {readings} ORDER BY abs(moment - {moment:.17e}) ASC LIMIT {2 * around})"
    [(first, last)] = space.rows(f"SELECT min(moment), max(moment) FROM {nearest}")
    within = f"moment BETWEEN {first:.17e} AND {last:.17e}"
    odd = f"(FROM {odd} WHERE {within})"
    drawn = (
        f"(SELECT moment, v FROM {readings} WHERE {within} AND NOT is_outlier UNION ALL SELECT moment, v FROM {odd})"
    )

    x = scale(space, drawn, times[0], "moment", Kind.TIMESTAMP)
    y = scale(space, f"(SELECT v FROM {drawn} UNION ALL SELECT unnest([low, high]) FROM {odd})", column, "v")
    steps = space.rows(
        f"""SELECT arg_min(({x.position}, {y.position}), v), arg_max(({x.position}, {y.position}), v) FROM {drawn}
        GROUP BY {x.bin(_STEPS)}"""
    )
    ranges = space.rows(
        f"""SELECT avg({x.position}), min({y.over("low").position}), max({y.over("high").position}) FROM {odd}
        WHERE isfinite(low) AND isfinite(high) GROUP BY {x.bin(_STEPS)} ORDER BY 1 ASC"""
    )
    marks, marked = points(space, odd, x, y)
    said = f"row {example.place:,}: {table.shown(column, text)}"
    callout = Callout(moment / x.unit, value / y.unit, said, is_below=y.share(value / y.unit) < 0.5)
    plot = Plot(f"Readings with {peers.words}" if peers.words else "", x, y, marks, callout)
    line = sorted({point for step in steps for point in step})
    chart = Chart("The green band is what was expected at that moment." if ranges else "", "readings around it")
    chart.add(replace(plot, line=line, expected=[Span(*each) for each in ranges]), example, marked)
    when = marked < finding.row_count and value_of(table, times[0])
    title = f"When all {finding.row_count:,} rows occur"
    if when and (whole := spread(table, when, table.ordinary, finding.rows, example.place, times[0], title)):
        overview, chart.marked = whole
        chart.panels.append(replace(overview, bars=(), callout=overview.callout._replace(text="shown above")))
    return chart
