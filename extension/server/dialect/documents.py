"""Postgres's JSON operators and functions."""

import re
from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.casts import convert
from oddduck.server.dialect.nodes import Rule, call, cast, each_item, own, string, type_of, typed
from oddduck.server.dialect.output import text_of


def step(as_text: bool, document: exp.Expr, key: exp.Expr) -> exp.Expr:
    path = own("json_index", key) if type_of(key).is_integer else own("json_key", convert(key, pg.TEXT))
    return _json_at(as_text, document, path)


def _json_at(as_text: bool, document: exp.Expr, path: exp.Expr) -> exp.Expr:
    kind = pg.JSONB if type_of(document).among(pg.JSONB) else pg.JSON
    if not as_text:
        return typed(call("json_extract", document, path), kind)
    if kind == pg.JSONB:
        return typed(own("jsonb_text_at", document, path), pg.TEXT)
    return typed(call("json_extract_string", document, path), pg.TEXT)


def _json_arrow(node: exp.JSONExtract | exp.JSONExtractScalar) -> exp.Expr:
    key = node.expression
    if isinstance(key, exp.JSONPath):
        last = key.expressions[-1].this
        key = typed(exp.convert(last), pg.INT4) if isinstance(last, int) else string(last)
    return step(isinstance(node, exp.JSONExtractScalar), node.this, key)


def _json_path(as_text: bool, document: exp.Expr, keys: exp.Expr) -> exp.Expr:
    return _json_at(as_text, document, own("json_pointer", convert(keys, pg.TEXT.array)))


def _json_path_function(as_text: bool, document: exp.Expr, *keys: exp.Expr) -> exp.Expr:
    return _json_path(as_text, document, typed(exp.Array(expressions=list(keys)), pg.TEXT.array))


def key_and_value(function: exp.Expr) -> list[exp.Expr] | None:
    """The two columns of `json_each` and its like, each as a call of its own."""
    found = re.fullmatch(r"(jsonb?)_each(_text)?", function.name.lower())
    if not found or len(function.expressions) != 1:
        return None
    names = f"{found[1]}_object_keys", f"{found[1]}_object_values{found[2] or ''}"
    return [call(name, function.expressions[0].copy()) for name in names]


def _json_value(function: str, kind: pg.Type, *values: exp.Expr) -> exp.Expr:
    return typed(call(function, *map(member, values)), kind)


def row(source: exp.Column, types: dict[str, pg.Type]) -> exp.Expr:
    """A source's whole row. As the argument of a JSON function, each field is written as in a document."""
    function = source.find_ancestor(exp.Anonymous)
    if not function or "json" not in function.name.lower() or not types or "?column?" in types:
        return source
    fields = {name: member(typed(exp.column(name, source.name, quoted=True), kind)) for name, kind in types.items()}
    return exp.Struct(expressions=[exp.PropertyEQ(this=string(name), expression=each) for name, each in fields.items()])


def member(value: exp.Expr) -> exp.Expr:
    """A value as it stands in a document."""
    if type_of(value).element:
        return each_item(value, member)
    if type_of(value).among(pg.TIMESTAMP, pg.TIMESTAMPTZ):
        return typed(own("json_moment", text_of(value)), pg.TEXT)
    if type_of(value).among(pg.NUMERIC):
        return cast(text_of(value), pg.JSON)
    return text_of(value) if type_of(value).among(pg.INTERVAL, pg.BYTEA, pg.BPCHAR) else value


OPERATORS: dict[type[exp.Expr], Rule] = {
    **dict.fromkeys([exp.JSONExtract, exp.JSONExtractScalar], _json_arrow),
    exp.JSONBExtract: lambda node: _json_path(False, node.this, node.expression),
    exp.JSONBExtractScalar: lambda node: _json_path(True, node.this, node.expression),
}
FUNCTIONS: dict[str, Rule] = {}
for _prefix, _kind in (("json", pg.JSON), ("jsonb", pg.JSONB)):
    FUNCTIONS |= {
        f"{_prefix}_build_array": partial(_json_value, "json_array", _kind),
        f"{_prefix}_build_object": partial(_json_value, "json_object", _kind),
        f"{_prefix}_extract_path": partial(_json_path_function, False),
        f"{_prefix}_extract_path_text": partial(_json_path_function, True),
        f"to_{_prefix}": partial(_json_value, "to_json", _kind),
    }
