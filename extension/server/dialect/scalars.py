"""Postgres's functions that SQL would state too obscurely. DuckDB calls them as `postgres_NAME`."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, wraps
from typing import Any

import duckdb

from oddduck.server import datatypes as pg
from oddduck.server.dialect import literals
from oddduck.server.dialect.quotients import quotient
from oddduck.server.errors import PgError, unsupported

_NAME_PART = r'\s*("(?:[^"]|"")+"|[^\W\d][\w$]*)\s*'


def define(
    connection: duckdb.DuckDBPyConnection, function: Callable[..., Any], parameters: list[str], result: str
) -> None:
    """Make a strict UDF of a function that takes a row at a time: it is not called on a NULL, but may return one."""

    @wraps(function)
    def strict(*arguments: Any) -> Any:
        return None if None in arguments else function(*arguments)

    _create(connection, strict, parameters, result, "native")


def _create(
    connection: duckdb.DuckDBPyConnection, function: Callable[..., Any], parameters: list[str], result: str, kind: str
) -> None:
    types = [duckdb.sqltype(each) for each in parameters]
    name = f"postgres_{function.__name__}"
    connection.create_function(name, function, types, duckdb.sqltype(result), type=kind, null_handling="special")  # type: ignore[call-overload]


def define_all(connection: duckdb.DuckDBPyConnection) -> None:
    define(connection, read, ["VARCHAR", "INTEGER"], "VARCHAR")
    define(connection, array_items, ["VARCHAR"], "VARCHAR[]")
    define(connection, jsonb_text, ["VARCHAR"], "VARCHAR")
    define(connection, parse_ident, ["VARCHAR"], "VARCHAR[]")
    _create(connection, quotient, ["VARCHAR", "VARCHAR"], "VARCHAR", "arrow")


@lru_cache(4096)
def read(text: str, oid: int) -> str:
    return literals.for_duckdb(text, pg.BY_OID[oid])


def array_items(text: str) -> list[Any]:
    items = literals.array_items(text)
    if any(isinstance(item, list) for item in items):
        raise unsupported("An array of several dimensions must be a constant on this server.")
    return items


def jsonb_text(document: str) -> str:
    return _as_jsonb(json.loads(document, parse_float=Decimal))


def parse_ident(name: str) -> list[str]:
    if not re.fullmatch(rf"{_NAME_PART}(\.{_NAME_PART})*", name):
        raise PgError("22023", f'string is not a valid identifier: "{name}"')
    return [unquoted(part) for part in re.findall(_NAME_PART, name)]


def unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name.lower()


def _as_jsonb(value: Any) -> str:
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: (len(key.encode()), key))
        return "{" + ", ".join(f"{_as_jsonb(key)}: {_as_jsonb(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_jsonb, value)) + "]"
    return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)
