"""Rewrites the expressions that DuckDB would read otherwise than Postgres does.

Each rule takes a node whose children are done, and returns its replacement or None.
"""

import re
from collections.abc import Callable
from typing import Any

from pg_mimic import types as pg
from sqlglot import exp, parse_one

from oddduck.server import formats
from oddduck.server.errors import unsupported
from oddduck.server.parameters import array_items, cast, constant, number
from oddduck.server.parsing import OWN, call

# Which of two functions is right depends on types that only DuckDB knows. The first is used where it binds.
FALLBACKS = {
    "divide": '"/"',  # an interval has no integer division
    OWN + "as_numeric": OWN + "text_as_numeric",
    OWN + "summand": OWN + "aggregate_as_summand",
}
_TEXT_TYPES = {"name", "char", "bpchar"}
_OTHER_NAMES = {
    "json_build_array": "json_array",
    "json_build_object": "json_object",
    "jsonb_build_array": "json_array",
    "jsonb_build_object": "json_object",
    "to_jsonb": "to_json",
}


def is_bare_numeric(node: exp.Expr) -> bool:
    return isinstance(node, exp.Cast) and node.to.is_type("decimal") and not node.to.expressions


def _divide(node: exp.Div) -> exp.Expr:
    return call("divide", node.this, node.expression)


def _sum(node: exp.Sum) -> None:
    """The sum of bigints is a numeric, so dividing it keeps the fraction."""
    holder = node.this if isinstance(node.this, exp.Distinct) else node
    for value in holder.expressions or [holder.this]:
        if not isinstance(value, exp.Order):
            value.replace(call(OWN + "summand", value.copy()))


def _cast(node: exp.Cast) -> exp.Expr | None:
    value, to = node.this, node.to
    if is_bare_numeric(node) and not isinstance(value, exp.Null):
        return number(value.name) if isinstance(value, exp.Literal) else call(OWN + "as_numeric", value)
    if to.is_type("array") and value.is_string and not value.name.startswith("["):
        node.set("this", constant(array_items(value.name), 0) if array_items(value.name) else exp.Array())
    elif to.is_type("varbinary") and value.is_string:
        return constant(value.name, pg.BYTEA)
    elif to.is_type("varchar") and to.expressions:
        return call("left", cast(value, "VARCHAR"), to.expressions[0].this)
    elif to.sql().strip('"').lower() in _TEXT_TYPES:
        return cast(value, "VARCHAR")
    return None


def _round(node: exp.Round) -> exp.Expr | None:
    """Postgres rounds to places on numerics alone, and returns one."""
    places = node.args.get("decimals")
    if not places or not places.is_int or not 0 <= places.to_py() <= 18:
        return None
    if not any(each.name == OWN + "as_numeric" for each in node.this.find_all(exp.Anonymous)):
        return None
    return cast(cast(node.this, "VARCHAR"), f"DECIMAL(38, {places.to_py()})")


def _extract(node: exp.Extract) -> exp.Expr:
    """Postgres gives a numeric, and seconds with their fraction."""
    unit = node.name.lower().removesuffix("s")
    if unit == "epoch":
        return cast(node.copy(), "DECIMAL(24, 6)")
    if factor := {"second": "0.000001", "millisecond": "0.001"}.get(unit):
        microseconds = call("microsecond", node.expression)
        return exp.paren(exp.Mul(this=microseconds, expression=exp.Literal.number(factor)))
    return cast(node.copy(), "DECIMAL(18, 0)")


def _like(node: exp.Like | exp.ILike) -> exp.Expr | None:
    """A backslash escapes by default."""
    pattern = node.expression
    is_plain = pattern.is_string and "\\" not in pattern.name
    if is_plain or isinstance(node.parent, exp.Escape) or isinstance(pattern, exp.Any | exp.All):
        return None
    return exp.Escape(this=node.copy(), expression=exp.Literal.string("\\"))


def _similar_to(node: exp.SimilarTo) -> exp.Expr:
    if not node.expression.is_string or isinstance(node.parent, exp.Escape):
        raise unsupported("SIMILAR TO needs a constant pattern and no ESCAPE on this server. Use ~ instead.")
    meanings = {"%": ".*", "_": ".", ".": r"\.", "^": r"\^", "$": r"\$"}
    pattern = re.sub(r"\\.|\[[^]]*]|.", lambda found: meanings.get(found[0], found[0]), node.expression.name)
    return call("regexp_full_match", node.this, exp.Literal.string(f"(?s){pattern}"))


