"""Postgres's operators and functions for text."""

import re
from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect import arrays, overloads, patterns
from oddduck.server.dialect.casts import convert
from oddduck.server.dialect.constants import constant_text, required_text
from oddduck.server.dialect.nodes import Rule, call, cast, own, string, type_of, typed
from oddduck.server.dialect.output import text_of
from oddduck.server.errors import PgError, unsupported


def _concatenate(node: exp.DPipe) -> exp.Expr | None:
    left, right = type_of(node.left), type_of(node.right)
    if left.is_list or right.is_list:
        return arrays.concatenate(node.left, node.right)
    if pg.OPAQUE in (left, right):
        return None
    if all(each.among(pg.JSONB, pg.UNKNOWN) for each in (left, right)) and pg.JSONB in (left, right):
        raise unsupported("jsonb values cannot be joined with || on this server.")
    is_bytes = pg.BYTEA in (left, right) and not left.is_text and not right.is_text
    kind = pg.BYTEA if is_bytes else pg.TEXT
    return typed(call('"||"', convert(node.left, kind), convert(node.right, kind)), kind)


def _concat(name: str, *values: exp.Expr) -> exp.Expr:
    return typed(call(name, *map(text_of, values)), pg.TEXT)


def _format(template: exp.Expr, *values: exp.Expr) -> exp.Expr | None:
    text = required_text(template, "The first argument of format")
    if values and "%" not in text and "{" in text:  # it can only be DuckDB's
        return None
    pieces, place = [string("")], 0
    for plain, position, letter in re.findall(r"([^%]+)|%(?:(\d+)\$)?(.?)", text, re.DOTALL):
        if plain or letter == "%":
            pieces.append(string(plain or "%"))
            continue
        if letter not in ("s", "I", "L"):
            raise unsupported("format takes %s, %I and %L, with no width, on this server.")
        place = int(position) if position else place + 1
        if not 0 < place <= len(values):
            raise PgError("22023", "too few arguments for format()")
        value = text_of(values[place - 1].copy())
        pieces.append(value if letter == "s" else own("required_ident" if letter == "I" else "quote_nullable", value))
    return typed(call("concat", *pieces), pg.TEXT)


def _substring(value: exp.Expr, start: exp.Expr, *width: exp.Expr) -> exp.Expr:
    if not width and (constant_text(start) is not None or type_of(start).is_text):
        return patterns.first_match(value, start)
    return overloads.function("substr", value, start, *width)


def _octet_length(value: exp.Expr) -> exp.Expr:
    is_bytes = type_of(value).among(pg.BYTEA)
    return cast(call("octet_length", value) if is_bytes else call("strlen", text_of(value)), pg.INT4)


def _collate(node: exp.Collate) -> exp.Expr:
    if node.expression.name.lower() in ("nocase", "noaccent"):  # DuckDB's own
        return typed(node, type_of(node.this))
    if node.expression.name.lower() not in ("default", "c", "posix", "ucs_basic", "c.utf8"):
        raise unsupported(f'The collation "{node.expression.name}" is not supported: text sorts as in "C".')
    return node.this


OPERATORS: dict[type[exp.Expr], Rule] = {
    **dict.fromkeys([exp.ByteString, exp.RawString, exp.National], lambda node: string(node.name)),
    exp.Collate: _collate,
    exp.DPipe: _concatenate,
}
FUNCTIONS: dict[str, Rule] = {
    "concat": partial(_concat, "concat"),
    "concat_ws": partial(_concat, "concat_ws"),
    "format": _format,
    "octet_length": _octet_length,
    "quote_literal": lambda value: typed(own("quote_literal", convert(value, pg.TEXT)), pg.TEXT),
    "quote_nullable": lambda value: typed(own("quote_nullable", convert(value, pg.TEXT)), pg.TEXT),
    "substring": _substring,
}
