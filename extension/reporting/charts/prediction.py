"""A column's values against those that a formula predicts."""

from dataclasses import replace
from statistics import median

import sqlglot
from sqlglot import exp

from oddduck.reporting.charts.points import points
from oddduck.reporting.charts.shapes import Callout, Chart, Plot
from oddduck.reporting.dimensions import Scale, scale
from oddduck.reporting.findings import DETAIL, PLACE, TURN, Example, Finding
from oddduck.reporting.peers import peers_of
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.sqlgen.literals import string
from oddduck.workspace import Workspace

_LEAST_OFFSET = 0.12  # of the axis; a mark that is nearer to the diagonal seems to lie on it
_LEAST_RATIO, _WIDEST_RATIO = 10, 1e6  # between the ends of a logarithmic axis
_ROUNDING = 1e-9  # of a value


def prediction(finding: Finding, example: Example) -> Chart | None:
    """Among the rows that the example's sentence goes by. None if the formula is unknown, or not about numbers."""
    table, space, peers = finding.table, finding.table.space, peers_of(example.peer_group)
    own_rows = finding.typical if peers.words == "" else finding.rows_like(example)
    target, formula = _formula(finding, own_rows)
    actual = target and table.position(target)
    if not (target and formula and actual and table.kind(target) in (Kind.INTEGER, Kind.NUMBER)):
        return None
    # The rows of one finding may have had different formulas. Each is drawn by the one that its sentence quotes.
    quoted = f"""CASE WHEN {DETAIL}."column" = {string(target)} THEN TRY_CAST({DETAIL}.expected AS DOUBLE) END"""
    usual = f"SELECT ({formula})::DOUBLE AS predicted, {actual} AS actual FROM {table.ordinary} WHERE {peers.predicate}"
    odd = f"""SELECT coalesce({quoted}, {formula})::DOUBLE AS predicted, {actual} AS actual,
        {table.text(target)} AS text, {PLACE} FROM {own_rows}"""
    usual, odd = (f"(FROM ({rows}) WHERE isfinite(actual - predicted))" for rows in (usual, odd))
    the_example = f"(FROM {odd} WHERE {PLACE} = {example.place})"
    if not space.rows(f"FROM {the_example}"):
        return None

    both = f"(SELECT predicted, actual FROM {usual} UNION ALL SELECT predicted, actual FROM {odd})"
    y = scale(space, f"(SELECT unnest([predicted, actual]) AS v FROM {both})", target, "v").over("actual")
    is_by_ratio = formula.startswith("exp(") and y.low > 0  # it is then off by a factor, not by an amount
    if is_by_ratio and y.high > _LEAST_RATIO * y.low:
        y = replace(y, linear_width=max(y.low, y.high / _WIDEST_RATIO))
    x = replace(y.over("predicted"), name=f"{target}, as the rest of the row predicts it")
    chart = Chart("On the dashed line, a value is just as predicted.")
    guide = [(x.low, x.low), (x.high, x.high)]
    if median(abs(x.share(across) - y.share(up)) for across, up in points(space, odd, x, y)[0]) < _LEAST_OFFSET:
        y = _excess(space, both, target, is_by_ratio)
        guide = [(x.low, 0.0), (x.high, 0.0)]

    marks, marked = points(space, odd, x, y)
    [(across, up, text, is_low)] = space.rows(
        f"SELECT {x.position}, {y.position}, text, actual < predicted FROM {the_example}"
    )
    said = f": {table.shown(target, text)}, not {example.expected}" if example.column == target else ""
    callout = Callout(across, up, f"row {example.place:,}{said}", is_low)
    title = "" if peers.words == "" else f"Among {peers.name(example.place)}"
    chart.add(Plot(title, x, y, marks, callout, dots=points(space, usual, x, y)[0], guide=guide), example, marked)
    return chart


def _excess(space: Workspace, rows: str, target: str, is_by_ratio: bool) -> Scale:
    name, excess = f"{target} minus its prediction", "actual - predicted"
    if is_by_ratio:
        name, excess = f"{name}, in percent", f"100 * ({excess}) / predicted"
    excess = f"if(abs(actual - predicted) > {_ROUNDING} * abs(actual), {excess}, 0)"
    return scale(space, f"(SELECT {excess} AS v FROM {rows} UNION ALL SELECT 0)", name, "v").over(excess)


def _formula(finding: Finding, rows: str) -> tuple[str | None, str | None]:
    """The predicted column, and SQL for its prediction."""
    found = finding.table.space.rows(
        f"""SELECT {DETAIL}."column", {DETAIL}.formula FROM {rows}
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
