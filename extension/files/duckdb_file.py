"""Reads a DuckDB file in place."""

from pathlib import Path

from oddduck.connection.workspace import Workspace
from oddduck.files.file import File
from oddduck.files.loaded import Loaded
from oddduck.files.store import Rows, Store
from oddduck.udfs.sqlgen.literals import quoted, string

_TABLES = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = ? ORDER BY ALL ASC"
_COLUMNS = """SELECT schema_name, table_name, c.table_oid IN (SELECT view_oid FROM duckdb_views()), column_name,
        data_type = 'VARCHAR', coalesce(list_contains(constraint_column_names, column_name), false)
    FROM duckdb_columns() AS c LEFT JOIN (FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY')
        USING (database_name, schema_name, table_name)
    WHERE database_name = ? AND column_name IS NOT NULL ORDER BY column_index ASC"""
_REFERENCES = """SELECT schema_name, table_name, constraint_index, unnest(constraint_column_names),
        schema_name, referenced_table, unnest(referenced_column_names), false
    FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY' AND database_name = ?"""


class DuckDBFile(Store):
    def __init__(self, space: Workspace, path: Path, file: File) -> None:
        database = next((name for at, name in space.database_files().items() if path.samefile(at)), None)
        if database is None:
            database = space.reserve("DETACH DATABASE IF EXISTS {}")
            space.rows(f"ATTACH {string(str(path.resolve()))} AS {database} (READ_ONLY)")
        self._space, self._database = space, database
        super().__init__(file, space.rows(_TABLES, [database]), "main")

    def read(self, space: Workspace, table: str) -> Loaded:
        return Loaded(space.view(f"FROM {quoted(self._database)}.{self._path(table)}"))

    def _columns(self) -> Rows:
        return self._space.rows(_COLUMNS, [self._database])

    def _references(self) -> Rows:
        return self._space.rows(_REFERENCES, [self._database])
