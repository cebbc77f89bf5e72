"""Chooses the chart that shows a finding's fault. One of a kind unknown here shows the value among its peers."""

from dataclasses import replace

from oddduck.reporting.charts.counts import among_peers, forms, spellings
from oddduck.reporting.charts.prediction import prediction
from oddduck.reporting.charts.series import series
from oddduck.reporting.charts.shapes import MOST_PANELS, Chart, Counts, Plot
from oddduck.reporting.charts.spread import spread
from oddduck.reporting.findings import DETAIL, DETAILS, PLACE, Example, Finding
from oddduck.reporting.peers import peers_of
from oddduck.reporting.quantities import Quantity, value_of


def chart_of(finding: Finding, quantity: Quantity | None) -> Chart | str:
    """Or, in its place, why there is none."""
    if finding.is_secret:
        return "No picture and no values are shown, because this concerns a column that looks like a secret."
    if finding.key.startswith("keys: repeated"):
        return "No picture: a repeated row looks like any other. The list has the repeats side by side."
    [example] = finding.examples(1)
    if example.column is None:
        return "No picture: no single column shows what is odd here."
    match finding.evidence:
        case "spelling":
            return spellings(finding)
        case "format":
            return forms(finding, example)
        case "overall":
            return _in_each_column(finding, example)
        case "formula" if chart := prediction(finding, example):
            return chart
        case "time" if chart := series(finding, example):
            return chart
    return _in_each_group(finding, quantity)


def _in_each_group(finding: Finding, quantity: Quantity | None) -> Chart:
    chart = Chart("")
    for example in finding.examples(MOST_PANELS, each=f'{DETAIL}."column", {DETAIL}.peer_group'):
        if example.column:
            panel, marked = _panel(finding, example, finding.rows_like(example), quantity)
            chart.add(panel, example, marked)
    return _with_reading(chart)


def _in_each_column(finding: Finding, example: Example) -> Chart:
    """The one row, in the columns that its sentence names."""
    row = f"(FROM {finding.rows} WHERE {PLACE} = {example.place})"
    details = finding.table.space.value(f"SELECT {DETAILS} FROM {row}")
    views = [example._replace(column=each["column"], peer_group=each["peer_group"]) for each in details[:MOST_PANELS]]
    panels = [_panel(finding, view, row, None)[0] for view in views]
    return _with_reading(Chart("", panels=panels, examples=[example], marked=1))


def _panel(finding: Finding, example: Example, marked: str, quantity: Quantity | None) -> tuple[Plot | Counts, int]:
    assert example.column
    table, column, peers = finding.table, example.column, peers_of(example.peer_group)
    ordinary = f"(FROM {table.ordinary} WHERE {peers.predicate})"
    # That a column has a value goes without saying, unless that is just what the rows have in common.
    is_group = peers.words != "" or (finding.evidence == "dependency" and example.peer_group)
    among = peers.name(example.place) if is_group and finding.evidence != "ratio" else ""
    if quantity is None and finding.evidence != "dependency":  # there, a number is agreed on as a label is
        quantity = value_of(table, column)
    if quantity and finding.evidence == "ordering":
        quantity = replace(quantity, limit=0)
    title = f"Among {among}" if among else ""
    plot = quantity and spread(table, quantity, ordinary, marked, example.place, column, title)
    return plot or among_peers(table, column, ordinary, marked, f"{column}, among {among}" if among else column)


def _with_reading(chart: Chart) -> Chart:
    plots = [each for each in chart.panels if isinstance(each, Plot)]
    chart.reading = "The taller a bar, the more rows have that value." if plots else "Each bar counts rows."
    chart.reading += " No ordinary row is left of the dashed line." * any(each.guide for each in plots)
    return chart
