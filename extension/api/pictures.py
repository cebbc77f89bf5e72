"""Pictures and the report. Their libraries are an extra, and are imported only when called for."""

import os
from collections.abc import Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from oddduck.api.calling import Connection, in_time, opened
from oddduck.api.parameters import Reported
from oddduck.api.sources import Data, as_file, source_name
from oddduck.files.loaded import Loaded
from oddduck.files.reading import matching, tables_in
from oddduck.files.writing import check_page_target
from oddduck.scanning.outcome import Skipped
from oddduck.udfs.errors import OddduckError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def need_plots() -> None:
    if not (find_spec("matplotlib") and find_spec("jinja2")):
        raise OddduckError("Pictures and reports need an extra: install oddduck with [plots].")


def plot_scores(result: Data, *, connection: Connection = None) -> "Figure":
    """Draw the distribution of a result's scores, with the score from which rows are flagged."""
    need_plots()
    from oddduck.reporting.scores import draw_scores

    with opened(connection, result) as (space, [name]):
        return draw_scores(space, space.named(name))


def plot_row(
    result: Data,
    rank: int | None = None,
    *,
    where: str | None = None,
    columns: Sequence[str] | None = None,
    connection: Connection = None,
) -> "Figure":
    """Draw a row among its peers, in the one or two columns that expose it.

    Args:
        result: What a function gave without `top`, so that the peers are in it.
        rank: Draw the row in this place, counted from the oddest, which is 1 and the default.
        where: Count only the rows that meet this SQL condition, such as "order_id = 17".
        columns: One or two columns to draw, in place of the row's own outlier_columns.
    """
    need_plots()
    from oddduck.reporting.rows import draw_row

    with opened(connection, result) as (space, [name]):
        return draw_row(space, space.named(name), 1 if rank is None else rank, where, columns)


def plot_periods(result: Data, *, where: str | None = None, connection: Connection = None) -> "Figure":
    """Draw the rows of each period, and below them the periods in which each column is flagged.

    Args:
        result: What `period_outliers` gave without `top`. Its `per` groups are added up.
        where: Draw only what meets this SQL condition, such as "shop = 7".
    """
    need_plots()
    from oddduck.reporting.periods import draw_periods

    with opened(connection, result) as (space, [name]):
        return draw_periods(space, space.named(name), where)


def plot_cubes(
    data: Data, columns: Sequence[str] | None = None, *, ranges: int | None = None, connection: Connection = None
) -> "Figure":
    """Draw the grid of two columns' ranges, with each cell's rows against those expected.

    Given no columns, or more than two, it draws the pair that has the sparsest cell.
    """
    need_plots()
    from oddduck.reporting.cubes import draw_cubes

    with opened(connection, data) as (space, [name]):
        return draw_cubes(space, name, columns, {} if ranges is None else {"ranges": ranges})


def report(
    data: Data,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    connection: Connection = None,
    **parameters: Unpack[Reported],
) -> Path:
    """Run `outliers`, write its findings as one HTML page that works offline, and return its path.

    Of a database or workbook, the page covers every table, unless a `File` names one.
    """
    need_plots()
    from oddduck.reporting.page import Report
    from oddduck.scanning.tables import scan_table, scan_tables

    if "top" in parameters:
        raise OddduckError("report takes no top: it needs every row, and chooses the findings itself.")
    target, file = Path(path).expanduser(), as_file(data, connection is not None)
    with opened(connection) as (space, _):
        tables = tables_in(space, file) if file else []
        check_page_target(target, [*(matching(file.path) if file else ()), *space.database_files()])
        if file:
            page = Report(title or file.table or file.name, len(tables))
            with closing(scan_tables(space, tables, parameters)) as outcomes:
                for outcome in outcomes:
                    page.add(outcome)
                    if isinstance(outcome, Skipped) and outcome.has_failed:
                        space.notes.append(f"Table '{outcome.file.table}' could not be judged: {outcome.why}")
        else:
            name = data if isinstance(data, str) else None
            data, given = in_time("outliers", data, parameters)
            page = Report(title or name or "Your table")
            page.add(scan_table(space, Loaded(source_name(space, data, connection is not None)), given), name)
        page.write(target)
    return target
