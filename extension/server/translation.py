"""Turns a Postgres query's tree into one that means the same to DuckDB."""

import re
from typing import NamedTuple

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from oddduck.server.errors import unsupported
from oddduck.server.meaning import RULES, is_bare_numeric
from oddduck.server.naming import Naming
from oddduck.server.parsing import OWN

_TYPE_NAMES = {"INT": "int4", "BIGINT": "int8", "SMALLINT": "int2", "DOUBLE": "float8", "DECIMAL": "numeric"}


def translate(query: exp.Expr, naming: Naming) -> exp.Expr:
    """Rewrites `query` in place, children first."""
    if isinstance(query, exp.Values):
        query = exp.select("*").from_(exp.alias_(query, "v", table=True))
    for node in reversed(list(query.bfs())):
        node.comments = None
        new = naming.rewrite(node) or RULES.get(type(node), lambda node: None)(node)
        if new is not None:
            node.replace(new)
    return query


def render(query: exp.Expr) -> str:
    """Uses `query` up."""
    try:
        return query.sql("duckdb", copy=False, normalize_functions=False, unsupported_level=ErrorLevel.IMMEDIATE)
    except UnsupportedError as error:
        raise unsupported(str(error)) from error


class Heading(NamedTuple):
    """What Postgres would say of an item of the select list."""

    name: str | None  # a column has none, and keeps the case that it is stored in
    is_star: bool
    is_numeric: bool
    is_sum: bool


def headings(query: exp.Expr) -> list[Heading]:
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    found = []
    for item in query.expressions if isinstance(query, exp.Select) else []:
        value = item.unalias()
        while isinstance(value, exp.Window | exp.Filter):
            value = value.this
        is_star = item.is_star or bool(item.find(exp.Columns))
        found.append(Heading(_heading(item), is_star, is_bare_numeric(value), isinstance(value, exp.Sum)))
    return found


def _heading(item: exp.Expr) -> str | None:
    if isinstance(item, exp.Alias):
        return item.alias if item.args["alias"].quoted else item.alias.lower()
    if isinstance(item, exp.Column):
        return None
    if isinstance(item, exp.Cast):
        inner = _heading(item.this) if item.this.find(exp.Column, exp.Func) else "?column?"
        if isinstance(item.this, exp.Column):
            return item.this.name
        kind = item.to.this.name if isinstance(item.to.this, exp.DType) else item.to.name
        return _TYPE_NAMES.get(kind, kind.lower()) if inner == "?column?" else inner
    if isinstance(item, exp.Window | exp.Filter | exp.WithinGroup | exp.Paren | exp.Bracket):
        return item.this.name if isinstance(item.this, exp.Column) else _heading(item.this)
    if isinstance(item, exp.Func) and not isinstance(item, exp.Binary):
        word = re.match(r"\w+", item.sql("postgres").lower().removeprefix(OWN))
        return word[0] if word else "?column?"
    return "?column?"
