"""Translates what stands after FROM and JOIN, and finds its columns."""

from typing import TYPE_CHECKING

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.casts import adopt
from oddduck.server.dialect.documents import key_and_value
from oddduck.server.dialect.headings import heading
from oddduck.server.dialect.inference import Describe
from oddduck.server.dialect.naming import Naming
from oddduck.server.dialect.nodes import OWN, all_of, bare_table, call, point_at, rewrite, stored_as, type_of, typed
from oddduck.server.dialect.parsing import render
from oddduck.server.dialect.scopes import Column, Scope, Source, renamed, under_ctes, visible_ctes
from oddduck.server.errors import unsupported
from oddduck.udfs.columns.selection import folded

if TYPE_CHECKING:
    from oddduck.server.dialect.translation import Translation

_POSTGRES_S = {"generate_series", "repeat"}  # DuckDB has other table functions of these names


class Sources:
    def __init__(self, translator: "Translation", naming: Naming, describe: Describe) -> None:
        self._translator = translator
        self._naming = naming
        self._describe = describe

    def add(self, node: exp.Expr, scope: Scope) -> Source:
        if isinstance(node, exp.Lateral) and not isinstance(node.this, exp.Subquery):
            node = rewrite(node, _without_lateral)  # a function sees the sources before it in any case
        node = rewrite(node, lambda table: self._naming.settings_table(table, scope))
        inner = node.this if isinstance(node, exp.Lateral) else node
        if isinstance(inner, exp.Subquery) and _is_join(inner):
            return self._nested_join(inner, scope)
        if isinstance(inner, exp.Subquery | exp.Values):
            columns = self._translator.query(inner, scope)
        elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            columns = self._table(node, scope)
        elif isinstance(node, exp.Table) and self._is_duckdb_s(node.this):
            columns = self._table_function(node, scope)
        elif isinstance(node, exp.Unnest) or isinstance(node.this, exp.Func):
            node, columns = self._function_rows(node, scope)
        else:
            raise unsupported("This kind of source is not supported.")
        if node.args.get("pivots"):
            columns = self.described(all_of(node), node)
        source = Source(node.alias_or_name, renamed(columns, node))
        if isinstance(node, exp.Values):  # DuckDB numbers their columns otherwise
            node.set("alias", _alias(source.name or "values", [column.name for column in source.columns]))
        scope.sources.append(source)
        self.add_joins(node, scope)
        return source

    def add_joins(self, node: exp.Expr, scope: Scope) -> None:
        for join in node.args.get("joins") or []:
            self.add(join.this, scope)
            if join.args.get("on"):
                rewrite(self._translator.value(join.args["on"], scope), lambda test: adopt(test, pg.BOOL))

    def under_star(self, star: exp.Expr, select: exp.Select, scope: Scope) -> list[Column]:
        table = star.table if isinstance(star, exp.Column) else ""
        sources = [each for each in scope.sources if folded(table) in ("", folded(each.name))]
        columns = [column for source in sources for column in source.columns]
        joins = [join for join in select.find_all(exp.Join) if join.parent_select is select]
        merging = [join for join in joins if join.args.get("using") or join.method == "NATURAL"]
        plain = star.this if isinstance(star, exp.Column) else star
        if isinstance(plain, exp.Star) and not any(plain.args.values()) and sources and (table or not merging):
            return columns
        alone = exp.Select(expressions=[star.copy()], joins=[each.copy() for each in select.args.get("joins") or []])
        alone.set("from_", select.args.get("from_") and select.args["from_"].copy())
        known = {(column.name, column.type.stored): column for column in columns}
        described = [known.get((each.name, each.type.stored), each) for each in self.described(alone, select)]
        if isinstance(star, exp.Star) and merging and not any(star.args.values()):
            return _merged_first(star, select, merging, columns, described)
        return described

    def described(self, query: exp.Expr, place: exp.Expr) -> list[Column]:
        """The columns of a translated query under the CTEs of its place, or none if DuckDB cannot bind it."""
        return self._describe(render(self._naming.with_facts(under_ctes(query, visible_ctes(place))))) or []

    def _table(self, node: exp.Table, scope: Scope) -> list[Column]:
        node.set("only", None)
        path = self._naming.real_path([part.name for part in node.parts], scope)
        if path is None:
            return scope.cte(node.name) or []
        point_at(node, path)
        return self._naming.catalog_columns(path, self._describe(render(all_of(bare_table(node)))) or [])

    def _is_duckdb_s(self, function: exp.Expr) -> bool:
        name = folded(function.name)
        is_table_function = name in self._naming.inventory.table_functions or name == "pg_get_keywords"
        if key_and_value(function):
            return False
        return isinstance(function, exp.Anonymous) and is_table_function and name not in _POSTGRES_S

    def _table_function(self, node: exp.Table, scope: Scope) -> list[Column]:
        function = node.this
        if folded(function.name) in self._naming.inventory.functions:
            self._naming.call_arguments(function, scope)
            node.set("db", None)
            node.set("catalog", None)
        elif folded(function.name) == "pg_get_keywords":
            function.set("this", OWN + "pg_get_keywords")
        for argument in list(function.expressions):
            is_named = isinstance(argument, exp.Kwarg | exp.PropertyEQ)
            self._translator.value(argument.expression if is_named else argument, scope)
        bare = bare_table(node)
        bare.set("ordinality", node.args.get("ordinality"))
        return self.described(all_of(bare), node)

    def _function_rows(self, node: exp.Expr, scope: Scope) -> tuple[exp.Expr, list[Column]]:
        """Make a subquery of a function that is used as a source. Its alias also names its one column."""
        if isinstance(node, exp.Unnest):
            calls, ordinality = [call("unnest", each) for each in node.expressions], node.args.get("offset")
        else:
            calls, ordinality = [node.this], node.args.get("ordinality")
        name = node.alias or heading(calls[0])
        names = [name] if len(calls) == 1 else [f"unnest{number}" for number in range(len(calls))]
        if pair := key_and_value(calls[0]):
            calls, names = pair, ["key", "value"]
        elif "_array_elements" in folded(calls[0].name):
            names = ["value"]
        given = [each.name for each in node.args["alias"].columns] if node.args.get("alias") else []
        if ordinality:
            names.append(ordinality.name if isinstance(ordinality, exp.Expr) else "ordinality")
        names[: len(given)] = given
        values = [self._translator.value(each, scope) for each in calls]
        types = [*map(type_of, values), *[pg.INT8] * bool(ordinality)]
        rows = _rows_of(values, bool(ordinality))
        source = exp.Subquery(this=rows, alias=_alias(name, names), joins=node.args.get("joins"))
        return node.replace(source), [Column(*pair) for pair in zip(names, types, strict=False)]

    def _nested_join(self, node: exp.Subquery, scope: Scope) -> Source:
        inner = Scope(scope) if node.alias else scope
        source = self.add(node.this, inner)
        if node.alias:
            source = Source(node.alias, [column for each in inner.sources for column in each.columns])
            scope.sources.append(source)
        self.add_joins(node, scope)
        return source


