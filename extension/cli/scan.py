"""`oddduck scan`."""

import itertools
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from oddduck.api.parameters import Reported
from oddduck.api.pictures import need_plots
from oddduck.api.scanning import scan_tables
from oddduck.cli.exits import FAILED, FLAGGED
from oddduck.cli.findings import (
    print_findings,
    print_heading,
    print_left_out,
    print_rows,
    print_summary,
    print_unlisted,
)
from oddduck.cli.interrupts import attended, ending_on_signals
from oddduck.cli.options import output_option, print_notes, reading_options
from oddduck.cli.table import printable, wrapped
from oddduck.connection.workspace import Workspace, workspace
from oddduck.files.file import File
from oddduck.files.inputs import watch_inputs
from oddduck.files.loaded import as_written
from oddduck.files.reading import matching, tables_in
from oddduck.files.writing import check_page_target, check_target, write_table
from oddduck.reporting.profile import naming_columns
from oddduck.reporting.scanned import Scanned, Skipped
from oddduck.udfs.errors import OddduckError, listed

if TYPE_CHECKING:
    from oddduck.reporting.page import Report

_SPARE_REASONS = 1000
_FINDINGS_SHOWN = 20  # however few rows are asked for


def _roles(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    if any("=" not in each for each in given):
        raise click.BadParameter("write the column and its role, as in store=category.")
    return {name: role for name, _, role in (each.rpartition("=") for each in given)} or None


@click.command()
@click.argument("path", metavar="SOURCE")
@click.option(
    "--top", default=20, type=click.IntRange(0), metavar="N", help="Rows to show: 20 unless given, 0 for all."
)
@output_option
@click.option("--report", type=click.Path(path_type=Path), metavar="F", help="Write the findings to F.html.")
@click.option("--fail-on-outliers", is_flag=True, help="Exit with status 1 if any row is flagged.")
@click.option("--quiet", is_flag=True, help="Print the findings, but no rows.")
@click.option("--accept", multiple=True, metavar="FINDING", help="This finding is fine. Repeat for more.")
@click.option(
    "--min-severity",
    type=click.Choice(["error", "warning", "note"], case_sensitive=False),
    help="The slightest severity that is listed and flags a row: warning unless given.",
)
@click.option("--since", metavar="TIME", help="Learn from all rows, but flag none before this date or time.")
@click.option("--column", "columns", multiple=True, metavar="NAME", help="Judge by this column. Repeat for more.")
@click.option("--exclude", multiple=True, metavar="NAME", help="Leave this column out. Repeat for more.")
@click.option("--per", multiple=True, metavar="NAME", help="Judge each group of this column alone.")
@click.option("--role", "roles", multiple=True, callback=_roles, metavar="NAME=ROLE", help="Settle a column's role.")
@click.option("--time-column", metavar="NAME", help="Judge in the time of this column, if there are several.")
@click.option("--contamination", type=float, metavar="SHARE", help="Flag this share of the rows.")
@click.option("--seed", type=int, metavar="N", help="Chooses the samples.")
@reading_options
@ending_on_signals()
def scan(
    path: str,
    top: int,
    output: Path | None,
    report: Path | None,
    fail_on_outliers: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Print what is wrong or odd in SOURCE: the findings, and then the oddest rows.

    SOURCE is a CSV, TSV, Parquet or JSON file or a glob of them, an Excel workbook, a DuckDB or SQLite file, or a
    postgresql:// URL. Without --table, every table or sheet is scanned. In a database, rows whose foreign key
    has no match are findings too.
    """
    parameters = _given(options, *Reported.__annotations__)
    file = File(path, **options)
    if output:
        check_target(output, matching(path))
    if report:
        check_page_target(report, matching(path))
        need_plots()
        if output and output.resolve() == report.resolve():
            raise OddduckError("--output and --report name the same file.")
    if top:  # ties and groups make more rows than `top`
        parameters["explain"] = top + (_SPARE_REASONS * 10 if "per" in parameters else _SPARE_REASONS)
    if top and not report:  # with `top` the source streams, but the report needs every row
        parameters["top"] = top
    status, closed_pipe = 0, None
    with workspace(function="outliers") as space:
        check_inputs = watch_inputs(space, output)
        tables = tables_in(space, file)
        if len(tables) > 1 and output:
            names = listed(str(each.table) for each in tables)
            raise OddduckError(f"--output takes one table, and {file.shown} holds {names}. Choose one with --table.")
        page = _new_report(file, len(tables)) if report else None
        with closing(scan_tables(space, tables, parameters)) as outcomes:
            for place in itertools.count():
                with attended(space):
                    outcome = next(outcomes, None)
                    if output and isinstance(outcome, Scanned):
                        check_inputs()
                        _write_rows(outcome, top, output)
                    if page and outcome:
                        page.add(outcome)
                if outcome is None:
                    break
                try:
                    if len(tables) > 1:
                        print_heading(str(tables[place].table), is_first=not place)
                    status = max(status, _print(outcome, top, quiet))
                except BrokenPipeError as error:  # as under `| head`, which must not cost the report
                    closed_pipe = error
                    if not page:
                        break
    if page and report:
        page.write(report)
    if closed_pipe:
        raise closed_pipe
    for target in filter(None, (output, report)):
        click.echo(f"Wrote {printable(str(target))}", err=True)
    if status == FAILED or (status and fail_on_outliers):
        raise SystemExit(status)


def _given(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Take these out of `options`, and keep those that were given."""
    return {name: value for name in names if (value := options.pop(name)) not in (None, ())}


def _write_rows(scanned: Scanned, top: int, target: Path) -> None:
    space = scanned.space
    rows = as_written(space, scanned.loaded, scanned.result, keep_types=target.suffix.lower() == ".parquet")
    write_table(space, _best(space, rows, top), target)


def _new_report(file: File, tables: int) -> "Report":
    from oddduck.reporting.page import Report  # its libraries are an extra

    return Report(file.table or file.name, tables)


def _print(outcome: Scanned | Skipped, top: int, quiet: bool) -> int:
    """Print one table's outcome, and return the exit status that it calls for."""
    if isinstance(outcome, Skipped):
        if outcome.has_failed:
            click.echo(printable(f"Error in {outcome.file.table}: {outcome.why}"), err=True)
            return FAILED
        click.echo(wrapped(f"Nothing to judge: {outcome.why}."))
        return 0
    space, source = outcome.space, outcome.loaded.table
    print_notes(space)
    print_summary(outcome)
    print_findings(outcome, max(top, _FINDINGS_SHOWN) if top else None)
    print_unlisted(outcome)
    if not quiet:
        names = naming_columns(outcome.roles, space.types(source))
        print_rows(space, _best(space, outcome.result, top), names, outcome.parameters.get("per", ()), top)
    print_left_out(outcome)
    return FLAGGED if outcome.flagged else 0


def _best(space: Workspace, result: str, top: int) -> str:
    """The rows that `top` keeps, best first. Rows that tie keep their order."""
    wanted = f"outlier_rank <= {top} AND outlier_score > 0" if top else "true"
    return space.view(
        f"""SELECT * EXCLUDE (__oddduck_place)
        FROM (SELECT *, row_number() OVER () AS __oddduck_place FROM {result})
        WHERE {wanted} ORDER BY outlier_rank NULLS LAST, outlier_score DESC, __oddduck_place"""
    )
