"""Postgres's aggregates and window functions."""

from collections.abc import Callable
from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect import arithmetic, documents, overloads
from oddduck.server.dialect.casts import adopt, convert, settled, unify
from oddduck.server.dialect.nodes import call, cast, each_item, own, rewrite, string, type_of, typed
from oddduck.server.errors import unsupported

WRAPPERS = exp.Window, exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls


class Aggregate:
    """A call together with its DISTINCT, ORDER BY, FILTER and OVER."""

    def __init__(self, whole: exp.Expr) -> None:
        self.whole = self.function = whole
        while isinstance(self.function, WRAPPERS):
            self.function = self.function.this

    @property
    def arguments(self) -> list[exp.Expr]:
        found = []
        for each in self.function.expressions:
            each = each.this if isinstance(each, exp.Order) else each
            found += each.expressions if isinstance(each, exp.Distinct) else [each]
        return found

    @property
    def type(self) -> pg.Type:
        return type_of(self.arguments[0]) if self.arguments else pg.OPAQUE

    def of(self, name: str, change: Callable[[exp.Expr], exp.Expr] | None = None) -> exp.Expr:
        """Another function over the same rows, perhaps of a changed first argument."""
        other = Aggregate(self.whole.copy())
        other.function.set("this", name)
        if change is not None:
            rewrite(other.arguments[0], change)
        return other.whole


def _sum(aggregate: Aggregate) -> exp.Expr | None:
    kind = aggregate.type
    if kind.among(pg.INTERVAL):
        if aggregate.function.find(exp.Distinct):
            raise unsupported("Distinct intervals cannot be summed on this server.")
        parts = partial(own, "months_of"), partial(call, "day"), partial(own, "microseconds_of")
        return typed(own("interval_of", *(aggregate.of("sum", part) for part in parts)), pg.INTERVAL)
    if kind.is_approximate:  # so that the errors of many rows do not add up
        return typed(aggregate.of("fsum"), kind)
    if kind.among(pg.INT2, pg.INT4, pg.FLOAT4):
        return cast(aggregate.whole, pg.INT8 if kind.is_integer else pg.FLOAT4)
    if kind.is_exact:
        return cast(aggregate.whole, pg.decimal(pg.MOST_DIGITS, kind.scale))
    return None


def _average(aggregate: Aggregate) -> exp.Expr | None:
    kind = aggregate.type
    if not kind.among(pg.NUMERIC, pg.INTERVAL) and not kind.is_integer:
        return None
    count = typed(aggregate.of("count"), pg.INT8)
    total = _sum(Aggregate(aggregate.of("sum")))
    assert total is not None
    if kind.among(pg.INTERVAL):
        return overloads.function("/", total, count)
    if kind.is_exact:  # a count of zero comes only with a sum of NULL
        return arithmetic.quotient(total, count)
    return arithmetic.combine(exp.Div, total, count)


def _spread(aggregate: Aggregate) -> exp.Expr:
    is_numeric = aggregate.type.is_integer or aggregate.type.among(pg.NUMERIC)
    return typed(aggregate.whole, pg.NUMERIC if is_numeric else pg.FLOAT8)


def _undefined_as_null(aggregate: Aggregate) -> exp.Expr:
    return typed(own("unless_nan", aggregate.whole), pg.FLOAT8)


def _same_type(aggregate: Aggregate) -> exp.Expr | None:
    kind = aggregate.type
    takes_count = aggregate.function.name.lower() in ("min", "max") and len(aggregate.arguments) > 1
    return None if takes_count or kind == pg.UNKNOWN else typed(aggregate.whole, kind)


def _neighbour(aggregate: Aggregate) -> exp.Expr:
    """Translate `lag` and `lead`, whose default may need more places than the value has."""
    value, *others = aggregate.arguments
    for offset in others[:1]:
        rewrite(offset, lambda each: adopt(each, pg.INT4))
    return typed(aggregate.whole, unify([value, *others[1:]]))


def _ordered_set(aggregate: Aggregate) -> exp.Expr | None:
    """Translate `mode`, `percentile_cont` and `percentile_disc`, with WITHIN GROUP."""
    within = aggregate.function.parent
    if not isinstance(within, exp.WithinGroup):
        return None
    name, [ordered, *_] = aggregate.function.name.lower(), within.expression.expressions
    key, is_descending = ordered.this, bool(ordered.args.get("desc"))
    shares = [convert(each, pg.FLOAT8.array if type_of(each).is_list else pg.FLOAT8) for each in aggregate.arguments]

    def over_rows(function: exp.Expr) -> exp.Expr:
        is_filtered = within is not aggregate.whole
        return exp.Filter(this=function, expression=aggregate.whole.expression) if is_filtered else function

    if name == "mode":  # of values that tie, the first in order
        in_order = exp.Order(this=key.copy(), expressions=[ordered])
        return typed(call("list_mode", over_rows(call("list", in_order))), type_of(key))
    if len(shares) != 1:
        return None
    [share] = shares
    if name == "percentile_cont":
        key = convert(key, pg.FLOAT8) if type_of(key).is_number else key
        if is_descending:
            share = each_item(share, partial(call, '"-"', 1)) if type_of(share).is_list else call('"-"', 1, share)
        return over_rows(call("quantile_cont", key, share))
    # DuckDB's quantile_disc would take only a constant share.
    values = own("in_order", over_rows(call("list", key)), "DESC" if is_descending else "ASC")
    if type_of(share).is_list:
        return typed(own("items_at_shares", values, share), type_of(key).array)
    return typed(own("item_at_share", values, share), type_of(key))


def _string_agg(aggregate: Aggregate) -> None:
    for separator in aggregate.arguments[1:]:
        if isinstance(separator, exp.Null):
            separator.replace(string(""))


def _json_agg(kind: pg.Type, aggregate: Aggregate) -> exp.Expr:
    return typed(call("to_json", aggregate.of("list", documents.member)), kind)


def _count(aggregate: Aggregate) -> exp.Expr:
    if aggregate.type.is_approximate and aggregate.function.find(exp.Distinct):
        rewrite(aggregate.arguments[0], settled)
    return typed(aggregate.whole, pg.INT8)


AGGREGATES: dict[str, Callable[[Aggregate], exp.Expr | None]] = {
    **dict.fromkeys(["stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp"], _spread),
    **dict.fromkeys(["corr", "regr_slope", "regr_intercept", "regr_r2"], _undefined_as_null),
    **dict.fromkeys(["min", "max", "first_value", "last_value", "nth_value", "any_value"], _same_type),
    **dict.fromkeys(["mode", "percentile_cont", "percentile_disc"], _ordered_set),
    **dict.fromkeys(["lag", "lead"], _neighbour),
    "array_agg": lambda aggregate: typed(aggregate.whole, aggregate.type.array),
    "avg": _average,
    "count": _count,
    "every": lambda aggregate: typed(aggregate.of("bool_and"), pg.BOOL),
    "grouping": lambda aggregate: cast(aggregate.whole, pg.INT4),
    "json_agg": partial(_json_agg, pg.JSON),
    "jsonb_agg": partial(_json_agg, pg.JSONB),
    "ntile": lambda aggregate: cast(aggregate.whole, pg.INT4),
    "regr_count": lambda aggregate: cast(aggregate.whole, pg.INT8),
    "string_agg": _string_agg,
    "sum": _sum,
}
