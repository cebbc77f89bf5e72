"""Comparisons and choices, whose operands are first brought to one type."""

import re
from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.arithmetic import operand_type
from oddduck.server.dialect.casts import adopt, common_type, convert, settled, unify
from oddduck.server.dialect.nodes import Rule, call, own, rewrite, type_of, typed
from oddduck.server.dialect.output import text_of
from oddduck.server.errors import PgError

_OPPOSITES = {exp.EQ: exp.NEQ, exp.NEQ: exp.EQ, exp.LT: exp.GTE, exp.GTE: exp.LT, exp.GT: exp.LTE, exp.LTE: exp.GT}


def _comparable(value: exp.Expr, other: pg.Type) -> exp.Expr:
    """The value, ready to be compared with one of the other type. A column stays bare where it can, for its index."""
    if other.is_integer and value.is_string and re.fullmatch(r"[0-9]{1,9}", value.name):
        return typed(exp.Literal.number(value.name), pg.INT4)  # a long list of casts is slow
    value = settled(adopt(value, other))
    kind = type_of(value)
    if kind.among(pg.JSONB):  # equal whatever the order of its keys
        return typed(text_of(value), pg.JSONB)
    if kind.among(pg.TIMESTAMP) and other.among(pg.TIMESTAMPTZ):  # DuckDB compares only microseconds with an instant
        return convert(value, pg.TIMESTAMP)
    if kind.among(pg.FLOAT4) and other.is_number:
        return convert(value, operand_type(kind, other))
    if kind.is_exact and other.among(pg.FLOAT4):
        return convert(value, pg.FLOAT8)
    return value


def _align(subject: exp.Expr, others: list[exp.Expr]) -> None:
    kind = common_type([type_of(each) for each in others])
    subject = rewrite(subject, lambda value: _comparable(value, kind))
    for each in others:
        rewrite(each, lambda value: _comparable(value, type_of(subject)))


def _compare(node: exp.Binary) -> exp.Expr:
    if isinstance(node.right, exp.Any | exp.All):
        return _quantified(node)
    if (left := row_fields(node.left)) and (right := row_fields(node.right)):
        return typed(exp.paren(_compare_rows(type(node), left, right)), pg.BOOL)
    _align(node.left, [node.right])
    if type_of(node.left) == type_of(node.right) == pg.INTERVAL:  # DuckDB 1.5 errs where their parts differ in sign
        for side in (node.left, node.right):
            rewrite(side, partial(call, "epoch_us"))
    return typed(node, pg.BOOL)


def row_fields(row: exp.Expr) -> list[exp.Expr]:
    is_row = isinstance(row, exp.Tuple) or (isinstance(row, exp.Anonymous) and row.name.lower() == "row")
    return list(row.expressions) if is_row else []


def _compare_rows(operator: type[exp.Binary], left: list[exp.Expr], right: list[exp.Expr]) -> exp.Expr:
    """Compare rows field by field. DuckDB would take a NULL in a row for its largest value."""
    if len(left) != len(right):
        raise PgError("42601", "unequal number of entries in row expressions")

    def first_pair(comparison: type[exp.Binary]) -> exp.Expr:
        return _compare(comparison(this=left[0].copy(), expression=right[0].copy()))

    if len(left) == 1:
        return first_pair(operator)
    rest = _compare_rows(operator, left[1:], right[1:])
    if operator in (exp.EQ, exp.NullSafeEQ):
        return exp.and_(first_pair(operator), rest, copy=False)
    if operator in (exp.NEQ, exp.NullSafeNEQ):
        return exp.or_(first_pair(operator), rest, copy=False)
    decided = first_pair(exp.LT if operator in (exp.LT, exp.LTE) else exp.GT)
    return exp.case().when(first_pair(exp.EQ), rest, copy=False).else_(decided, copy=False)


def _is(node: exp.Is) -> exp.Expr | None:
    """Translate IS NULL of a row: it is NULL if all its fields are, and not NULL if none is."""
    fields = row_fields(node.this)
    if not fields or not isinstance(node.expression, exp.Null):
        return None
    tests = [exp.Is(this=each, expression=exp.null(), negate=node.args.get("negate")) for each in fields]
    return typed(exp.paren(exp.and_(*tests)), pg.BOOL)


