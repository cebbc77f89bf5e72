"""Finds the rule for each part of an expression. A part's operands are translated before it is."""

import inspect
from functools import lru_cache

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect import arithmetic, arrays, casts, conditions, dates, documents, overloads, strings
from oddduck.server.dialect.aggregates import AGGREGATES, WRAPPERS, Aggregate
from oddduck.server.dialect.nodes import Rule, cast, own, type_of, typed
from oddduck.server.errors import unsupported

_FAMILIES = arithmetic, arrays, conditions, dates, documents, strings
_FUNCTIONS = {name: rule for family in _FAMILIES for name, rule in family.FUNCTIONS.items()}
_STRICT_OPERATORS = exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Pow, exp.DPipe, exp.Cast
_STRICT_FUNCTIONS = {*arithmetic.FUNCTIONS, *dates.FUNCTIONS, *strings.FUNCTIONS}
_STRICT_FUNCTIONS |= {name for name, [first, *_] in overloads.OVERLOADS.items() if not first.is_set}


def is_strict_scalar(node: exp.Expr) -> bool:
    """Whether it is known to need all its operands, and to give one value for each row."""
    if not isinstance(node, exp.Anonymous):
        return isinstance(node, _STRICT_OPERATORS)
    return node.name.lower() in _STRICT_FUNCTIONS and not isinstance(node.parent, exp.Dot)


def translated(node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, (exp.Anonymous, *WRAPPERS)):
        is_part = isinstance(node.parent, WRAPPERS) and node.arg_key == "this"
        return None if is_part else _call(node)
    rule = _OPERATORS.get(type(node))
    return rule(node) if rule else None


def _call(node: exp.Expr) -> exp.Expr | None:
    aggregate = Aggregate(node)
    name = aggregate.function.name.lower()
    is_method = isinstance(node.parent, exp.Dot) and node.arg_key == "expression"
    if not isinstance(aggregate.function, exp.Anonymous) or is_method:
        return None
    if name in AGGREGATES:
        return AGGREGATES[name](aggregate)
    if node is not aggregate.function:
        return None
    if name in _FUNCTIONS and _takes(name, len(node.expressions)):
        return _FUNCTIONS[name](*node.expressions)
    return overloads.function(name, *node.expressions) if name in _FUNCTIONS or name in overloads.OVERLOADS else None


@lru_cache(1024)
def _takes(name: str, count: int) -> bool:
    try:
        inspect.signature(_FUNCTIONS[name]).bind(*range(count))
    except TypeError:
        return False
    return True


def _bit_string(node: exp.Expr) -> None:
    raise unsupported("Bit strings are not supported.")


def _type_name(value: exp.Expr) -> exp.Expr:
    """Translate `pg_typeof`. The value stays in the query, since it may be what makes that an aggregate."""
    return cast(own("regardless_of", value, type_of(value).oid), pg.REGTYPE)


_FUNCTIONS["pg_typeof"] = _type_name
_OPERATORS: dict[type[exp.Expr], Rule] = {
    **{kind: rule for family in _FAMILIES if family is not dates for kind, rule in family.OPERATORS.items()},
    **dict.fromkeys([exp.BitString, exp.HexString], _bit_string),
    exp.Boolean: lambda node: typed(node, pg.BOOL),
    exp.Cast: casts.written_cast,
    exp.Null: lambda node: typed(node, pg.UNKNOWN),
    exp.Paren: lambda node: typed(node, type_of(node.this)),
}
