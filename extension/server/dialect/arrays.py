"""Postgres's arrays, on DuckDB's lists."""

from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect import documents
from oddduck.server.dialect.casts import adopt, common_type, convert, unify, widen
from oddduck.server.dialect.nodes import Rule, call, cast, each_item, own, string, type_of, typed
from oddduck.server.dialect.output import text_of
from oddduck.server.errors import unsupported


def concatenate(left: exp.Expr, right: exp.Expr) -> exp.Expr:
    left, right = adopt(left, type_of(right)), adopt(right, type_of(left))
    joined = own("joined_lists", *(each if type_of(each).is_list else _array_of(each) for each in (left, right)))
    return typed(joined, unify(list(joined.expressions)))


def _array_of(*items: exp.Expr) -> exp.Expr:
    return _array(exp.Array(expressions=list(items)))


def _array(node: exp.Array) -> exp.Expr:
    if node.expressions and isinstance(node.expressions[0], exp.Query):
        return typed(node, type_of(node.expressions[0]).array)
    return typed(node, unify(list(node.expressions)).array)


def _subscript(node: exp.Bracket) -> exp.Expr | None:
    """Translate an index or a slice. Before the first item there is none, where DuckDB would count from the end."""
    items, kind = node.this, type_of(node.this)
    if kind.among(pg.JSONB):
        return documents.step(False, items, node.expressions[0])
    if not kind.is_list or len(node.expressions) != 1:
        return None
    [index], shift = node.expressions, int(kind.among(pg.INT2VECTOR))
    if isinstance(index, exp.Slice):
        low, high = index.this or 1 - shift, index.expression or 2**31
        return typed(own("items_between", items, low, high, shift), kind.element.array if kind.element else kind)
    item = own("item_at", items, convert(index, pg.INT4), shift)
    return typed(item, kind.element) if kind.element else item


def _flat(items: exp.Expr) -> exp.Expr:
    """Flatten a nested array, since Postgres's functions go through all dimensions."""
    is_nested = type_of(items).stored.endswith("[][]") and isinstance(items.unnest(), exp.Array)
    return typed(call("flatten", items), pg.served_as(type_of(items).stored[:-2])) if is_nested else items


def _unnest(items: exp.Expr, *duckdb_s_options: exp.Expr) -> exp.Expr | None:
    if duckdb_s_options:
        return None
    items = _flat(items)
    element = type_of(items).element
    return typed(call("unnest", items), element) if element else None


def _array_to_string(items: exp.Expr, separator: exp.Expr, null: exp.Expr | None = None) -> exp.Expr:
    texts = each_item(_flat(adopt(items, pg.TEXT.array)), text_of)
    return typed(own("joined_items", texts, separator, null or string(None)), pg.TEXT)


def _with_item(name: str, items: exp.Expr, item: exp.Expr) -> exp.Expr:
    element = type_of(items).element or pg.OPAQUE
    result = own(name, items, adopt(item, element))
    return typed(result, pg.INT4 if name == "place_of" else type_of(items))


def _containment(node: exp.Binary) -> exp.Expr:
    left, right = adopt(node.left, type_of(node.right)), adopt(node.right, type_of(node.left))
    if not type_of(left).is_list:
        raise unsupported("The operators @>, <@ and && take arrays on this server.")
    if isinstance(node, exp.ArrayContainedBy):
        left, right = right, left
    test = call("list_has_any", left, right) if isinstance(node, exp.ArrayOverlaps) else own("has_all", left, right)
    return typed(test, pg.BOOL)


def series(start: exp.Expr, stop: exp.Expr, step: exp.Expr | None = None) -> exp.Expr:
    """Translate `generate_series`. Dates give timestamps with a zone."""
    kind = common_type([type_of(start), type_of(stop)])
    if kind.is_moment or (step is not None and type_of(step).among(pg.INTERVAL)):
        kind, step_kind = (pg.TIMESTAMP if kind.among(pg.TIMESTAMP) else pg.TIMESTAMPTZ), pg.INTERVAL
    else:
        kind = common_type([kind, pg.INT4, pg.UNKNOWN if step is None else type_of(step)])
        if kind.is_float or kind.is_approximate or kind.scale:
            raise unsupported("generate_series takes whole numbers or timestamps on this server.")
        kind = step_kind = pg.INT8 if kind == pg.OPAQUE else kind
    arguments = [widen(start, kind), widen(stop, kind), *([] if step is None else [widen(step, step_kind)])]
    if kind.is_number:
        arguments = [cast(each, pg.INT8) for each in arguments]
    return cast(call("unnest", call("generate_series", *arguments)), kind)


OPERATORS: dict[type[exp.Expr], Rule] = {
    **dict.fromkeys([exp.ArrayContainsAll, exp.ArrayContainedBy, exp.ArrayOverlaps], _containment),
    exp.Array: _array,
    exp.Bracket: _subscript,
    exp.Explode: lambda node: _unnest(node.this),
}
FUNCTIONS: dict[str, Rule] = {
    "array": lambda query: typed(call("array", query), type_of(query).array),
    "array_append": lambda items, item: concatenate(items, _array_of(adopt(item, type_of(items).element or pg.OPAQUE))),
    "array_cat": concatenate,
    "array_position": partial(_with_item, "place_of"),
    "array_remove": partial(_with_item, "without_item"),
    "array_to_string": _array_to_string,
    "cardinality": lambda items: cast(call("len", _flat(items)), pg.INT4) if type_of(items).is_list else None,
    "generate_series": series,
    "unnest": _unnest,
}
