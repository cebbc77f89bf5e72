"""Reads a DuckDB file in place."""

from collections.abc import Sequence
from pathlib import Path

from oddduck.connection.workspace import Workspace
from oddduck.files.catalog import Declared, catalog_of, limited
from oddduck.files.loaded import Loaded
from oddduck.files.store import by_shortest_name
from oddduck.udfs.sqlgen.literals import quoted, string

_DECLARED_COLUMNS = """SELECT schema_name, table_name, column_name, data_type = 'VARCHAR',
        coalesce(list_contains(constraint_column_names, column_name), false)
    FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (database_name, schema_name, table_name)
    LEFT JOIN (FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY')
        USING (database_name, schema_name, table_name)
    WHERE database_name = ? ORDER BY column_index ASC"""
_REFERENCES = """SELECT schema_name, table_name, constraint_index, unnest(constraint_column_names),
        schema_name, referenced_table, unnest(referenced_column_names), false
    FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY' AND database_name = ?"""


class DuckDBFile:
    def __init__(self, space: Workspace, path: Path) -> None:
        database = next((name for at, name in space.database_files().items() if path.samefile(at)), None)
        if database is None:
            database = space.reserve("DETACH DATABASE IF EXISTS {}")
            space.rows(f"ATTACH {string(str(path.resolve()))} AS {database} (READ_ONLY)")
        found = space.rows(
            "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = ? ORDER BY ALL ASC",
            [database],
        )
        self._space, self._database, self._tables = space, database, by_shortest_name(found, "main")

    def tables(self) -> list[str]:
        return list(self._tables)

    def read(self, table: str) -> Loaded:
        return Loaded(self._space.view(f"FROM {self._path(table)}"))

    def catalog(self) -> dict[str, Declared]:
        columns, references = (self._space.rows(each, [self._database]) for each in (_DECLARED_COLUMNS, _REFERENCES))
        return catalog_of(self._tables, columns, references)

    def stored(self, table: str, columns: Sequence[str], most_rows: int | None = None) -> str:
        query = f"SELECT {', '.join(map(quoted, columns))} FROM {self._path(table)}"
        return self._space.view(limited(query, most_rows))

    def _path(self, table: str) -> str:
        return ".".join(map(quoted, (self._database, *self._tables[table])))