def _quantified(node: exp.Binary) -> exp.Expr:
    quantifier = node.right
    items = quantifier.this
    if isinstance(items, exp.Query):
        rewrite(node.left, lambda value: _comparable(value, type_of(items)))
        return typed(node, pg.BOOL)
    items = adopt(items.unnest(), type_of(node.left).array)
    subject = _comparable(node.left, type_of(items).element or pg.OPAQUE)
    is_all = isinstance(quantifier, exp.All)
    operator = _OPPOSITES[type(node)] if is_all else type(node)
    found: exp.Expr
    if operator is exp.EQ and isinstance(items, exp.Array) and items.expressions:
        found = exp.In(this=subject, expressions=items.expressions)
    elif operator is exp.EQ:
        found = own("has_item", items, subject)
    else:
        rows = exp.select(call("unnest", items.copy())).subquery()
        found = exp.case().when(items.is_(exp.null()).not_(), operator(this=subject, expression=exp.Any(this=rows)))
    return typed(exp.paren(exp.not_(exp.paren(found)) if is_all else found), pg.BOOL)


def _in(node: exp.In) -> exp.Expr:
    if query := node.args.get("query"):
        rewrite(node.this, lambda value: _comparable(value, type_of(query)))
    elif row_fields(node.this):
        tests = [_compare(exp.EQ(this=node.this.copy(), expression=row)) for row in list(node.expressions)]
        return typed(exp.paren(exp.or_(*tests, copy=False, wrap=False), copy=False), pg.BOOL)
    elif type_of(node.this).among(pg.FLOAT4) and len(node.expressions) > 1:
        unify([node.this, *node.expressions])
    else:
        _align(node.this, list(node.expressions))
    return typed(node, pg.BOOL)


def _between(node: exp.Between) -> exp.Expr:
    _align(node.this, [node.args["low"], node.args["high"]])
    return typed(node, pg.BOOL)


def _logic(node: exp.Expr) -> exp.Expr:
    for each in list(node.iter_expressions()):
        rewrite(each, lambda value: adopt(value, pg.BOOL))
    # sqlglot writes `a NOT IN b` as `NOT a IN b`, which binds more loosely.
    return typed(exp.Paren(this=node) if isinstance(node, exp.Not) else node, pg.BOOL)


def _case(node: exp.Case) -> exp.Expr:
    branches = node.args["ifs"]
    if node.this:
        _align(node.this, [branch.this for branch in branches])
    else:
        for branch in branches:
            rewrite(branch.this, lambda value: adopt(value, pg.BOOL))
    results = [branch.args["true"] for branch in branches] + [each for each in [node.args.get("default")] if each]
    return typed(node, unify(results))


def _choose(name: str, *values: exp.Expr) -> exp.Expr:
    choice = call(name, *values)
    return typed(choice, unify(values))


def _nullif(value: exp.Expr, other: exp.Expr) -> exp.Expr:
    choice = call("nullif", value, other)
    _align(value, [other])
    first, second = map(type_of, choice.expressions)
    # The result has the type of the comparison's left side, and integers of any two sizes can be compared as they are.
    if first.is_number and second.is_number and not second.is_integer and not first.is_float:
        return typed(choice, unify(list(choice.expressions)))
    return typed(choice, pg.TEXT if first == pg.UNKNOWN else first)


OPERATORS: dict[type[exp.Expr], Rule] = {
    **dict.fromkeys([*_OPPOSITES, exp.NullSafeEQ, exp.NullSafeNEQ], _compare),
    **dict.fromkeys([exp.And, exp.Or, exp.Not], _logic),
    exp.Between: _between,
    exp.Case: _case,
    exp.In: _in,
    exp.Is: _is,
}
FUNCTIONS: dict[str, Rule] = {
    **{name: partial(_choose, name) for name in ("coalesce", "greatest", "least")},
    "all": lambda items: exp.All(this=items),
    "nullif": _nullif,
    "some": lambda items: exp.Any(this=items),
}
