"""Turns a Postgres query's tree into one that means the same to DuckDB.

What an operator means depends on the types of its operands. So a query is walked as Postgres would bind it:
its CTEs, then its sources, then its expressions from the inside out, each of which gets its type.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect import clauses, documents, expressions, sharing
from oddduck.server.dialect.casts import adopt, common_type, unify
from oddduck.server.dialect.conditions import row_fields
from oddduck.server.dialect.headings import NAMELESS, heading, spelling
from oddduck.server.dialect.inference import Describe, inferred_type
from oddduck.server.dialect.naming import Naming
from oddduck.server.dialect.nodes import rewrite, type_of, typed
from oddduck.server.dialect.scopes import Column, Scope, Source, renamed, resolved
from oddduck.server.dialect.sources import Sources
from oddduck.server.errors import PgError, unsupported
from oddduck.udfs.columns.selection import folded

_QUERIES = exp.Query, exp.Values


class Translation:
    def __init__(self, naming: Naming, describe: Describe, checkpoint: Callable[[], None]) -> None:
        """`checkpoint` raises once the client no longer waits."""
        self._checkpoint = checkpoint
        self._naming = naming
        self._describe = describe
        self._sources = Sources(self, naming, describe)

    def statement(self, query: exp.Expr) -> tuple[exp.Expr, list[Column]]:
        """The translated query, and its columns as far as they are known. Uses `query` up."""
        if isinstance(query, exp.Values):
            query = clauses.select_from_values(query)
        columns = self.query(query, Scope())
        if isinstance(query, exp.Select):
            for place in clauses.give_exact_quotients(query):
                columns[place] = replace(columns[place], type=pg.Type(pg.NUMERIC.oid, "VARCHAR"))
        return self._naming.with_facts(query), columns

    def query(self, node: exp.Expr, outer: Scope) -> list[Column]:
        scope = Scope(outer)
        for cte in node.args["with_"].expressions if node.args.get("with_") else []:
            self._cte(cte, scope)
        if isinstance(node, exp.Select):
            columns = self._select(node, scope)
        elif isinstance(node, exp.Values):
            columns = self._values(node, scope)
        elif isinstance(node, exp.SetOperation):
            columns = self._set_operation(node, scope)
        elif isinstance(node, exp.Subquery):
            columns = self.query(node.this, scope)
        else:  # DuckDB's own, such as `TABLE t`, PIVOT or SUMMARIZE
            return self._sources.add(node, scope).columns if isinstance(node, exp.Table) else []
        scope.outputs = Source("", columns)
        for key in ("order", "limit", "offset"):
            if node.args.get(key):
                self.value(node.args[key], scope)
        clauses.settle_limits(node)
        return columns

    def value(self, root: exp.Expr, scope: Scope) -> exp.Expr:
        """Translate an expression, or all those in a clause, in place."""
        translate = partial(self._part, scope=scope)
        for node in reversed(list(root.bfs(prune=lambda node: isinstance(node, _QUERIES) or "type" in node.meta))):
            self._checkpoint()
            if "type" in node.meta or not expressions.is_strict_scalar(node):
                new = rewrite(node, translate)
            else:
                new = rewrite(node, partial(sharing.with_shared_operands, translate=translate))
            sharing.size(new)
        return new

    def _part(self, node: exp.Expr, scope: Scope) -> exp.Expr:
        if "type" in node.meta:
            return node
        if isinstance(node, _QUERIES):
            columns = self.query(node, scope)
            return typed(node, resolved(columns[0].type) if columns else pg.OPAQUE)
        new = self._column(node, scope) if isinstance(node, exp.Column) else self._naming.setting_call(node)
        new = new or expressions.translated(node) or node
        if node.meta.get("is_group_key"):
            new.meta["is_group_key"] = True
        if "type" not in new.meta and (kind := inferred_type(self._naming.with_facts(new), self._describe)):
            typed(new, kind)
        return new

    def _column(self, node: exp.Column, scope: Scope) -> exp.Expr:
        self._naming.drop_schema(node)
        if node.is_star:
            return typed(node, pg.OPAQUE)
        output = None if node.table else scope.outputs.find(node.this)
        clause = node.parent.parent if isinstance(node.parent, exp.Ordered | exp.Tuple) else None
        is_sort_key = isinstance(clause, exp.Order | exp.Distinct) and isinstance(clause.parent, exp.Query)
        inputs = scope.inputs(node)
        if output and (not inputs or (is_sort_key and output.name == spelling(node.this))):
            node.meta["is_output"] = True
            return typed(node, resolved(output.type))
        is_written = isinstance(node.parent, exp.Select | exp.Alias | exp.Cast | exp.DPipe)
        if (
            not inputs
            and not node.table
            and (rows := [each for each in scope.sources if folded(each.name) == folded(node.name)])
        ):
            if is_written:
                raise clauses.row_as_value()
            return typed(documents.row(node, {each.name: each.type for each in rows[0].columns}), pg.OPAQUE)
        if not inputs and node.table and not node.db:  # perhaps a field of a struct
            struct = exp.Column(this=node.args["table"].copy())
            if scope.inputs(struct):
                return exp.Dot(this=self._column(struct, scope), expression=node.this)
        if len(inputs) == 1 and inputs[0][0].name and folded(node.name) in scope.headings and not node.table:
            node.set("table", exp.to_identifier(inputs[0][0].name, quoted=True))  # DuckDB might take the heading
        return typed(node, common_type([column.type for _, column in inputs]) if inputs else pg.OPAQUE)

    def _cte(self, cte: exp.CTE, scope: Scope) -> None:
        name, body = folded(cte.alias), cte.this
        if cte.parent and cte.parent.args.get("recursive") and isinstance(body, exp.Union):
            first = [replace(each, type=resolved(each.type)) for each in self.query(body.this, scope)]
            scope.ctes[name] = renamed(first, cte)
            self._set_operation(body, scope, first)
        else:
            scope.ctes[name] = renamed(self.query(body, scope), cte)

    def _select(self, select: exp.Select, scope: Scope) -> list[Column]:
        clauses.mark_quotients(select)
        if source := select.args.get("from_"):
            self._sources.add(source.this, scope)
        self._sources.add_joins(select, scope)
        names = [None if item.is_star else heading(item) for item in select.expressions]
        computed = [item for item in select.expressions if not isinstance(item, exp.Column | exp.Star)]
        scope.headings = {folded(heading(item)) for item in computed}
        columns = scope.outputs.columns
        for name, item in zip(names, list(select.expressions), strict=True):
            if name is None:
                self.value(item, scope)
                columns += self._sources.under_star(item, select, scope)
            else:
                index = item.index or 0
                columns.append(self._item(item, name, scope))
                select.expressions[index].meta["place"] = len(columns) - 1
        for key in ("distinct", "where", "group", "having", "qualify", "windows"):
            parts = select.args.get(key) or []
            for part in parts if isinstance(parts, list) else [parts]:
                self.value(part, scope)
                if key in ("where", "having"):
                    rewrite(part.this, lambda test: adopt(test, pg.BOOL))
        if any(map(clauses.picks_columns, select.expressions)):
            return self._sources.described(select, select)
        return columns

    def _item(self, item: exp.Expr, name: str, scope: Scope) -> Column:
        if row_fields(item.unalias()):
            raise clauses.row_as_value()
        if isinstance(item, exp.Alias):
            item.set("alias", exp.to_identifier(name, quoted=True))
            return Column(name, type_of(self.value(item.this, scope)))
        inputs = scope.inputs(item) if isinstance(item, exp.Column) else []
        value = self.value(item, scope)
        if value is item and inputs:  # a column keeps the case that it is stored in
            return Column(inputs[0][1].name, type_of(value))
        if name != NAMELESS and not clauses.picks_columns(value):
            rewrite(value, lambda each: exp.Alias(this=each, alias=exp.to_identifier(name, quoted=True)))
        return Column(name, type_of(value))

    def _values(self, node: exp.Values, scope: Scope) -> list[Column]:
        rows = [self.value(row, scope).expressions for row in list(node.expressions)]
        if len(set(map(len, rows))) > 1:
            raise PgError("42601", "VALUES lists must all be the same length")
        return [Column(f"column{number}", unify(values)) for number, values in enumerate(zip(*rows, strict=True), 1)]

    def _set_operation(self, node: exp.SetOperation, scope: Scope, first: list[Column] | None = None) -> list[Column]:
        """Translate UNION and its like. `first` are the columns of a recursive query's translated first part."""
        left = self.query(node.this, scope) if first is None else first
        right = self.query(node.expression, scope)
        if node.args.get("by_name") or len(left) != len(right):
            return self._sources.described(node, node)
        left = clauses.adopt_constants(node.this, left, right)
        right = clauses.adopt_constants(node.expression, right, left)
        types = [resolved(common_type([one.type, other.type])) for one, other in zip(left, right, strict=True)]
        if first is None:
            clauses.widen_columns(node.this, left, types)
            clauses.widen_columns(node.expression, right, types)
            return [Column(column.name, kind) for column, kind in zip(left, types, strict=True)]
        for column, kind in zip(first, types, strict=True):
            if column.type.is_exact and kind.is_number and (not kind.is_exact or kind.scale > column.type.scale):
                raise unsupported(f'The recursion adds places to "{column.name}". Cast it to numeric(p, s) or float8.')
        return first
