"""A connection, with scratch tables that are gone when the work is done."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from oddduck.connection.passwords import redacted
from oddduck.connection.registration import register_new, register_once
from oddduck.udfs.columns.selection import RESERVED_PREFIX
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import string

_numbers = itertools.count(1)


def cause(error: Exception) -> str:
    """An error as one line, without DuckDB's class of error, its excerpt of the query, or any password."""
    message = re.split(r"\n\s*\n|\nLINE \d", str(error))[0]
    return redacted(" ".join(re.sub(r"^[A-Za-z /]+ Error: ", "", message).splitlines()))


class Workspace:
    def __init__(self, connection: duckdb.DuckDBPyConnection, cleanups: ExitStack) -> None:
        self.connection = connection
        self.cleanups = cleanups
        self.notes: list[str] = []  # what was done to a file that its reader should know

    @contextmanager
    def nested(self) -> Iterator["Workspace"]:
        """A workspace on the same connection, with notes and scratch tables of its own."""
        with ExitStack() as cleanups:
            try:
                yield Workspace(self.connection, cleanups)
            except (KeyboardInterrupt, RuntimeError):
                self.connection.interrupt()  # after Ctrl-C DuckDB's threads go on, and tidying would wait for them
                raise

    def rows(self, query: str, parameters: Sequence[Any] | None = None) -> list[tuple[Any, ...]]:
        return self.connection.execute(query, parameters).fetchall()

    def value(self, query: str) -> Any:
        """The first value of a query's result, or None if it has no rows."""
        rows = self.rows(query)
        return rows[0][0] if rows else None

    def types(self, table: str) -> dict[str, str]:
        return {name: sql_type for name, sql_type, *_ in self.rows(f"DESCRIBE FROM {table}")}

    def named(self, name: str) -> str:
        """A FROM item for a name as the SQL functions take it."""
        return f"query_table({string(name)})"

    def database_files(self) -> dict[Path, str]:
        """The name under which each file is attached."""
        attached = self.rows("SELECT path, database_name FROM duckdb_databases() WHERE path IS NOT NULL")
        return {Path(path): name for path, name in attached if Path(path).exists()}

    def reserve(self, cleanup: str = "DROP TABLE IF EXISTS {}") -> str:
        """A name of our own, and the statement that removes what will bear it."""
        return self._scratch_name(lambda name: self.rows(cleanup.format(name)))

    def table(self, query: str, parameters: Sequence[Any] | None = None) -> str:
        name = self.reserve()
        self.rows(f"CREATE TEMP TABLE {name} AS {query}", parameters)
        return name

    def view(self, query: str) -> str:
        name = self.reserve("DROP VIEW IF EXISTS {}")
        self.rows(f"CREATE TEMP VIEW {name} AS {query}")
        return name

    def attach(self, data: object) -> str:
        """A name for a Python object that DuckDB can scan."""
        name = self._scratch_name(self.connection.unregister)
        self.connection.register(name, data)
        return name

    def _scratch_name(self, remove: Callable[[str], object]) -> str:
        name = f"{RESERVED_PREFIX}scratch_{next(_numbers)}"

        @self.cleanups.callback
        def tidy() -> None:
            with suppress(duckdb.Error):  # it fails only in a caller's aborted transaction, whose rollback tidies too
                remove(name)

        return name


def quiet(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """Turn off the progress bar of a connection of our own. It cannot see our work, and writes to stdout."""
    connection.execute("SET enable_progress_bar = false")
    return connection


@contextmanager
def workspace(connection: duckdb.DuckDBPyConnection | None = None, function: str | None = None) -> Iterator[Workspace]:
    """Work on the caller's connection or a new one, which need know only `function`, if that is given.

    Any error of DuckDB's becomes an OddduckError.
    """
    if isinstance(connection, str | os.PathLike):
        raise OddduckError("connection must be an open DuckDB connection, as from oddduck.connect(path).")
    try:
        if connection is None:
            connection = quiet(register_new(duckdb.connect(":memory:"), function))
        else:
            register_once(connection)
        with Workspace(connection, ExitStack()).nested() as space:
            yield space
    except (OddduckError, duckdb.InterruptException):
        raise
    except duckdb.Error as error:
        raise OddduckError(cause(error)) from None
