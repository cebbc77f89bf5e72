"""Asks DuckDB for the type of a call or an operator that no rule gave one."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.nodes import cast, type_of
from oddduck.server.dialect.parsing import render
from oddduck.server.dialect.scopes import Column

Describe = Callable[[str], list[Column] | None]  # the columns of a query, if it binds
_TESTS = exp.Predicate, exp.Exists, exp.Escape
_VALUES = (
    exp.Func,
    exp.Binary,
    exp.Unary,
    exp.Window,
    exp.Filter,
    exp.WithinGroup,
    exp.Bracket,
    exp.Interval,
    exp.Column,
)


def inferred_type(node: exp.Expr, describe: Describe) -> pg.Type | None:
    """DuckDB's type for the node, or None if it is no value. Operands become placeholders, so that answers recur."""
    if isinstance(node, _TESTS):
        return pg.BOOL
    is_branch = isinstance(node, exp.If) and isinstance(node.parent, exp.Case)
    is_wrapped = isinstance(node.parent, exp.Window | exp.Filter | exp.WithinGroup) and node.arg_key == "this"
    is_method = isinstance(node.parent, exp.Dot) and node.arg_key == "expression"
    if not isinstance(node, _VALUES) or isinstance(node, exp.Kwarg | exp.PropertyEQ | exp.Any):
        return None
    if is_branch or is_wrapped or is_method or node.find_ancestor(exp.Lambda):
        return None
    operands: list[pg.Type] = []
    select = exp.Select(expressions=[_outline(node, operands)])
    if pg.OPAQUE in operands:
        return pg.OPAQUE
    if operands:
        columns = [exp.alias_(cast(exp.null(), kind), f"operand{index}") for index, kind in enumerate(operands)]
        select.from_(exp.Select(expressions=columns).subquery(copy=False), copy=False)
    described = describe(render(select))
    return described[0].type if described else pg.OPAQUE


def _outline(node: Any, operands: list[pg.Type], is_root: bool = True) -> Any:
    if isinstance(node, list):
        return [_outline(each, operands, False) for each in node]
    if not isinstance(node, exp.Expr):
        return node
    is_constant = not node.find(exp.Column, exp.Anonymous, exp.Query)  # some functions need theirs
    if not is_root and "type" in node.meta and not is_constant and not node.find_ancestor(exp.Lambda):
        operands.append(type_of(node))
        return exp.column(f"operand{len(operands) - 1}")
    if isinstance(node, exp.Window):
        return exp.Window(this=_outline(node.this, operands, False))
    return type(node)(**{key: _outline(value, operands, False) for key, value in node.args.items()})
