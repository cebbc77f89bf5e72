"""Puts a statement's parameters into its tree as typed constants.

As constants they can name a function's table, and are part of a cached call's key.
"""

import decimal
import re
from collections.abc import Sequence
from typing import Any

from pg_mimic import types as pg
from pg_mimic.arrays import ARRAY_OID, ELEMENT_OID, parse_array_literal
from pg_mimic.errors import PgError
from sqlglot import exp

from oddduck.server.column_types import DUCKDB_TYPES, ColumnType
from oddduck.server.parsing import call

Value = str | list[Any] | None  # in Postgres's text form
_MOST_PARAMETERS = 32_767


def parameter_types(query: exp.Expr, declared: Sequence[int]) -> list[int]:
    """A type for each parameter: as the client declared it, else as the query casts it, else 0."""
    types = list(declared)
    for node in query.find_all(exp.Parameter):
        index = _index(node)
        types += [0] * (index + 1 - len(types))
        if not types[index] and isinstance(node.parent, exp.Cast):
            types[index] = ColumnType.of(node.parent.to.sql("duckdb")).oid
        elif not types[index] and isinstance(node.parent, exp.Limit | exp.Offset):
            types[index] = pg.INT8
    return types


def decode(data: bytes | None, oid: int, binary: bool) -> Value:
    if data is None:
        return None
    try:
        if not binary:
            return array_items(data.decode()) if oid in ELEMENT_OID else data.decode()
        with decimal.localcontext(prec=1000):  # pg-mimic would round to Python's default 28 digits
            value = pg.decode_binary_param(oid or pg.TEXT, data)
    except Exception as error:  # each decoder fails in its own way
        raise PgError("22P03", f"A parameter is not a valid value of its type: {error}") from error
    return _in_utc(value) if oid in (pg.TIMESTAMPTZ, ARRAY_OID[pg.TIMESTAMPTZ]) else value


def array_items(text: str) -> list[Any]:
    # pg-mimic trims every kind of space from an item, and Postgres only the ASCII ones.
    shielded = re.sub(r"[^\S \t-\r]+", lambda spaces: f"\0{spaces[0]}\0", text)
    try:
        return _unshielded(parse_array_literal(shielded))
    except (ValueError, IndexError):
        raise PgError("22P02", f'malformed array literal: "{text}"') from None


def _unshielded(item: Any) -> Any:
    return [_unshielded(each) for each in item] if isinstance(item, list) else item and item.replace("\0", "")


def _in_utc(value: Value) -> Value:
    """pg-mimic leaves the offset off."""
    return [_in_utc(each) for each in value] if isinstance(value, list) else value and f"{value}+00"


def bind(query: exp.Expr, types: Sequence[int], values: Sequence[Value]) -> exp.Expr:
    if len(values) != len(types):
        raise PgError("08P01", f"The statement takes {len(types)} parameters, but {len(values)} were given.")
    query = query.copy()
    for node in list(query.find_all(exp.Parameter)):
        node.replace(constant(values[_index(node)], types[_index(node)]))
    return query


def constant(value: Value, oid: int) -> exp.Expr:
    """Text and values of unknown type become plain strings, which take the type that their place needs."""
    element = ELEMENT_OID.get(oid, oid)
    if isinstance(value, str) and "\0" in value:
        raise PgError("22021", "Text cannot contain the character 0x00.")
    if isinstance(value, list) and value:
        return exp.Array(expressions=[constant(each, element) for each in value])
    if isinstance(value, str) and element == pg.NUMERIC:
        return number(value)
    if isinstance(value, str) and element == pg.BYTEA and value.startswith("\\x"):
        return call("unhex", exp.Literal.string(value[2:]))
    if isinstance(value, str) and element not in DUCKDB_TYPES:
        return exp.Literal.string(value)
    if value is None and not oid:
        return exp.null()
    plain = exp.null() if value is None else exp.Array() if value == [] else exp.Literal.string(value)
    return cast(plain, DUCKDB_TYPES.get(element, "VARCHAR") + "[]" * (oid in ELEMENT_OID))


def number(text: str) -> exp.Expr:
    """A `numeric` with all its digits, or a DOUBLE where DuckDB's decimals are too narrow."""
    try:
        _, digits, exponent = decimal.Decimal(text).as_tuple()
    except decimal.InvalidOperation:
        raise PgError("22P02", f'invalid input syntax for type numeric: "{text}"') from None
    if isinstance(exponent, int):
        scale = max(-exponent, 0)
        if (width := max(len(digits) + exponent, 1) + scale) <= 38:
            return cast(exp.Literal.string(text), f"DECIMAL({width}, {scale})")
    return cast(exp.Literal.string(text), "DOUBLE")


def cast(value: exp.Expr, duckdb_type: str) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType.build(duckdb_type, dialect="duckdb"))


def _index(node: exp.Parameter) -> int:
    if not node.name.isdecimal() or not 0 < int(node.name) <= _MOST_PARAMETERS:
        raise PgError("42P02", f"there is no parameter ${node.name}")
    return int(node.name) - 1
