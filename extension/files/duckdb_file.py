"""Reads a DuckDB file in place."""

from pathlib import Path

from oddduck.files.loaded import Loaded
from oddduck.files.store import by_shortest_name
from oddduck.udfs.sqlgen.literals import quoted, string
from oddduck.workspace import Workspace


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
        return Loaded(self._space.view(f"FROM {'.'.join(map(quoted, (self._database, *self._tables[table])))}"))
