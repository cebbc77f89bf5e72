"""`oddduck sql`."""

import re
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import duckdb
import pyarrow as pa

from oddduck.cli.interrupts import attended, ending_on_signals
from oddduck.cli.options import output_option, print_notes, reading_options
from oddduck.cli.table import Table, printable
from oddduck.connection.workspace import Workspace, quiet, workspace
from oddduck.files.file import File
from oddduck.files.reading import matching, read_file, store_of, view_name
from oddduck.files.writing import check_target, watch_inputs, write_table
from oddduck.udfs.columns.column import Kind, kind_of
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted

_READS = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)
_MISSING_TABLE = re.compile(r"Table with name (.+) does not exist")


@click.command()
@click.argument("query")
@click.option("--database", type=click.Path(exists=True, dir_okay=False), metavar="F", help="The DuckDB file to open.")
@click.option(
    "--file",
    "paths",
    multiple=True,
    metavar="F",
    help="Read a file as scan does, and offer it under its name: orders.csv becomes orders.",
)
@output_option
@reading_options
@ending_on_signals()
def sql(query: str, database: str | None, paths: tuple[str, ...], output: Path | None, **reading: Any) -> None:
    """Run QUERY with the functions loaded, and print each statement's rows.

    Give - to read it from standard input. --output takes the last statement's rows.
    """
    query = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query == "-" else query
    with duckdb.connect() as parser:
        statements = parser.extract_statements(query)
        if not statements:
            raise OddduckError("The query is empty.")
        # Reading needs no write lock, so others may have the file open too.
        only_reads = all(statement.type in _READS for statement in statements)
    with (
        quiet(duckdb.connect(database, only_reads)) if database else nullcontext() as connection,
        workspace(connection) as space,
    ):
        if output:
            check_target(output, [*space.database_files(), *(each for path in paths for each in matching(path))])
        check_inputs = watch_inputs(space, output)
        with attended(space):
            files = [File(path, **reading) for path in paths]
            for file in files:
                _offer(space, file, view_name(file))
        print_notes(space)
        gap = ""
        for statement in statements:
            with attended(space):
                relation, texts = _relation(space, statement, files), None
                if output and statement is statements[-1]:
                    if relation is None:
                        raise OddduckError("The last statement gives no rows to write.")
                    rows = space.table(f"FROM {space.attach(relation)}")
                    check_inputs()
                    write_table(space, rows, output)
                elif relation is not None:
                    texts = relation.project(r"coalesce(COLUMNS(*)::VARCHAR, 'NULL') AS '\0'").to_arrow_table()
            print_notes(space)
            if relation is not None and texts is not None:
                click.echo(gap, nl=False)
                _print(texts, [kind_of(str(each)) for each in relation.types])
                gap = "\n"


def _offer(space: Workspace, file: File, name: str) -> None:
    space.rows(f"CREATE TEMP VIEW {quoted(name)} AS FROM {read_file(space, file)}")


def _relation(space: Workspace, statement: duckdb.Statement, files: list[File]) -> duckdb.DuckDBPyRelation | None:
    """A statement's rows, if it has any. A table that it lacks is read from a database or workbook among the files."""
    while True:
        try:
            relation = space.connection.sql(statement)
            is_a_receipt = relation is not None and relation.columns in (["Count"], ["Success"])
            return None if is_a_receipt and statement.type not in _READS else relation
        except duckdb.CatalogException as error:
            missing = _MISSING_TABLE.search(str(error))
            name = missing[1].strip('"') if missing else None
            holders = (
                file for file in files if file.table and (store := store_of(space, file)) and name in store.tables
            )
            if not name or (holder := next(holders, None)) is None:
                raise
            _offer(space, replace(holder, table=name), name)


def _print(texts: pa.Table, kinds: list[Kind]) -> None:
    if texts.column_names == ["explain_key", "explain_value"]:
        click.echo("\n".join(printable(line) for plan in texts[1].to_pylist() for line in plan.split("\n")))
        return
    printed = Table(texts, [kind in (Kind.INTEGER, Kind.NUMBER) for kind in kinds])
    printed.print_header()
    for lines in printed.batches():
        print("\n".join(lines), flush=True)  # click would search it all for colours
