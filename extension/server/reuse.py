"""Points a query's calls, and the stored views over calls, at their results in the cache."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import duckdb
from sqlglot import exp
from sqlglot.optimizer.simplify import simplify

from oddduck.server.database import Database
from oddduck.server.dialect.nodes import all_of, bare_table, point_at
from oddduck.server.dialect.parsing import render
from oddduck.server.dialect.scopes import under_ctes, visible_ctes
from oddduck.server.guard import Path
from oddduck.udfs.columns.selection import folded


class Plan:
    """A translated query, in the time zone that its results depend on."""

    def __init__(self, query: exp.Expr, database: Database, zone: str) -> None:
        self.database, self.zone, self._query = database, zone, query
        may_reuse = database.cache.capacity and any(map(self._is_call_or_view, query.find_all(exp.Table)))
        self._plain_sql = None if may_reuse else render(query)  # most queries need be written only once

    @contextmanager
    def checked_sql(self, cursor: duckdb.DuckDBPyConnection, wait: Callable[[], None] | None) -> Iterator[str]:
        """SQL for DuckDB that has passed the guard. The cache's tables that it reads stay until the block ends.

        Without `wait` nothing is computed, and only what the cache already has is used.
        """
        query = self._query if self._plain_sql else self._query.copy()
        cached: set[Path] = set()
        with ExitStack() as holding:
            for table in [] if self._plain_sql else list(filter(self._is_call_or_view, _tables(query))):
                sql = self._standing_alone(table, cursor)
                reach = self.database.check(cursor, sql, cached)
                if reach.calls_oddduck and not reach.is_volatile:
                    with suppress(duckdb.BinderException):  # it leans on the query around it
                        if path := holding.enter_context(self.database.cache.table(cursor, sql, self.zone, wait)):
                            cached.add(path)
                            point_at(table, path)
            sql = self._plain_sql or render(query)
            self.database.check(cursor, sql, cached)
            yield sql

    def _standing_alone(self, table: exp.Table, cursor: duckdb.DuckDBPyConnection) -> str:
        """A query of the table alone, inside the CTEs that it needs: they are part of what it means."""
        query, needed = all_of(bare_table(table)), []
        sql = render(query.copy())
        for cte in visible_ctes(table):
            uses, name = self.database.examine(cursor, sql), folded(cte.alias)
            # A stored macro sees its caller's CTEs, so it may read any.
            if uses.functions & self.database.inventory.macros or name in uses.maybe_ctes or (name,) in uses.relations:
                needed.append(cte)
                sql = render(under_ctes(query, needed))
        return sql

    def _is_call_or_view(self, table: exp.Table) -> bool:
        if isinstance(table.this, exp.Anonymous):
            return folded(table.this.name) in self.database.inventory.functions and not table.args.get("ordinality")
        # Translation has given each stored relation its schema, so a bare name is a CTE's.
        relation = table.db and self.database.inventory.resolve(tuple(folded(part.name) for part in table.parts))
        return bool(relation and relation.is_view)


def _tables(node: exp.Expr) -> Iterator[exp.Table]:
    """The tables worth computing, each after those in the CTEs that it can see."""
    if _wants_no_rows(node) or (isinstance(node, exp.With) and node.args.get("recursive")):
        return
    for child in sorted(node.iter_expressions(), key=lambda child: not isinstance(child, exp.With)):
        if child.find(exp.Table):
            yield from _tables(child)
    if isinstance(node, exp.Table):
        yield node


def _wants_no_rows(node: exp.Expr) -> bool:
    """Whether a query asks only for its columns, by LIMIT 0 or WHERE 1 = 0. DuckDB then runs no call."""
    if not isinstance(node, exp.Select):
        return False
    limit, where = node.args.get("limit"), node.args.get("where")
    if limit and limit.expression == exp.Literal.number(0):
        return True
    return bool(where and not where.find(exp.Column) and simplify(where.this.copy()) == exp.false())
