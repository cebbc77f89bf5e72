"""`oddduck scan`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import duckdb

from oddduck.api.calling import stored
from oddduck.api.pictures import need_plots
from oddduck.cli.exits import FAILED, FLAGGED, is_interrupt
from oddduck.cli.findings import print_left_out, print_rows, print_summary
from oddduck.cli.interrupts import attended, tidying_when_ended
from oddduck.cli.options import output_option, print_notes, reading_options
from oddduck.cli.several import SharedParameters
from oddduck.cli.table import printable
from oddduck.files.file import File
from oddduck.files.inputs import watch_inputs
from oddduck.files.loaded import Loaded, as_written
from oddduck.files.reading import load, matching, tables_in
from oddduck.files.writing import check_page_target, check_target, write_table
from oddduck.registration import registration_of
from oddduck.reporting.profile import ColumnRole, naming_columns
from oddduck.udfs.bridge import calls
from oddduck.udfs.errors import OddduckError, listed
from oddduck.workspace import Workspace, cause, workspace

_SPARE_REASONS = 1000
_NO_USABLE_COLUMN = "can be used by default"  # an error loses its class on the way through SQL


@click.command()
@click.argument("path", metavar="SOURCE")
@click.option(
    "--top", default=20, type=click.IntRange(0), metavar="N", help="Rows to show: 20 unless given, 0 for all."
)
@output_option
@click.option("--report", type=click.Path(path_type=Path), metavar="F", help="Write the findings to F.html.")
@click.option("--fail-on-outliers", is_flag=True, help="Exit with status 1 if any row is flagged.")
@click.option("--quiet", is_flag=True, help="Print the summary, but no rows.")
@click.option("--column", "columns", multiple=True, metavar="NAME", help="Judge by this column. Repeat for more.")
@click.option("--exclude", multiple=True, metavar="NAME", help="Leave this column out. Repeat for more.")
@click.option("--per", multiple=True, metavar="NAME", help="Judge each group of this column alone.")
@click.option("--contamination", type=float, metavar="SHARE", help="Flag this share of the rows.")
@click.option("--seed", type=int, metavar="N", help="Chooses the samples.")
@reading_options
@tidying_when_ended()
def scan(
    path: str,
    top: int,
    output: Path | None,
    report: Path | None,
    fail_on_outliers: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Print the oddest rows of SOURCE, with the reasons.

    SOURCE is a CSV, TSV, Parquet or JSON file or a glob of them, an Excel workbook, a DuckDB or SQLite file, or a
    postgresql:// URL. Without --table, every table or sheet is scanned.
    """
    parameters = _given(options, "columns", "exclude", "per", "seed", "contamination")
    file = File(path, **options)
    if output:
        check_target(output, matching(path))
    if report:
        check_page_target(report, matching(path))
        need_plots()
        if output and output.resolve() == report.resolve():
            raise OddduckError("--output and --report name the same file.")
    with workspace(function=None if report else "outliers") as space:
        job = _Job(top, quiet, output, report, watch_inputs(space, output))
        tables = tables_in(space, file)
        if len(tables) == 1:
            with attended(space):
                loaded = load(space, tables[0])
            status = _scan_table(space, tables[0], loaded, parameters, job)
        elif output or report:
            names = listed(str(each.table) for each in tables)
            raise OddduckError(f"--output takes one table, and {file.shown} holds {names}. Choose one with --table.")
        else:
            status = _scan_each(space, tables, parameters, job)
    for target in filter(None, (output, report)):
        click.echo(f"Wrote {printable(str(target))}", err=True)
    if status == FAILED or (status and fail_on_outliers):
        raise SystemExit(status)


def _given(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Take these out of `options`, and keep those that were given."""
    return {name: value for name in names if (value := options.pop(name)) not in (None, ())}


@dataclass(frozen=True)
class _Job:
    top: int
    quiet: bool
    output: Path | None
    report: Path | None
    check_inputs: Callable[[], None]


def _scan_each(space: Workspace, tables: list[File], parameters: Mapping[str, Any], job: _Job) -> int:
    """A table that fails does not stop the rest."""
    shared, status = SharedParameters(parameters), 0
    for file in tables:
        click.secho(f"{'' if file is tables[0] else chr(10)}== {printable(str(file.table))}", bold=True)
        try:
            with space.nested() as inner:
                status = max(status, _scan_one_of_several(inner, file, shared, job))
        except duckdb.Error as error:
            if is_interrupt(error):
                raise
            click.echo(f"Error in {printable(f'{file.table}: {cause(error)}')}", err=True)
            status = FAILED
    shared.check_all_were_used()
    return status


def _scan_one_of_several(space: Workspace, file: File, shared: SharedParameters, job: _Job) -> int:
    with attended(space):
        loaded = load(space, file)
    parameters = shared.for_table(list(space.types(loaded.table)))
    if parameters is None:
        why = "it has none of the columns named"
    elif not space.rows(f"SELECT 1 FROM {loaded.table} LIMIT 1"):
        why = "it has no rows"
    else:
        try:
            return _scan_table(space, file, loaded, parameters, job)
        except duckdb.Error as error:
            if _NO_USABLE_COLUMN not in str(error):
                raise
        why = "none of its columns can be used"
    click.echo(f"Nothing to judge: {why}.")
    return 0


def _scan_table(space: Workspace, file: File, loaded: Loaded, parameters: Mapping[str, Any], job: _Job) -> int:
    top = job.top
    with attended(space):
        source = loaded.table
        # With `top` the source streams. The report needs every row, and so does putting the source's text back.
        limits = {"top": top} if top and not job.report and not (job.output and loaded.written) else {}
        if top:  # ties and groups make more rows than `top`
            limits["explain"] = top + (_SPARE_REASONS * 10 if "per" in parameters else _SPARE_REASONS)
        with calls.watching(registration_of(space.connection)) as made:  # outlier_profile would fit again
            result = stored(space, "outliers", source, {**parameters, **limits})
        if job.output:
            job.check_inputs()
            rows = as_written(space, loaded, result, keep_types=job.output.suffix.lower() == ".parquet")
            write_table(space, _best(space, rows, top), job.output)
        if job.report:
            from oddduck.reporting.page import write_report
            from oddduck.reporting.subject import subject_of

            features = {name: value for name, value in parameters.items() if name != "contamination"}
            profile = stored(space, "outlier_profile", source, features)
            write_report(space, subject_of(space, file, source, parameters, None), result, profile, job.report)
    print_notes(space)
    roles = [ColumnRole(*row) for call in made if call.survey for row in call.survey.profile()]
    if roles and not any(each.is_used for each in roles):
        click.echo("Nothing to judge: none of its columns can be used.")
        print_left_out(roles)
        return 0
    flagged = print_summary(space, source, result, limits.get("top"))
    if not job.quiet:
        names = naming_columns(roles, space.types(source))
        print_rows(space, _best(space, result, top), names, parameters.get("per", ()), top)
    print_left_out(roles)
    return FLAGGED if flagged else 0


def _best(space: Workspace, result: str, top: int) -> str:
    """The rows that `top` keeps, best first. Rows that tie keep their order."""
    wanted = f"outlier_rank <= {top} AND outlier_score > 0" if top else "true"
    return space.view(
        f"""SELECT * EXCLUDE (__oddduck_place)
        FROM (SELECT *, row_number() OVER () AS __oddduck_place FROM {result})
        WHERE {wanted} ORDER BY outlier_rank NULLS LAST, outlier_score DESC, __oddduck_place"""
    )
