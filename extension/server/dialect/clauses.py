"""The clauses of a SELECT that DuckDB lacks or reads otherwise."""

from dataclasses import replace
from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.casts import adopt, convert, widen
from oddduck.server.dialect.constants import constant_integer
from oddduck.server.dialect.headings import heading, spelling
from oddduck.server.dialect.nodes import call, rewrite, type_of, typed
from oddduck.server.dialect.output import exact_quotient
from oddduck.server.dialect.scopes import Column, resolved
from oddduck.server.errors import PgError, unsupported
from oddduck.udfs.columns.selection import folded


def has_star(select: exp.Select) -> bool:
    return any(item.is_star or picks_columns(item) for item in select.expressions)


def picks_columns(item: exp.Expr) -> bool:
    """Whether it holds DuckDB's COLUMNS(...), which stands for any number of items."""
    return any(folded(each.name) == "columns" for each in item.find_all(exp.Anonymous))


def item_for(key: exp.Expr, select: exp.Select) -> exp.Expr | None:
    """The item of the select list that a key of ORDER BY or GROUP BY names by its number or its heading."""
    if key.is_int and 0 < key.to_py() <= len(select.expressions):
        items = select.expressions[: key.to_py()]
        return None if any(each.is_star or picks_columns(each) for each in items) else items[-1]
    if isinstance(key, exp.Column) and not key.table:
        named = (item for item in select.expressions if not item.is_star and heading(item) == spelling(key.this))
        return next(named, None)
    return None


def mark_quotients(select: exp.Select) -> None:
    """Mark each division that is a key of GROUP BY, which hides its operands, and each that may decide on rows."""
    group = select.args.get("group") or exp.Group()
    keys = [(item_for(key, select) or key).unalias() for key in group.find_all(exp.Column, exp.Literal)]
    grouped = [each for key in [group, *keys] for each in key.find_all(exp.Div)]
    in_keys = set(map(_unqualified, grouped))
    whole_keys = {_unqualified(each) for each in grouped if not _is_operand(each)}
    is_final = select.parent is None and not select.args.get("distinct") and not group.args.get("all")
    shown = [*select.expressions, *filter(None, [select.args.get("order")])] if is_final else []
    only_shown = {id(each) for item in shown for each in item.find_all(exp.Div)}
    for node in select.find_all(exp.Div):
        is_of_sums = any(each.name.lower() == "sum" for each in node.find_all(exp.Anonymous))
        node.meta["is_group_key"] = _unqualified(node) in whole_keys or bool(group.args.get("all"))
        node.meta["decides_rows"] = (id(node) not in only_shown or _unqualified(node) in in_keys) and not is_of_sums


def _is_operand(node: exp.Expr) -> bool:
    return isinstance(node.find_ancestor(exp.Anonymous, exp.Cast, exp.Select), exp.Anonymous | exp.Cast)


def _unqualified(node: exp.Expr) -> exp.Expr:
    return node.transform(lambda each: exp.column(folded(each.name)) if isinstance(each, exp.Column) else each)


def row_as_value() -> PgError:
    return unsupported("A row cannot be a value of a result on this server. Use to_json, or list its fields.")


def select_from_values(values: exp.Values) -> exp.Select:
    modifiers = {key: values.args.pop(key) for key in ("order", "limit", "offset") if key in values.args}
    return exp.Select(expressions=[exp.Star()], from_=exp.From(this=values), **modifiers)


def settle_limits(query: exp.Expr) -> None:
    limit = query.args.get("limit")
    if isinstance(limit, exp.Limit) and isinstance(limit.expression, exp.Var):  # LIMIT ALL
        query.set("limit", None)
    for clause, key in [(limit, "count"), (limit, "expression"), (query.args.get("offset"), "expression")]:
        count = clause.args.get(key) if clause else None
        if count is not None and type_of(count) not in (pg.INT4, pg.INT8, pg.OPAQUE):
            rewrite(count, lambda value: convert(value, pg.INT8))
    options = limit.args.get("limit_options") if limit else None
    if options and options.args.get("with_ties"):
        _keep_ties(query)


def _keep_ties(query: exp.Expr) -> None:
    if not isinstance(query, exp.Select) or query.args.get("distinct") or not query.args.get("order"):
        raise unsupported("WITH TIES needs an ORDER BY, and no DISTINCT or set operation, on this server.")
    order = query.args["order"].copy()
    for ordered in order.expressions:
        if item := item_for(ordered.this, query):
            ordered.set("this", item.unalias().copy())
        elif ordered.this.is_int:
            raise unsupported("WITH TIES cannot order by the number of a column under * on this server.")
    count = query.args["limit"].args.get("count") or exp.Literal.number(1)
    offset = query.args["offset"].expression.copy() if query.args.get("offset") else 0
    query.set("limit", None)
    if constant_integer(count) == 0:
        query.limit(0, copy=False)
    query.qualify(exp.Window(this=call("rank"), order=order) <= call('"+"', count, offset), copy=False)


def give_exact_quotients(select: exp.Select) -> list[int]:
    """Have the outermost quotients give Postgres's very digits, as text. Returns their places."""
    if select.args.get("distinct") or select.args.get("qualify") or any(map(picks_columns, select.expressions)):
        return []
    order = select.args.get("order")
    keys = [ordered.this for ordered in order.expressions] if order else []
    # DuckDB lets any clause use a heading, and would find the text.
    used = {
        folded(each.name)
        for each in select.find_all(exp.Column)
        if each.meta.get("is_output") and not any(each is key for key in keys)
    }
    places = []
    for item in list(select.expressions):
        value, place = item.unalias(), item.meta.get("place", 0)
        if folded(item.alias) in used or (exact := exact_quotient(value)) is None:
            continue
        for key in keys:
            is_named = key.meta.get("is_output") and folded(key.name) == folded(item.alias)
            if is_named or (key.is_int and key.to_py() == place + 1):
                key.replace(value.copy())
        value.replace(typed(exact, pg.TEXT))
        places.append(place)
    return places


def adopt_constants(branch: exp.Expr, columns: list[Column], others: list[Column]) -> list[Column]:
    """Give each string constant or NULL in one branch of a set operation the type that the other has there."""
    select = branch.unnest()
    if not isinstance(select, exp.Select) or has_star(select):
        return columns
    values = [
        rewrite(item.unalias(), partial(adopt, kind=resolved(other.type)))
        for item, other in zip(list(select.expressions), others, strict=True)
    ]
    return [replace(column, type=type_of(value)) for column, value in zip(columns, values, strict=True)]


def widen_columns(branch: exp.Expr, columns: list[Column], types: list[pg.Type]) -> None:
    """Convert a branch's numbers to the shared types. DuckDB's own choice may drop a decimal's places."""
    changed = [
        kind.is_number and kind.stored != column.type.stored for column, kind in zip(columns, types, strict=True)
    ]
    if not any(changed):
        return
    names = [f"value{number}" for number in range(len(columns))]
    items = []
    for name, column, kind, is_changed in zip(names, columns, types, changed, strict=True):
        value = typed(exp.column(name), column.type)
        items.append(exp.alias_(widen(value, kind) if is_changed else value, column.name, quoted=True, copy=False))
    alias = exp.TableAlias(this=exp.to_identifier("branch"), columns=[exp.to_identifier(name) for name in names])
    rewrite(
        branch, lambda query: exp.Select(expressions=items, from_=exp.From(this=exp.Subquery(this=query, alias=alias)))
    )
