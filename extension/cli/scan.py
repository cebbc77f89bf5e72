"""`oddduck scan`."""

import itertools
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from oddduck.api.parameters import Reported
from oddduck.api.pictures import need_plots
from oddduck.cli.exits import FAILED, FLAGGED
from oddduck.cli.findings import best_rows, print_scanned
from oddduck.cli.interrupts import attended, ending_on_signals
from oddduck.cli.options import output_option, print_notes, reading_options
from oddduck.cli.table import printable, wrapped
from oddduck.connection.workspace import workspace
from oddduck.files.file import File
from oddduck.files.loaded import as_written
from oddduck.files.reading import matching, tables_in
from oddduck.files.writing import check_page_target, check_target, watch_inputs, write_table
from oddduck.scanning.outcome import Scanned, Skipped
from oddduck.udfs.errors import OddduckError, listed

_SPARE_REASONS = 1000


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
    postgresql:// URL. Without --table, every table or sheet is scanned. Rows whose foreign key
    has no match are findings too.
    """
    from oddduck.scanning.tables import scan_tables  # brings Numba with it

    parameters = {name: value for name in Reported.__annotations__ if (value := options.pop(name)) not in (None, ())}
    file = File(path, **options)
    if output:
        check_target(output, matching(path))
    if report:
        check_page_target(report, matching(path))
        need_plots()
        from oddduck.reporting.page import Report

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
        page = Report(file.table or file.name, len(tables)) if report else None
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
                        click.secho("\n" * bool(place) + wrapped(f"== {tables[place].table}"), bold=True)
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


def _write_rows(scanned: Scanned, top: int, target: Path) -> None:
    space = scanned.space
    rows = as_written(space, scanned.loaded, scanned.result, keep_types=target.suffix.lower() == ".parquet")
    write_table(space, space.view(best_rows(rows, top)), target)


def _print(outcome: Scanned | Skipped, top: int, quiet: bool) -> int:
    """Print one table's outcome, and return the exit status that it calls for."""
    if isinstance(outcome, Skipped):
        if outcome.has_failed:
            click.echo(printable(f"Error in {outcome.file.table}: {outcome.why}"), err=True)
            return FAILED
        click.echo(wrapped(f"Nothing to judge: {outcome.why}."))
        return 0
    print_notes(outcome.space)
    print_scanned(outcome, top, with_rows=not quiet)
    return FLAGGED if outcome.flagged else 0
