"""Puts a statement's parameters into its tree as constants.

As constants they can name a function's table, and are part of a cached call's key.
"""

from collections.abc import Sequence

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.nodes import rewrite, string
from oddduck.server.errors import PgError

Value = str | None  # in Postgres's text form
_MOST_PARAMETERS = 32_767


def declared_types(query: exp.Expr, declared: Sequence[int]) -> list[int]:
    """A type for each parameter, or 0 where the client named none."""
    count = max((_index(node) + 1 for node in query.find_all(exp.Parameter)), default=0)
    return [0 if oid == pg.UNKNOWN.oid else oid for oid in declared] + [0] * (count - len(declared))


def bind(query: exp.Expr, types: list[int], values: Sequence[Value] | None) -> exp.Expr:
    """A copy of the query with its parameters in place. Without values, translating it fills in missing `types`."""
    if values is not None and len(values) != len(types):
        raise PgError("08P01", f"The statement takes {len(types)} parameters, but {len(values)} were given.")

    def constant_for(node: exp.Expr) -> exp.Expr:
        index = _index(node)
        constant = string(None if values is None else values[index])

        def learn_type(kind: pg.Type) -> None:
            types[index] = types[index] or kind.oid

        if values is None:  # the place where it is used tells its type
            constant.meta.update(is_awaited=True, learn_type=learn_type)
        kind = pg.BY_OID.get(types[index])
        if kind is None or kind.is_text:  # a plain string takes the type that its place needs
            return constant
        cast = exp.Cast(this=constant, to=exp.DataType(this=exp.DType.UNKNOWN))
        cast.meta["target"] = kind
        return cast

    query = query.copy()
    for node in list(query.find_all(exp.Parameter)):
        rewrite(node, constant_for)
    return query


def _index(node: exp.Expr) -> int:
    if not node.name.isdecimal() or not 0 < int(node.name) <= _MOST_PARAMETERS:
        raise PgError("42P02", f"there is no parameter ${node.name}")
    return int(node.name) - 1
