"""Finds the rule for each part of an expression. A part's operands are translated before it is."""

import inspect
import re
from functools import cache, partial
from importlib.resources import files

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect import arithmetic, arrays, casts, conditions, dates, documents, patterns, strings
from oddduck.server.dialect.aggregates import AGGREGATES, WRAPPERS, Aggregate
from oddduck.server.dialect.nodes import OWN, Rule, cast, own, rewrite, type_of, typed
from oddduck.server.errors import PgError, unsupported

_FAMILIES = arithmetic, arrays, conditions, dates, documents, patterns, strings
_FUNCTIONS = {name: rule for family in _FAMILIES for name, rule in family.FUNCTIONS.items()}
# Functions that need no rule but the types of their arguments, and of their result if DuckDB's is another.
_SIGNATURES = {
    "chr": ([pg.INT4], None),
    "left": ([pg.TEXT, pg.INT4], None),
    "lpad": ([pg.TEXT, pg.INT4, pg.TEXT], None),
    "make_date": ([pg.INT4] * 3, None),
    "repeat": ([pg.TEXT, pg.INT4], None),
    "right": ([pg.TEXT, pg.INT4], None),
    "rpad": ([pg.TEXT, pg.INT4, pg.TEXT], None),
    "split_part": ([pg.TEXT, pg.TEXT, pg.INT4], None),
    "strpos": ([pg.TEXT, pg.TEXT], pg.INT4),
    "bit_length": ([pg.TEXT], pg.INT4),
    "convert_from": ([pg.BYTEA], None),
    "col_description": ([pg.OID, pg.INT4], None),
    "format_type": ([pg.OID, pg.INT4], None),
    "obj_description": ([pg.OID], None),
    "pg_get_viewdef": ([pg.REGCLASS], None),
    "to_regclass": ([pg.TEXT], pg.REGCLASS),
    "to_regtype": ([pg.TEXT], pg.REGTYPE),
}
_STRICT_OPERATORS = (
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Pow, exp.DPipe, exp.Cast),
    *(exp.AtTimeZone, exp.Extract, exp.Overlay, exp.Substring),
)


@cache
def macros_sql(name: str) -> str:
    return (files("oddduck.server.dialect") / f"{name}.sql").read_text("utf-8")


@cache
def _postgres_functions() -> set[str]:
    return set(re.findall(r"CREATE MACRO (\w+)", macros_sql("functions")))


def is_strict_scalar(node: exp.Expr) -> bool:
    """Whether it is known to need all its operands, and to give one value for each row."""
    if not isinstance(node, exp.Anonymous):
        return isinstance(node, _STRICT_OPERATORS)
    name = node.name.lower()
    is_known = any(name in family.FUNCTIONS for family in (arithmetic, dates, strings)) or name in _postgres_functions()
    return is_known and name != "_pg_expandarray" and not isinstance(node.parent, exp.Dot)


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
    if name in _FUNCTIONS:
        try:
            _signature(name).bind(*node.expressions)
        except TypeError:
            raise PgError("42883", f"{name} does not take {len(node.expressions)} arguments on this server.") from None
        return _FUNCTIONS[name](*node.expressions)
    parameters, result = _SIGNATURES.get(name, ([], None))
    for argument, kind in zip(list(node.expressions), parameters, strict=False):
        rewrite(argument, partial(casts.adopt, kind=kind))
    if name in _postgres_functions():
        node.set("this", OWN + name)
    return cast(node, result) if result else None


@cache
def _signature(name: str) -> inspect.Signature:
    return inspect.signature(_FUNCTIONS[name])


def _refuse(what: str) -> Rule:
    def rule(node: exp.Expr) -> None:
        raise unsupported(f"{what} are not supported.")

    return rule


def _type_name(value: exp.Expr) -> exp.Expr:
    """Translate `pg_typeof`. The value stays in the query, since it may be what makes that an aggregate."""
    return cast(own("regardless_of", value, type_of(value).oid), pg.REGTYPE)


_FUNCTIONS["pg_typeof"] = _type_name
_OPERATORS: dict[type[exp.Expr], Rule] = {
    **{kind: rule for family in _FAMILIES for kind, rule in family.OPERATORS.items()},
    **dict.fromkeys([exp.BitString, exp.HexString], _refuse("Bit strings")),
    exp.Boolean: lambda node: typed(node, pg.BOOL),
    exp.Cast: casts.written_cast,
    exp.Null: lambda node: typed(node, pg.UNKNOWN),
    exp.Paren: lambda node: typed(node, type_of(node.this)),
}
