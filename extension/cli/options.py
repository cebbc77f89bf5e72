"""What `scan` and `sql` share: how a file is read, and where rows are written."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from oddduck.cli.table import wrapped
from oddduck.connection.workspace import Workspace
from oddduck.files.writing import TABLE_SUFFIXES

Command = TypeVar("Command", bound=Callable[..., Any])


def _delimiter(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    return "\t" if value in ("tab", r"\t") else value


def _table_file(context: click.Context, parameter: click.Parameter, value: Path | None) -> Path | None:
    if value and value.suffix.lower() not in TABLE_SUFFIXES:
        raise click.BadParameter(f"its name must end in {' or '.join(TABLE_SUFFIXES)}.")
    return value


output_option = click.option(
    "--output",
    type=click.Path(path_type=Path),
    callback=_table_file,
    metavar="F",
    help="Write the rows, with all columns, to F.parquet or F.csv.",
)

# Each is named as the field of File that it sets.
_READING = (
    click.option("--table", metavar="T", help="The table, view or sheet to read from a database or workbook."),
    click.option("--encoding", default="utf-8", metavar="NAME", help="Such as cp1252 or utf-16, if not UTF-8."),
    click.option("--delimiter", callback=_delimiter, metavar="X", help="The character between fields, or 'tab'."),
    click.option("--skip", type=click.IntRange(0), metavar="N", help="The number of lines above the header."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds column names."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--dates", type=click.Choice(["day-first", "month-first"]), help="How to read 01/02/2024."),
    click.option("--null", metavar="TEXT", help="The text that stands for a missing value."),
)


def reading_options(command: Command) -> Command:
    for option in reversed(_READING):
        command = option(command)
    return command


def print_notes(space: Workspace) -> None:
    """Print the notes that have gathered since the last time."""
    for note in space.notes:
        click.secho(wrapped(f"Note: {note}"), fg="yellow", err=True)
    space.notes.clear()
