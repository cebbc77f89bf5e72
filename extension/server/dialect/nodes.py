"""Builds pieces of a translated query. Each value in one carries its Postgres type."""

from collections.abc import Callable
from functools import lru_cache

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.datatypes import Type

OWN = "memory.postgres."  # qualifies the functions and tables that stand in for Postgres's

Rule = Callable[..., exp.Expr | None]  # gives a replacement, or None if DuckDB's meaning is Postgres's


def typed(node: exp.Expr, kind: Type) -> exp.Expr:
    node.meta["type"] = kind
    return node


def type_of(node: exp.Expr) -> Type:
    return node.meta.get("type", pg.OPAQUE)


def call(name: str, *arguments: exp.Expr | str | int) -> exp.Expr:
    """A call that sqlglot writes as it is. Strings and integers become constants."""
    return exp.Anonymous(this=name, expressions=[exp.convert(each) for each in arguments])


def own(name: str, *arguments: exp.Expr | str | int) -> exp.Expr:
    """A call of a macro in this folder's SQL files."""
    return call(OWN + name, *arguments)


def is_own(node: exp.Expr, name: str) -> bool:
    return isinstance(node, exp.Anonymous) and node.name == OWN + name


def cast(value: exp.Expr, kind: Type) -> exp.Expr:
    """DuckDB's own cast."""
    return typed(exp.Cast(this=value, to=_data_type(kind.stored).copy()), kind)


def stored_as(value: exp.Expr, kind: Type) -> exp.Expr:
    """Cast the value, unless it is stored as that type already."""
    return typed(value, kind) if type_of(value).stored == kind.stored else cast(value, kind)


def string(text: str | None) -> exp.Expr:
    return typed(exp.null() if text is None else exp.Literal.string(text), pg.UNKNOWN)


def each_item(items: exp.Expr, change: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
    item = typed(exp.column("item"), type_of(items).element or pg.OPAQUE)
    changed = change(item)
    function = exp.Lambda(this=changed, expressions=[exp.to_identifier("item")])
    return typed(call("list_transform", items, function), type_of(changed).array)


def bare_table(table: exp.Table) -> exp.Table:
    """A copy of a table or table function, without its alias and joins."""
    return exp.Table(**{key: table.args[key].copy() for key in ("this", "db", "catalog") if table.args.get(key)})


def point_at(table: exp.Table, path: tuple[str, ...]) -> None:
    """Have a table or a call read what is stored at the path, under the name that it has."""
    table.set("alias", table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(table.this.name, quoted=True)))
    for key, part in zip(("catalog", "db", "this"), path, strict=True):
        table.set(key, exp.to_identifier(part, quoted=True))


def all_of(source: exp.Expr) -> exp.Select:
    return exp.Select(expressions=[exp.Star()], from_=exp.From(this=source.copy()))


def rewrite(node: exp.Expr, rule: Callable[[exp.Expr], exp.Expr | None]) -> exp.Expr:
    """Put the rule's result in the node's place. The result may hold the node."""
    parent, key, index = node.parent, node.arg_key, node.index
    new = rule(node)
    if new is None or new is node:
        return node
    if parent is not None and key is not None and index is not None:
        # `set` would go through the whole list, for each of its perhaps thousands of items.
        parent.args[key][index] = new
        new.parent, new.arg_key, new.index = parent, key, index
        parent.set("no such argument", None)  # drops the hashes that it and its ancestors have kept
    elif parent is not None and key is not None:
        parent.set(key, new)
    return new


@lru_cache(1024)
def _data_type(stored: str) -> exp.DataType:
    """A node for a type as DuckDB spells it, since sqlglot does not know all of DuckDB's types."""
    if stored == "VARCHAR":
        return exp.DataType.build("text")
    return exp.DataType(this=exp.DType.USERDEFINED, kind=stored)