def _merged_first(
    star: exp.Expr, select: exp.Select, joins: list[exp.Join], columns: list[Column], described: list[Column]
) -> list[Column]:
    """Expand `*` with the columns of USING first, where DuckDB would leave them in their places."""
    names = [folded(column.name) for column in columns]
    merged = [folded(each.name) for join in reversed(joins) for each in join.args.get("using") or []]
    merged = list(dict.fromkeys(merged or [name for name in names if names.count(name) > 1]))
    first = [column for name in merged for column in described if folded(column.name) == name]
    if len(first) != len(merged) or described[: len(first)] == first:
        return described
    leading = [exp.column(column.name, quoted=True) for column in first]
    rest = exp.Star(except_=[each.copy() for each in leading])
    select.set("expressions", [*leading, rest], star.index)
    return first + [column for column in described if column not in first]


def _rows_of(values: list[exp.Expr], is_numbered: bool) -> exp.Expr:
    # As a table function a series streams, where the list is built whole. But DuckDB 1.5 loses rows of a lateral one.
    if _is_series(values[0]) and not values[0].find(exp.Column):
        series = values[0].this.expressions[0]
        table = exp.Table(
            this=series, ordinality=is_numbered, alias=_alias("series", ["item", "place"][: 1 + is_numbered])
        )
        items = [stored_as(typed(exp.column("item"), pg.OPAQUE), type_of(values[0])), exp.column("place")]
        return exp.select(*items[: 1 + is_numbered]).from_(table, copy=False)
    sets = [each.this if _is_series(each) else each for each in values]
    lengths = [call("len", each.expressions[0].copy()) for each in sets if each.name == "unnest"]
    numbers = call("unnest", call("generate_series", 1, call("greatest", *lengths) if lengths else 1))
    return exp.Select(expressions=[*values, *[numbers] * is_numbered])


def _is_series(value: exp.Expr) -> bool:
    rows = value.this if isinstance(value, exp.Cast) else None
    return isinstance(rows, exp.Anonymous) and rows.name == "unnest" and rows.expressions[0].name == "generate_series"


def _is_join(node: exp.Subquery) -> bool:
    inner = node.this
    return isinstance(inner, exp.Table) or (
        isinstance(inner, exp.Subquery) and (bool(inner.args.get("joins")) or _is_join(inner))
    )


def _without_lateral(node: exp.Expr) -> exp.Expr:
    if isinstance(node.this, exp.Unnest):
        node.this.set("alias", node.this.args.get("alias") or node.args.get("alias"))
        node.this.set("offset", node.this.args.get("offset") or node.args.get("ordinality"))
        return node.this
    return exp.Table(this=node.this, alias=node.args.get("alias"), ordinality=node.args.get("ordinality"))


def _alias(name: str, columns: list[str]) -> exp.TableAlias:
    table, *others = (exp.to_identifier(each, quoted=True) for each in [name, *columns])
    return exp.TableAlias(this=table, columns=others)
