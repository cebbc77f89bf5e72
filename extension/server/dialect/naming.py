"""Rewrites names: `public`, Postgres's catalog, the session's facts and the arguments that name tables."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.catalog import DATABASE, Catalog
from oddduck.server.dialect.casts import list_of_constants
from oddduck.server.dialect.constants import constant_text, required_text
from oddduck.server.dialect.literals import array_items
from oddduck.server.dialect.nodes import call, cast, own, string
from oddduck.server.dialect.scopes import Column, Scope
from oddduck.server.errors import unsupported
from oddduck.server.guard import names_a_table, split_name
from oddduck.server.inventory import Inventory
from oddduck.server.settings import Settings
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.sqlgen.literals import quoted


class Naming:
    def __init__(self, inventory: Inventory, catalog: Catalog, settings: Settings) -> None:
        self.effects: list[Callable[[], None]] = []  # what the query does to the settings, once it runs
        self.inventory = inventory
        self._catalog = catalog
        self._settings = settings
        self._search_path = [name for name in settings.search_path() if name in catalog.schemas] or ["public"]

    def real_path(self, parts: list[str], scope: Scope) -> tuple[str, ...] | None:
        """DuckDB's name for a table, unless the client's will do as it is."""
        path = tuple(folded(part) for part in parts)
        path = path[1:] if len(path) == 3 and path[0] == DATABASE else path
        if len(path) == 1 and scope.cte(path[0]) is not None:
            return None
        paths = [(schema, *path) for schema in self._search_path] if len(path) == 1 else []
        for relation in filter(None, map(self.inventory.resolve, [*paths, path])):
            return self.inventory.database, relation.schema, relation.name
        return self._catalog.resolve(path)

    def settings_table(self, table: exp.Expr, scope: Scope) -> exp.Expr | None:
        """The rows of `pg_settings`, if that is the table."""
        if not isinstance(table, exp.Table) or folded(table.name) != "pg_settings":
            return None
        if self.real_path([part.name for part in table.parts], scope) != self._catalog.resolve(("pg_settings",)):
            return None
        rows = exp.values(self._settings.listed(), "settings", ["name", "setting", "reset_val"])
        alias = table.args.get("alias") or exp.TableAlias(this=table.this)
        return exp.Subquery(this=exp.select("*").from_(rows), alias=alias, joins=table.args.get("joins"))

    def catalog_columns(self, path: tuple[str, ...], columns: list[Column]) -> list[Column]:
        """The columns of a table, with the types that only Postgres's catalog has."""
        if path not in self._catalog.paths:
            return columns
        return [Column(each.name, self._catalog.column_type(each.name, each.type)) for each in columns]

    def drop_schema(self, column: exp.Column) -> None:
        if folded(column.db) in self._catalog.schemas:
            column.set("db", None)
            column.set("catalog", None)

    def with_facts(self, query: exp.Expr) -> exp.Expr:
        """Give the macros those facts of the session that they ask for."""
        facts: dict[str, Callable[[], exp.Expr]] = {
            "clock": lambda: call("now"),
            "now": lambda: own("now", self._settings.transaction_start()),
            "process_id": lambda: exp.Literal.number(self._settings.process_id),
            "search_path": lambda: exp.convert([self._catalog.schemas[each] for each in self._search_path]),
            "server_version": lambda: string(self._settings["server_version"]),
        }
        for node in list(query.find_all(exp.Placeholder)):
            if node.name in facts:
                node.replace(facts[node.name]())
        return query

    def setting_call(self, node: exp.Expr) -> exp.Expr | None:
        """Translate `current_setting` and `set_config`."""
        name, arguments = folded(node.name) if isinstance(node, exp.Anonymous) else "", node.expressions
        if name == "current_setting" and arguments:
            setting = required_text(arguments[0], "The name of a setting", "jit")
            is_excused = arguments[1:] == [exp.true()] and setting not in self._settings
            return cast(string(None if is_excused else self._settings[setting]), pg.TEXT)
        return self._set_config(*arguments) if name == "set_config" and len(arguments) == 3 else None

    def call_arguments(self, function: exp.Anonymous, scope: Scope) -> None:
        """Settle the arguments of one of oddduck's functions that drivers and Postgres's SQL write as strings."""
        function.set("this", folded(function.name))  # one spelling, for the cache
        parameters = self.inventory.functions[function.name]
        for position, argument in enumerate(list(function.expressions)):
            is_named = isinstance(argument, exp.Kwarg | exp.PropertyEQ)
            value = argument.expression if is_named else argument
            if names_a_table(parameters, position, argument.this.name if is_named else None):
                value.replace(self._table_argument(value, scope))
            elif value.is_string and re.fullmatch(r"-?\d+(\.\d+)?", value.name):  # an untyped parameter
                value.replace(exp.Literal.number(value.name))
            elif value.is_string and value.name.startswith("{"):
                value.replace(_struct(value.name) or list_of_constants(array_items(value.name), pg.TEXT))

    def _table_argument(self, value: exp.Expr, scope: Scope) -> exp.Expr:
        if value.meta.get("is_awaited"):
            raise unsupported("This driver asks for the columns before it sends the table's name. Write the name out.")
        if isinstance(value, exp.Column):
            parts = [part.name for part in value.parts]
        elif (text := constant_text(value)) is not None:
            parts = split_name(text)
        else:
            return value.copy()  # for the guard to refuse
        path = self.real_path(parts, scope) or parts
        return string(".".join(map(quoted, path)))

    def _set_config(self, name: exp.Expr, value: exp.Expr, is_local: exp.Expr) -> exp.Expr:
        select = name.parent_select
        if select is None or select.parent or set(filter(select.args.get, select.args)) != {"expressions"}:
            raise unsupported("set_config must stand in a SELECT with no other clause on this server.")
        setting = required_text(name, "The name of a setting", "jit")
        text = required_text(value, "The value of a setting", self._settings[setting])
        if not isinstance(is_local, exp.Boolean):
            raise unsupported("The last argument of set_config must be true or false on this server.")
        self.effects.append(partial(self._settings.set, setting, text, is_local.this))
        return cast(string(self._settings.checked(setting, text)), pg.TEXT)


def _struct(text: str) -> exp.Expr | None:
    """A JSON object of strings, which is how a driver can send `roles`."""
    with suppress(ValueError):
        if (members := json.loads(text)) and all(isinstance(each, str) for each in members.values()):
            pairs = [exp.PropertyEQ(this=string(key), expression=string(each)) for key, each in members.items()]
            return exp.Struct(expressions=pairs)
    return None
