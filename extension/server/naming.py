"""Rewrites names: `public`, Postgres's catalog, the session's facts and the arguments that name tables."""

import re

from pg_mimic.errors import PgError
from sqlglot import exp

from oddduck.server.catalog import DATABASE, USER, Catalog
from oddduck.server.errors import unsupported
from oddduck.server.guard import names_a_table, split_name
from oddduck.server.inventory import Inventory
from oddduck.server.parameters import array_items, cast, constant
from oddduck.server.parsing import OWN, call
from oddduck.server.settings import Settings
from oddduck.udfs.columns.selection import folded

_FACTS: dict[type[exp.Expr], str] = {
    exp.CurrentCatalog: DATABASE,
    exp.CurrentDatabase: DATABASE,
    exp.CurrentRole: USER,
    exp.CurrentUser: USER,
    exp.SessionUser: USER,
}


class Naming:
    def __init__(self, inventory: Inventory, catalog: Catalog, settings: Settings) -> None:
        self._inventory = inventory
        self._catalog = catalog
        self._settings = settings
        self._search_path = [name for name in settings.search_path() if name in catalog.schemas] or ["public"]

    def rewrite(self, node: exp.Expr) -> exp.Expr | None:
        if type(node) in _FACTS:
            return exp.Literal.string(_FACTS[type(node)])
        if isinstance(node, exp.CurrentSchema):
            return exp.Literal.string(self._catalog.schemas[self._search_path[0]])
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            if path := self._real_path([part.name for part in node.parts], node):
                node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this.copy()))
                for key, part in zip(("catalog", "db", "this"), path, strict=True):
                    node.set(key, exp.to_identifier(part, quoted=True))
        elif isinstance(node, exp.Column) and folded(node.db) in self._catalog.schemas:
            node.set("db", None)
            node.set("catalog", None)
        elif isinstance(node, exp.Bracket) and folded(node.this.name) in ("indoption", "i_indoption"):
            return exp.Literal.number(0)  # drivers both subscript this vector of zeros and read it as text
        elif isinstance(node, exp.Cast):
            return self._object_identifier(node)
        elif isinstance(node, exp.Anonymous):
            return self._function(node)
        return None

    def _real_path(self, parts: list[str], place: exp.Expr) -> tuple[str, ...] | None:
        """DuckDB's name for a table, unless the client's will do as it is."""
        path = tuple(folded(part) for part in parts)
        path = path[1:] if len(path) == 3 and path[0] == DATABASE else path
        if len(path) == 1 and _is_cte(path[0], place):
            return None
        paths = [(schema, *path) for schema in self._search_path] if len(path) == 1 else []
        for relation in filter(None, map(self._inventory.resolve, [*paths, path])):
            return self._inventory.database, relation.schema, relation.name
        return self._catalog.resolve(path)

    def _function(self, node: exp.Anonymous) -> exp.Expr | None:
        name = folded(node.name)
        if name in self._inventory.functions:
            node.set("this", name)  # one spelling, for the cache
            self._arguments(node, self._inventory.functions[name])
            if isinstance(node.parent, exp.Table):
                node.parent.set("db", None)
                node.parent.set("catalog", None)
        elif name == "pg_partition_ancestors" and len(node.expressions) == 1:  # a table is its only one
            oid = cast(node.expressions[0], "BIGINT")
            return call("generate_series", oid, oid.copy()) if isinstance(node.parent, exp.Table) else oid
        elif name in (OWN + "pg_table_is_visible", OWN + "current_schemas"):
            node.append("expressions", constant([self._catalog.schemas[each] for each in self._search_path], 0))
        elif name == "pg_backend_pid":
            return exp.Literal.number(self._settings.process_id)
        elif name == OWN + "version":
            return exp.Literal.string(f"PostgreSQL {self._settings['server_version']}")
        elif name == OWN + "current_setting" and node.expressions and _uncast(node.expressions[0]).is_string:
            setting = _uncast(node.expressions[0]).name
            is_excused = node.expressions[1:] == [exp.true()] and setting not in self._settings
            return cast(exp.null() if is_excused else exp.Literal.string(self._settings[setting]), "VARCHAR")
        elif name in (OWN + "current_setting", OWN + "set_config"):
            raise unsupported("Use SET and SHOW for settings.")
        return None

    def _arguments(self, node: exp.Anonymous, parameters: list[str]) -> None:
        for position, argument in enumerate(list(node.expressions)):
            is_named = isinstance(argument, exp.Kwarg | exp.PropertyEQ)
            value = argument.expression if is_named else argument
            if names_a_table(parameters, position, argument.this.name if is_named else None):
                value.replace(self._table_argument(value))
            elif value.is_string and re.fullmatch(r"-?\d+(\.\d+)?", value.name):  # an untyped parameter
                value.replace(exp.Literal.number(value.name))
            elif value.is_string and value.name.startswith("{"):
                value.replace(constant(array_items(value.name), 0))

    def _table_argument(self, value: exp.Expr) -> exp.Expr:
        value = _uncast(value)
        if isinstance(value, exp.Column):
            parts = [part.name for part in value.parts]
        elif value.is_string:
            parts = split_name(value.name)
        else:
            return value.copy()  # for the guard to refuse
        path = self._real_path(parts, value) or parts
        return exp.Literal.string(".".join(exp.to_identifier(part, quoted=True).sql("duckdb") for part in path))

    def _object_identifier(self, node: exp.Cast) -> exp.Expr | None:
        """Postgres's `reg` types are a number and a name at once: here, each gives the other."""
        kind, value = node.to.sql().lower(), node.this
        if kind in ("oid", "xid"):
            return cast(value, "BIGINT")
        if value.name == "indkey" and node.to.is_type("text", "varchar"):  # a vector, as Postgres writes it
            return call("array_to_string", value, exp.Literal.string(" "))
        if kind == "regproc":
            return value
        if kind not in ("regclass", "regtype", "regnamespace"):
            return None
        value = _uncast(value) if _uncast(value).is_string else value
        if not value.is_string:
            is_for_number = isinstance(node.parent, exp.Cast) and node.parent.to.sql().lower() == "oid"
            if is_for_number:
                return call(OWN + "object_id", exp.Literal.string(kind), value)
            return call(OWN + "object_name", value)
        oid = int(value.name) if value.name.isdecimal() else self._catalog.oid(kind, value.name)
        if oid is None:
            raise PgError("42P01" if kind == "regclass" else "42704", f'"{value.name}" does not exist')
        return exp.Literal.number(oid)


def _uncast(value: exp.Expr) -> exp.Expr:
    """Drivers cast even the constants that are needed before the query runs."""
    while isinstance(value, exp.Cast | exp.Paren):
        value = value.this
    return value


def _is_cte(name: str, place: exp.Expr) -> bool:
    """A CTE is seen by its query and by later CTEs, and under RECURSIVE by all."""
    while (parent := place.parent) is not None:
        if isinstance(parent, exp.With):
            ctes = parent.expressions if parent.args.get("recursive") else parent.expressions[: place.index]
        else:
            ctes = parent.ctes if isinstance(parent, exp.Query) and not isinstance(place, exp.With) else []
        if any(folded(cte.alias) == name for cte in ctes):
            return True
        place = parent
    return False
