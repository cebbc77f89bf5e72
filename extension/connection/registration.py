"""Makes the SQL functions available on a connection."""

import itertools
import os
import re
import threading
import weakref
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import duckdb

from oddduck import udfs
from oddduck.udfs.bridge import calls
from oddduck.udfs.bridge.entry_points import ENTRY_POINTS, EVALUATED_IN_PLANNING

SQL_FOLDER = Path(udfs.__file__).parents[1] / "sql"  # beside udfs, in a checkout and when installed
_lock = threading.Lock()
_next_registration = itertools.count(1)
_registrations: weakref.WeakKeyDictionary[duckdb.DuckDBPyConnection, int] = weakref.WeakKeyDictionary()


def connect(database: str | os.PathLike[str] = ":memory:", **options: Any) -> duckdb.DuckDBPyConnection:
    """`duckdb.connect`, followed by `register`."""
    connection = duckdb.connect(os.fspath(database), **options)
    return register_new(connection) if database == ":memory:" else register(connection)


def register(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """Add oddduck's functions to a connection or cursor, and return it.

    Nothing is written to the database, so it may be read-only. The macros are temporary: each
    cursor needs its own call. A second call does no harm.
    """
    with _lock:
        # UDFs belong to the database, so another of its connections may have made them already.
        known = connection.execute(
            "SELECT function_name FROM duckdb_functions() WHERE starts_with(function_name, '__oddduck_')"
        ).fetchall()
        _create_udfs(connection, {name for (name,) in known})
    return _create_macros(connection, _macros())


def register_once(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """Register unless a temporary sequence says that it is done. A rollback takes both the macros and that mark."""
    marks = "FROM duckdb_sequences() WHERE temporary AND sequence_name = '__oddduck_registered'"
    if not connection.execute(marks).fetchall():
        register(connection).execute("CREATE TEMP SEQUENCE __oddduck_registered")
    return connection


def register_new(connection: duckdb.DuckDBPyConnection, function: str | None = None) -> duckdb.DuckDBPyConnection:
    """Register on a new database, without asking what it has. One `function` alone takes half as long."""
    _create_udfs(connection, set())
    return _create_macros(connection, _macros(function))


def registration_of(connection: duckdb.DuckDBPyConnection) -> int:
    """The number by which a connection's calls are known."""
    with _lock:
        if connection not in _registrations:
            _registrations[connection] = next(_next_registration)
            weakref.finalize(connection, calls.drop_registration, _registrations[connection])
        return _registrations[connection]


def _create_macros(connection: duckdb.DuckDBPyConnection, script: str) -> duckdb.DuckDBPyConnection:
    connection.execute(
        f"CREATE OR REPLACE TEMP MACRO __oddduck_registration() AS {registration_of(connection)};{script}"
    )
    return connection


def _create_udfs(connection: duckdb.DuckDBPyConnection, known: set[str]) -> None:
    for short_name, (function, parameters, result) in ENTRY_POINTS.items():
        name = f"__oddduck_{short_name}"
        if name in known:
            continue
        arguments: Any = (name, function, parameters, result)
        options: Any = {
            "type": "arrow",
            "null_handling": "special",
            "side_effects": short_name not in EVALUATED_IN_PLANNING,
        }
        try:
            connection.create_function(*arguments, **options)
        except duckdb.NotImplementedException:  # the connection remembers a registration that was rolled back
            with connection.cursor() as cursor:
                cursor.create_function(*arguments, **options)


@cache
def _macros(function: str | None = None) -> str:
    """The SQL of all macros, or of those that a function needs; each after the macros that it calls."""
    texts = [path.read_text("utf-8") for path in sorted(SQL_FOLDER.rglob("*.sql"))]
    defined_in = {name: text for text in texts for name in re.findall(r"TEMP MACRO (\w+)", text)}
    needs = {
        text: [defined_in[name] for name in re.findall(r"(\w+)\(", text) if defined_in.get(name, text) != text]
        for text in texts
    }
    ordered = list(TopologicalSorter(needs).static_order())
    wanted = {defined_in[function]} if function else set(texts)
    for text in reversed(ordered):
        wanted.update(needs[text] if text in wanted else ())
    return "\n".join(text for text in ordered if text in wanted)
