"""Postgres's operators and functions for text."""

import re
from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect import arrays, overloads
from oddduck.server.dialect.casts import convert
from oddduck.server.dialect.constants import constant_text, required_text
from oddduck.server.dialect.nodes import Rule, call, own, string, type_of, typed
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
        pieces.append(value if letter == "s" else own("required_ident" if letter == "I" else "nullable_literal", value))
    return typed(call("concat", *pieces), pg.TEXT)


def _like(node: exp.Like | exp.ILike) -> exp.Expr | None:
    """Translate LIKE, in which a backslash escapes by default."""
    node.set("this", text_of(node.this))
    if isinstance(node.expression, exp.Any | exp.All):
        return _like_each(node)
    text = constant_text(node.expression)
    if (text is not None and "\\" not in text) or isinstance(node.parent, exp.Escape):
        return None
    return typed(exp.Escape(this=node, expression=string("\\")), pg.BOOL)


def _like_each(node: exp.Like | exp.ILike) -> exp.Expr:
    patterns = convert(node.expression.this.unnest(), pg.TEXT.array)
    if not isinstance(patterns, exp.Array) or not patterns.expressions:
        raise unsupported("LIKE ANY and LIKE ALL need an array that is written out on this server.")
    tests = [
        type(node)(this=node.this.copy(), expression=each, negate=node.args.get("negate"))
        for each in patterns.expressions
    ]
    join = exp.or_ if isinstance(node.expression, exp.Any) else exp.and_
    return typed(exp.paren(join(*[_like(each) or each for each in tests])), pg.BOOL)


def _similar_to(node: exp.SimilarTo) -> exp.Expr:
    if isinstance(node.parent, exp.Escape):
        raise unsupported("SIMILAR TO takes no ESCAPE on this server. Use ~ instead.")
    return overloads.function("similar_to", node.this, node.expression)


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
    exp.ILike: _like,
    exp.Like: _like,
    exp.RegexpILike: lambda node: overloads.function("regexp_like", node.this, node.expression, string("i")),
    exp.RegexpLike: lambda node: overloads.function("regexp_like", node.this, node.expression),
    exp.SimilarTo: _similar_to,
}
FUNCTIONS: dict[str, Rule] = {
    "concat": partial(_concat, "concat"),
    "concat_ws": partial(_concat, "concat_ws"),
    "format": _format,
    "quote_literal": lambda value: typed(own("literal", convert(value, pg.TEXT)), pg.TEXT),
    "quote_nullable": lambda value: typed(own("nullable_literal", convert(value, pg.TEXT)), pg.TEXT),
}
