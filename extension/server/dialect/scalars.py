"""Postgres's functions that SQL would state too obscurely. DuckDB calls them as `postgres_NAME`."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, wraps
from typing import Any, get_type_hints

import duckdb

from oddduck.server import datatypes as pg
from oddduck.server.dialect import literals
from oddduck.server.dialect.intervals import time_unit
from oddduck.server.dialect.patterns import group_count, re2, re2_replacement, re2_similar, re2_span
from oddduck.server.dialect.quotients import quotient
from oddduck.server.dialect.zones import zone_offset
from oddduck.server.errors import PgError, unsupported

_NAME_PART = r'\s*("(?:[^"]|"")+"|[^\W\d][\w$]*)\s*'
_DUCKDB_TYPES = {str: "VARCHAR", int: "BIGINT", int | None: "BIGINT", list[str]: "VARCHAR[]"}


def define(connection: duckdb.DuckDBPyConnection, *functions: Callable[..., Any]) -> None:
    """Make a UDF of each function, with the types of its annotations."""
    for function in functions:
        *parameters, result = (_DUCKDB_TYPES[each] for each in get_type_hints(function).values())
        name = f"postgres_{function.__name__}"
        connection.create_function(name, _strict(function), parameters, result, null_handling="special")  # type: ignore[call-overload]


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, giving NULL for a NULL. DuckDB's own handling would not let it return one."""
    return wraps(function)(lambda *arguments: None if None in arguments else function(*arguments))


def define_all(connection: duckdb.DuckDBPyConnection) -> None:
    define(connection, read, array_items, jsonb_text, parse_ident, time_unit, zone_offset)
    define(connection, re2, re2_span, re2_similar, re2_replacement, group_count)
    texts = ["VARCHAR", "VARCHAR"]
    connection.create_function("postgres_quotient", quotient, texts, "VARCHAR", type="arrow", null_handling="special")  # type: ignore[call-overload]


@lru_cache(4096)
def read(text: str, oid: int) -> str:
    return literals.for_duckdb(text, pg.BY_OID[oid])


def array_items(text: str) -> list[str]:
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
