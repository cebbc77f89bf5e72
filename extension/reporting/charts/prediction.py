"""A column's values against those that a formula predicts."""

from dataclasses import replace

import sqlglot
from sqlglot import exp

from oddduck.reporting.charts.points import points
from oddduck.reporting.charts.shapes import Callout, Chart, Plot
from oddduck.reporting.dimensions import scale
from oddduck.reporting.findings import DETAIL, PLACE, TURN, Example, Finding
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.sqlgen.literals import string

_LEAST_OFFSET = 0.12  # of the axis; a mark that is nearer to the diagonal seems to lie on it
_ROUNDING = 1e-9  # of a value


def prediction(finding: Finding, example: Example) -> Chart | None:
    """None if the formula is not known, or is not about plain numbers."""
    table, space = finding.table, finding.table.space
    target, formula = _formula(finding)
    actual = target and table.position(target)
    if not (target and actual and table.kind(target) in (Kind.INTEGER, Kind.NUMBER)):
        return None
    # The rows of one finding may have had different formulas. Each is drawn by the one that its sentence quotes.
    own = f"""coalesce(CASE WHEN {DETAIL}."column" = {string(target)} THEN TRY_CAST({DETAIL}.expected AS DOUBLE) END,
        {formula})"""
    usual = f"(SELECT ({formula})::DOUBLE AS predicted, {actual} AS actual FROM {table.ordinary})"
    odd = f"""(SELECT {own}::DOUBLE AS predicted, {actual} AS actual, {table.text(target)} AS text, {PLACE}
        FROM {finding.rows})"""
    usual, odd = (f"(FROM {rows} WHERE isfinite(actual - predicted))" for rows in (usual, odd))
    the_example = f"(FROM {odd} WHERE {PLACE} = {example.place})"
    if not space.rows(f"FROM {the_example}"):
        return None

    both = f"(SELECT predicted, actual FROM {usual} UNION ALL SELECT predicted, actual FROM {odd})"
    shared = scale(space, f"(SELECT unnest([predicted, actual]) AS v FROM {both})", target, "v")
    x = replace(shared.over("predicted"), name=f"{target}, as the rest of the row predicts it")
    y = shared.over("actual")
    marks, marked = points(space, odd, x, y)
    offsets = sorted(abs(x.share(across) - y.share(up)) for across, up in marks)
    if offsets[len(offsets) // 2] >= _LEAST_OFFSET:
        reading = "On the dashed line, a value is just as predicted."
        guide = [(x.low, x.low), (x.high, x.high)]
    else:
        reading = "Height is how far a value is above or below its prediction. On the dashed line, the two agree."
        excess = f"if(abs(actual - predicted) > {_ROUNDING} * abs(actual), actual - predicted, 0)"
        y = scale(
            space, f"(SELECT {excess} AS v FROM {both} UNION ALL SELECT 0)", f"{target} minus its prediction", "v"
        )
        y = y.over(excess)
        marks, marked = points(space, odd, x, y)
        guide = [(x.low, 0.0), (x.high, 0.0)]
    [(across, up, text)] = space.rows(f"SELECT {x.position}, {y.position}, text FROM {the_example}")
    said = f": {table.shown(target, text)}, not {example.expected}" if example.column == target else ""
    callout = Callout(across, up, f"row {example.place:,}{said}")
    chart = Chart(reading)
    chart.add(Plot("", x, y, marks, callout, dots=points(space, usual, x, y)[0], guide=guide), example, marked)
    return chart


def _formula(finding: Finding) -> tuple[str | None, str | None]:
    """The predicted column, and SQL for its prediction."""
    found = finding.table.space.rows(
        f"""SELECT {DETAIL}."column", {DETAIL}.formula FROM {finding.rows}
        WHERE {DETAIL}.formula IS NOT NULL ORDER BY {TURN} ASC LIMIT 1"""
    )
    if found:
        return found[0]
    # Where every row's wrong cell is one of the terms, only the rule holds the formula: `target - (formula)`.
    residual = sqlglot.parse_one(finding.rule, "duckdb").find(exp.Sub) if finding.rule else None
    column = residual and residual.left.find(exp.Column)
    if residual and column and column.name in finding.columns and not residual.left.find(exp.Ln):
        return column.name, residual.right.sql("duckdb")
    return None, None
