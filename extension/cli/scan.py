"""`oddduck scan`."""

from pathlib import Path
from typing import Any

import click

from oddduck.api.calling import stored
from oddduck.api.pictures import need_plots
from oddduck.cli.findings import print_left_out, print_rows, print_summary
from oddduck.cli.interrupts import attended
from oddduck.cli.options import output_option, print_notes, reading_options
from oddduck.cli.table import printable
from oddduck.files.file import File
from oddduck.files.reading import matching, read_file
from oddduck.files.writing import check_target, write_table
from oddduck.registration import registration_of
from oddduck.reporting.profile import ColumnRole, naming_columns
from oddduck.udfs.bridge import calls
from oddduck.udfs.errors import OddduckError
from oddduck.workspace import workspace

_SPARE_REASONS = 1000


@click.command()
@click.argument("path", metavar="FILE")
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
def scan(
    path: str,
    top: int,
    output: Path | None,
    report: Path | None,
    fail_on_outliers: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Print the oddest rows of FILE, with the reasons.

    FILE is CSV, TSV, Parquet, JSON or a DuckDB database, or a glob of such files.
    """
    features = _given(options, "columns", "exclude", "per", "seed")
    parameters = features | _given(options, "contamination")
    file = File(path, **options)
    for target in filter(None, (output, report)):
        check_target(target, matching(path))
    if report:
        need_plots()
        if output and output.resolve() == report.resolve():
            raise OddduckError("--output and --report name the same file.")
    with workspace(function=None if report else "outliers") as space:
        with attended(space):
            source = read_file(space, file)
            # With `top` the source streams. The report needs every row.
            limits = {"top": top} if top and not report else {}
            if top:  # ties and groups make more rows than `top`
                limits["explain"] = top + (_SPARE_REASONS * 10 if "per" in features else _SPARE_REASONS)
            with calls.watching(registration_of(space.connection)) as made:  # outlier_profile would fit again
                result = stored(space, "outliers", source, parameters | limits)
            wanted = f"outlier_rank <= {top} AND outlier_score > 0" if top else "true"
            best = space.view(
                f"FROM {result} AS r WHERE {wanted} ORDER BY outlier_rank NULLS LAST, outlier_score DESC, r.rowid"
            )
            if output:
                write_table(space, best, output)
            if report:
                from oddduck.reporting.page import write_report
                from oddduck.reporting.subject import subject_of

                profile = stored(space, "outlier_profile", source, features)
                write_report(space, subject_of(space, file, source, parameters, None), result, profile, report)
        print_notes(space)
        roles = [ColumnRole(*row) for call in made if call.survey for row in call.survey.profile()]
        flagged = print_summary(space, source, result, top if "top" in limits else None)
        if not quiet:
            print_rows(space, best, naming_columns(roles, space.types(source)), features.get("per", ()))
        print_left_out(roles)
    for target in filter(None, (output, report)):
        click.echo(f"Wrote {printable(str(target))}", err=True)
    if flagged and fail_on_outliers:
        raise SystemExit(1)


def _given(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Take these out of `options`, and keep those that were given."""
    return {name: value for name in names if (value := options.pop(name)) not in (None, ())}
