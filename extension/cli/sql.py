"""`oddduck sql`."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import duckdb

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
        quiet(duckdb.connect(database or ":memory:", only_reads and database is not None)) as connection,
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
                result = _rows_of(space, statement, files)
                if output and statement is statements[-1]:
                    if result is None:
                        raise OddduckError("The last statement gives no rows to write.")
                    check_inputs()
                    write_table(space, result, output)
                    result = None
            print_notes(space)
            if result:
                click.echo(gap, nl=False)
                _print(space, result)
                gap = "\n"


def _offer(space: Workspace, file: File, name: str) -> None:
    space.rows(f"CREATE TEMP VIEW {quoted(name)} AS FROM {read_file(space, file)}")


def _relation(space: Workspace, statement: duckdb.Statement, files: list[File]) -> duckdb.DuckDBPyRelation | None:
    """Bind a statement, reading any table that it lacks from the databases and workbooks given as files."""
    while True:
        try:
            return space.connection.sql(statement)
        except duckdb.CatalogException as error:
            missing = _MISSING_TABLE.search(str(error))
            name = missing[1].strip('"') if missing else None
            holders = (
                file for file in files if file.table and (store := store_of(space, file)) and name in store.tables
            )
            if not name or (holder := next(holders, None)) is None:
                raise
            _offer(space, replace(holder, table=name), name)


def _rows_of(space: Workspace, statement: duckdb.Statement, files: list[File]) -> str | None:
    relation = _relation(space, statement, files)
    if relation is None or (statement.type not in _READS and relation.columns in (["Count"], ["Success"])):
        return None
    return space.table(f"FROM {space.attach(relation)}")


def _print(space: Workspace, table: str) -> None:
    types = space.types(table)
    texts = space.connection.sql(f"SELECT coalesce(COLUMNS(*)::VARCHAR, 'NULL') FROM {table}").to_arrow_table()
    if list(types) == ["explain_key", "explain_value"]:
        click.echo("\n".join(printable(line) for plan in texts[1].to_pylist() for line in plan.split("\n")))
        return
    printed = Table(texts, [kind_of(sql_type) in (Kind.INTEGER, Kind.NUMBER) for sql_type in types.values()])
    printed.print_header()
    for lines in printed.batches():
        print("\n".join(lines), flush=True)  # click would search it all for colours
