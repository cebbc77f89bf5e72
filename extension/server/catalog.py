"""Postgres's catalog of the served file, built once as plain tables.

DuckDB's own `pg_catalog` lacks much that drivers ask for, numbers types otherwise, and would list
what clients must not see.
"""

import re
from importlib.resources import files
from typing import Any

import duckdb
from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect import scalars
from oddduck.server.dialect.overloads import MACROS
from oddduck.server.guard import Path
from oddduck.server.inventory import Inventory, Relation
from oddduck.server.object_names import ObjectNames, quote_ident
from oddduck.udfs.columns.selection import folded

USER = DATABASE = "oddduck"
_FIRST_OID = 20_000


class Catalog:
    def __init__(
        self, root: duckdb.DuckDBPyConnection, cursor: duckdb.DuckDBPyConnection, inventory: Inventory
    ) -> None:
        relations, columns = [], []
        for oid, relation in enumerate(inventory.served(), _FIRST_OID):
            if described := _describe(cursor, inventory, relation):
                relations.append([oid, relation.schema, relation.served_schema, relation.name, relation.is_view])
                for number, (name, kind, nullable, *_) in enumerate(described, 1):
                    served = pg.served_as(kind)
                    is_required = nullable == "NO" and not relation.is_view
                    columns.append([oid, number, name, served.oid, served.modifier, is_required])
        signatures = [[name, ", ".join(parameters)] for name, parameters in inventory.functions.items()]
        # On a cursor of its own, where no stored macro is in reach.
        with cursor.cursor() as builder:
            builder.execute("CREATE SCHEMA memory.postgres; USE memory.postgres")
            builder.execute("SET VARIABLE file = ?", [inventory.database])
            _load(builder, "relation_list", _RELATION, relations)
            _load(builder, "column_list", _COLUMN, columns)
            _load(builder, "scalar_list", _SCALAR, list(pg.ENTRIES.values()))
            _load(builder, "function_list", {"name": "text", "arguments": "text"}, signatures)
            builder.execute((files("oddduck.server") / "catalog.sql").read_text("utf-8"))
            names = ObjectNames(builder.execute("FROM object_names").fetchall())
            scalars.define(root, names.object_id, names.object_name, quote_ident)
            builder.execute(MACROS)
            tables = builder.execute("SHOW TABLES").fetchall()
            zones = builder.execute("SELECT name FROM pg_timezone_names").fetchall()
            schemas = builder.execute("SELECT nspname FROM pg_namespace").fetchall()
        self.paths = {("memory", "postgres", name) for (name,) in tables if name.startswith(("pg_", "info"))}
        self.time_zones = {name.lower(): name for (name,) in zones}
        self.schemas = {folded(name): name for (name,) in schemas} | {"main": "public"}

    def resolve(self, path: Path) -> Path | None:
        """The table that stands in for one of `pg_catalog` or `information_schema`."""
        name = {(): path[-1], ("pg_catalog",): path[-1], ("information_schema",): "_".join(path)}.get(path[:-1])
        found = "memory", "postgres", name or ""
        return found if found in self.paths else None

    def column_type(self, name: str, stored: pg.Type) -> pg.Type:
        """The type that Postgres gives a catalog column, which drivers that read in binary expect."""
        special = next((kind for pattern, kind in _SPECIAL_COLUMNS if re.fullmatch(pattern, name)), None)
        return special if special and special.stored == stored.stored else stored


_SPECIAL_COLUMNS = [
    ("indkey|indoption", pg.INT2VECTOR),
    ("typinput|typoutput|typreceive|typsend", pg.REGPROC),
    ("typtype|typcategory|typdelim|typstorage|relkind|relpersistence|contype|conf(upd|del|match)type|prokind", pg.CHAR),
    (r"\w*(oid|relid|typid|namespace|owner|tablespace)|typelem|typarray|typbasetype|reltype|rngsubtype", pg.OID),
]
_SCALAR = {"oid": "int", "name": "text", "sql_name": "text", "array_oid": "int", "length": "int", "category": "text"}
_RELATION = {"oid": "int", "stored_schema": "text", "served_schema": "text", "name": "text", "is_view": "bool"}
_COLUMN = {"relation": "int", "number": "int", "name": "text", "type": "int", "modifier": "int", "required": "bool"}


def _describe(cursor: duckdb.DuckDBPyConnection, inventory: Inventory, relation: Relation) -> list[Any]:
    table = exp.table_(relation.name, relation.schema, inventory.database, quoted=True)
    try:
        return cursor.execute(f"DESCRIBE {table.sql('duckdb')}").fetchall()
    except duckdb.Error as error:  # a view that no longer binds
        inventory.withheld[f"{relation.served_schema}.{relation.name}"] = str(error).splitlines()[0]
        return []


def _load(cursor: duckdb.DuckDBPyConnection, table: str, types: dict[str, str], rows: list[Any]) -> None:
    columns = ", ".join(f'unnest(?::{kind}[]) AS "{name}"' for name, kind in types.items())
    values = [[row[index] for row in rows] for index in range(len(types))]
    cursor.execute(f"CREATE TABLE {table} AS SELECT {columns}", values)
