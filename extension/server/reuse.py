"""Points a query's calls, and the stored views over calls, at their results in the cache."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import duckdb
from sqlglot import exp
from sqlglot.optimizer.simplify import simplify

from oddduck.server.database import Database
from oddduck.server.dialect.nodes import all_of, bare_table
from oddduck.server.dialect.parsing import render
from oddduck.server.guard import Path
from oddduck.server.inventory import Inventory
from oddduck.udfs.columns.selection import folded

Scope = list[exp.CTE]  # the CTEs that a place in the query can see, outermost first


class Reuse(ExitStack):
    """Rewrites queries to read from the cache, whose tables stay until this is closed."""

    def __init__(
        self,
        database: Database,
        cursor: duckdb.DuckDBPyConnection,
        time_zone: str,
        wait: Callable[[], None] | None,
    ) -> None:
        """Without `wait` nothing is computed, and only what the cache already has is used."""
        super().__init__()
        self._database = database
        self._cursor = cursor
        self._time_zone = time_zone
        self._wait = wait
        self._tables: set[Path] = set()

    def sql(self, query: exp.Expr) -> str:
        """SQL for DuckDB that has passed the guard."""
        query = query.copy()
        for table, scope in list(_tables(query, [])) if self._database.cache.capacity else []:
            self._replace(table, scope)
        sql = render(query)
        self._database.check(self._cursor, sql, self._tables)
        return sql

    def _replace(self, table: exp.Table, scope: Scope) -> None:
        name = table.this.name if table.this else ""
        is_named = isinstance(table.this, exp.Identifier) and not table.db
        is_cte = is_named and any(folded(cte.alias) == folded(name) for cte in scope)
        if is_cte or not _is_call_or_view(table, self._database.inventory):
            return
        sql = self._standing_alone(table, scope)
        reach = self._database.check(self._cursor, sql, self._tables)
        if reach.is_volatile or not reach.calls_oddduck:
            return
        try:
            cached = self._database.cache.table(self._cursor, sql, self._time_zone, self._wait)
            path = self.enter_context(cached)
        except duckdb.BinderException:  # it leans on the query around it
            return
        if path:
            self._tables.add(path)
            if not table.alias:
                table.set("alias", exp.TableAlias(this=exp.to_identifier(name, quoted=True)))
            for key, part in zip(("catalog", "db", "this"), path, strict=True):
                table.set(key, exp.to_identifier(part))

    def _standing_alone(self, table: exp.Table, scope: Scope) -> str:
        """A query of the table alone, inside the CTEs that it needs: they are part of what it means."""
        query = all_of(bare_table(table))
        sql = render(query.copy())
        for cte in reversed(scope):
            if self._may_read(sql, folded(cte.alias)):
                recursive = bool(cte.parent and cte.parent.args.get("recursive"))
                query = exp.select("*").from_(query.subquery(copy=False), copy=False)
                query.set("with_", exp.With(expressions=[cte.copy()], recursive=recursive))
                sql = render(query.copy())
        return sql

    def _may_read(self, sql: str, name: str) -> bool:
        """Whether the SQL may read a CTE of this name. A stored macro sees its caller's CTEs, so it may read any."""
        uses = self._database.examine(self._cursor, sql)
        has_macro = bool(uses.functions & self._database.inventory.macros)
        return has_macro or name in uses.maybe_ctes or (name,) in uses.relations


def may_reuse(query: exp.Expr, inventory: Inventory) -> bool:
    return any(_is_call_or_view(table, inventory) for table in query.find_all(exp.Table))


def _is_call_or_view(table: exp.Table, inventory: Inventory) -> bool:
    if isinstance(table.this, exp.Anonymous):
        return folded(table.this.name) in inventory.functions and not table.args.get("ordinality")
    relation = inventory.resolve(tuple(folded(part.name) for part in table.parts or [table]))
    return relation is not None and relation.is_view


def _tables(node: exp.Expr, scope: Scope) -> Iterator[tuple[exp.Table, Scope]]:
    """The tables worth computing, each after those in the CTEs that it can see."""
    if _wants_no_rows(node):
        return
    if ctes := node.args.get("with_"):
        for cte in ctes.expressions:
            if not ctes.args.get("recursive"):
                yield from _tables(cte, scope)
            scope = [*scope, cte]
    for child in node.iter_expressions():
        if child is not ctes and child.find(exp.Table):
            yield from _tables(child, scope)
    if isinstance(node, exp.Table):
        yield node, scope


def _wants_no_rows(node: exp.Expr) -> bool:
    """Whether a query asks only for its columns, by LIMIT 0 or WHERE 1 = 0. DuckDB then runs no call."""
    if not isinstance(node, exp.Select):
        return False
    limit, where = node.args.get("limit"), node.args.get("where")
    if limit and limit.expression == exp.Literal.number(0):
        return True
    return bool(where and not where.find(exp.Column) and simplify(where.this.copy()) == exp.false())