def _substring(node: exp.Substring) -> exp.Expr | None:
    start, length = node.args.get("start"), node.args.get("length")
    if start is None or (start.is_int and start.to_py() > 0):
        return None
    if start.is_string and not length and not start.name.isdecimal():
        group = exp.Literal.number(int(bool(re.search(r"(?<!\\)\((?!\?)", start.name))))
        return call(OWN + "first_match", node.this, start, group)
    return call(OWN + "substring_from", node.this, start, *[length] if length else [])


def _quantified(node: exp.EQ | exp.NEQ) -> exp.Expr | None:
    """`= ANY('{1,2}')`: as the members of IN, the strings take the type of the other side."""
    right, is_equality = node.expression, isinstance(node, exp.EQ)
    is_all = isinstance(right, exp.Anonymous) and right.name.upper() == "ALL" and right.expressions
    if not (isinstance(right, exp.Any) if is_equality else is_all):
        return None
    items = right.this.unnest() if is_equality else right.expressions[0]
    if not items.is_string:
        return None
    members = [constant(each, 0) for each in array_items(items.name)]
    found = exp.paren(exp.In(this=node.this, expressions=members)) if members else exp.false()
    return found if is_equality else exp.paren(exp.not_(found))


def _operator(node: exp.Operator) -> exp.Expr:
    symbol = node.text("operator")
    if not re.fullmatch(r"[-+*<>=~!|]+", symbol):
        raise unsupported(f"The operator {symbol} is not supported.")
    template = parse_one(f"(a {symbol} b)", dialect="postgres")
    for column in list(template.find_all(exp.Column)):
        column.replace(node.this if column.name == "a" else node.expression)
    return template


def _collate(node: exp.Collate) -> exp.Expr | None:
    return node.this if node.expression.name.lower() in ("default", "c", "posix") else None


def _values(node: exp.Values) -> None:
    alias = node.args.get("alias")
    if alias and not alias.columns:
        width = len(node.expressions[0].expressions)
        alias.set("columns", [exp.to_identifier(f"column{index + 1}") for index in range(width)])


def _json_path(node: exp.JSONBExtract | exp.JSONBExtractScalar) -> exp.Expr | None:
    if not node.expression.is_string:
        return None
    pointer = "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in array_items(node.expression.name))
    function = "json_extract_string" if isinstance(node, exp.JSONBExtractScalar) else "json_extract"
    return call(function, node.this, exp.Literal.string(pointer or "$"))


def _set_returning(node: exp.Table | exp.Unnest) -> None:
    """In Postgres the alias of a function's rows also names their one column."""
    alias = node.args.get("alias")
    is_function = isinstance(node, exp.Unnest) or isinstance(node.this, exp.GenerateSeries)
    if is_function and alias and not alias.columns:
        alias.set("columns", [alias.this.copy()])


def _function(node: exp.Anonymous) -> exp.Expr | None:
    name, arguments = node.name.removeprefix(OWN), node.expressions
    if name.lower() in _OTHER_NAMES:
        return call(_OTHER_NAMES[name.lower()], *arguments)
    if name == "to_timestamp" and len(arguments) == 1:
        return call(name, *arguments)
    if name == "to_char" and len(arguments) == 2:
        return formats.to_char(*arguments)
    if name in ("to_date", "to_timestamp") and len(arguments) == 2:
        return cast(formats.to_timestamp(*arguments), "DATE" if name == "to_date" else "TIMESTAMPTZ")
    return None


RULES: dict[type[exp.Expr], Callable[[Any], exp.Expr | None]] = {
    exp.Anonymous: _function,
    exp.Cast: _cast,
    exp.Collate: _collate,
    exp.Div: _divide,
    exp.EQ: _quantified,
    exp.Extract: _extract,
    exp.ILike: _like,
    exp.JSONBExtract: _json_path,
    exp.JSONBExtractScalar: _json_path,
    exp.Like: _like,
    exp.NEQ: _quantified,
    exp.Operator: _operator,
    exp.Round: _round,
    exp.SimilarTo: _similar_to,
    exp.Substring: _substring,
    exp.Sum: _sum,
    exp.Table: _set_returning,
    exp.Unnest: _set_returning,
    exp.Values: _values,
}
