"""Rewrites names: `public`, Postgres's catalog, the session's facts and the arguments that name tables."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.catalog import DATABASE, USER, Catalog
from oddduck.server.dialect import dates
from oddduck.server.dialect.casts import convert, list_of_constants, to_precision
from oddduck.server.dialect.constants import constant_integer, constant_text, required_text
from oddduck.server.dialect.literals import array_items
from oddduck.server.dialect.nodes import OWN, call, cast, own, string, typed
from oddduck.server.dialect.scopes import Column, Scope
from oddduck.server.errors import unsupported
from oddduck.server.guard import names_a_table, split_name
from oddduck.server.inventory import Inventory
from oddduck.server.settings import Settings
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.sqlgen.literals import quoted

_KEYWORDS: dict[type[exp.Expr], str] = {
    exp.CurrentCatalog: "current_database",
    exp.CurrentDate: "current_date",
    exp.CurrentSchema: "current_schema",
    exp.CurrentTimestamp: "now",
    exp.CurrentUser: "user",
    exp.Localtime: "localtime",
    exp.Localtimestamp: "localtimestamp",
    exp.SessionUser: "user",
}
_CLOCKS = {
    **dict.fromkeys(["now", "current_timestamp", "transaction_timestamp"], pg.TIMESTAMPTZ),
    "current_date": pg.DATE,
    "localtime": pg.TIME,
    "localtimestamp": pg.TIMESTAMP,
}
_NEEDS_SEARCH_PATH = {
    OWN + name for name in ("current_schemas", "object_id", "pg_table_is_visible", "to_regclass", "to_regtype")
}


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

    def add_search_path(self, query: exp.Expr) -> None:
        schemas = [self._catalog.schemas[each] for each in self._search_path]
        for node in list(query.find_all(exp.Anonymous)):
            if node.name in _NEEDS_SEARCH_PATH and not node.meta.get("has_search_path"):
                node.meta["has_search_path"] = True
                node.append("expressions", list_of_constants(schemas, pg.TEXT))

    def session_fact(self, node: exp.Expr) -> exp.Expr | None:
        is_bare_word = isinstance(node, exp.Column) and not node.table and not node.this.args.get("quoted")
        if is_bare_word and folded(node.name) in ("user", "current_role"):
            return _name(USER)
        if isinstance(node, exp.Anonymous):
            return self._function(folded(node.name), list(node.expressions))
        return self._function(_KEYWORDS[type(node)], list(node.iter_expressions())) if type(node) in _KEYWORDS else None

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

    def _function(self, name: str, arguments: list[exp.Expr]) -> exp.Expr | None:
        if name in _CLOCKS:
            now = convert(typed(own("now", self._settings.transaction_start()), pg.TIMESTAMPTZ), _CLOCKS[name])
            return to_precision(now, constant_integer(arguments[0]) or 0) if arguments else now
        if name in ("statement_timestamp", "clock_timestamp"):
            return typed(call("now"), pg.TIMESTAMPTZ)
        if name == "age" and len(arguments) == 1:
            return dates.FUNCTIONS[name](self._function("current_date", []), *arguments)
        if name in ("user", "current_user", "session_user", "current_database"):
            return _name(DATABASE if name == "current_database" else USER)
        if name == "current_schema":
            return _name(self._catalog.schemas[self._search_path[0]])
        if name == "pg_backend_pid":
            return cast(exp.Literal.number(self._settings.process_id), pg.INT4)
        if name == "version":
            return cast(string(f"PostgreSQL {self._settings['server_version']}"), pg.TEXT)
        if name == "current_setting" and arguments:
            setting = required_text(arguments[0], "The name of a setting", "jit")
            is_excused = arguments[1:] == [exp.true()] and setting not in self._settings
            return cast(string(None if is_excused else self._settings[setting]), pg.TEXT)
        if name == "set_config" and len(arguments) == 3:
            return self._set_config(*arguments)
        if name == "pg_partition_ancestors" and len(arguments) == 1:  # a table is its only one
            return typed(call("unnest", exp.Array(expressions=[convert(arguments[0], pg.REGCLASS)])), pg.REGCLASS)
        return None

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


def _name(text: str) -> exp.Expr:
    return cast(string(text), pg.NAME)


def _struct(text: str) -> exp.Expr | None:
    """A JSON object of strings, which is how a driver can send `roles`."""
    with suppress(ValueError):
        if (members := json.loads(text)) and all(isinstance(each, str) for each in members.values()):
            pairs = [exp.PropertyEQ(this=string(key), expression=string(each)) for key, each in members.items()]
            return exp.Struct(expressions=pairs)
    return None
