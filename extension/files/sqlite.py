"""Reads a SQLite file, in which any column may hold values of any type."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from adbc_driver_sqlite import dbapi

from oddduck.connection.workspace import Workspace
from oddduck.files.adbc import Remote
from oddduck.files.columns import STORED_POINT
from oddduck.files.file import File
from oddduck.files.loaded import Loaded, typed
from oddduck.files.store import ALL_ROWS, Rows, Store
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted, string

_TABLES = r"""SELECT schema, name FROM pragma_table_list
    WHERE schema = 'main' AND type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name"""
_COLUMNS = """SELECT t.schema, t.name, t.type = 'view', c.name,
        c.type = '' OR c.type LIKE '%char%' OR c.type LIKE '%text%' OR c.type LIKE '%clob%', c.pk
    FROM pragma_table_list({0}) AS t, pragma_table_xinfo({0}) AS c ORDER BY c.cid"""
# A key may spell its parent in another case, name no columns for the primary key, or refer to what is not there.
_REFERENCES = """SELECT 'main', t.name, f.id, f."from", 'main', coalesce(parent.name, f."table"),
        coalesce(c.name, f."to", ''), EXISTS (
            SELECT 1 FROM pragma_index_list(f."table") AS i, pragma_index_xinfo(i.name) AS x
            WHERE i."unique" AND x.name = c.name AND x.coll = 'NOCASE' COLLATE NOCASE
        )
    FROM sqlite_schema AS t, pragma_foreign_key_list(t.name) AS f
    LEFT JOIN sqlite_schema AS parent ON parent.type = 'table' AND parent.name = f."table" COLLATE NOCASE
    LEFT JOIN pragma_table_xinfo(parent.name) AS c ON coalesce(c.name = f."to" COLLATE NOCASE, c.pk = f.seq + 1)
    WHERE t.type = 'table' ORDER BY f.id DESC, f.seq"""
# A bit for each storage class. Past 2^53 a whole number does not fit among doubles.
_INTEGER, _HUGE_INTEGER, _REAL, _TEXT, _BLOB = 1, 2, 4, 8, 16
_CLASSES = f"""total(DISTINCT CASE typeof({{0}})
    WHEN 'integer' THEN iif({{0}} BETWEEN -{2**53} AND {2**53}, {_INTEGER}, {_HUGE_INTEGER})
    WHEN 'real' THEN {_REAL} WHEN 'text' THEN {_TEXT} WHEN 'blob' THEN {_BLOB} END)"""


class SQLiteFile(Store):
    def __init__(self, path: Path, file: File) -> None:
        path = path.resolve()
        # To read a file in WAL mode, SQLite makes two more beside it. Without a log, nothing is lost by not doing so.
        is_fixed = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists() and _is_in_wal_mode(path)
        self._remote = Remote(file, partial(dbapi.connect, f"{path.as_uri()}?mode=ro&immutable={is_fixed:d}"))
        super().__init__(file, self._remote.rows(_TABLES), "main")

    def read(self, space: Workspace, table: str) -> Loaded:
        names = [name for (name,) in self._remote.rows(f"SELECT name FROM pragma_table_xinfo({string(table)})")]
        return typed(space, self._copied(space, quoted(table), names, STORED_POINT), self.file)

    def stored(self, space: Workspace, table: str, columns: Sequence[str], most_rows: int = ALL_ROWS) -> str:
        return self._copied(space, f"(SELECT * FROM {quoted(table)} LIMIT {most_rows})", columns, ".")

    def _columns(self) -> Rows:
        for table in self.tables:
            with suppress(OddduckError):  # a view may name what is gone
                yield from self._remote.rows(_COLUMNS.format(string(table)))

    def _references(self) -> Rows:
        return self._remote.rows(_REFERENCES)

    def _copied(self, space: Workspace, source: str, names: Sequence[str], point: str) -> str:
        """Copy some columns. Among text, a real number is written with `point` as its decimal mark."""
        columns = [f"{quoted(name)} COLLATE BINARY" for name in names]  # only its application knows any other
        surveys = ", ".join(map(_CLASSES.format, columns))
        classes = [int(each) for each in self._remote.rows(f"SELECT {surveys} FROM {source}")[0]]
        sent: list[tuple[str, str]] = []
        joined = []
        for name, column, found in zip(names, columns, classes, strict=True):
            parts = _parts(column, found)
            received = [f"c{len(sent) + place}" for place in range(len(parts))]
            if len(parts) > 1:
                received[0] = f"replace({received[0]}::VARCHAR, '.', '{point}')"
            joined.append(f"coalesce({', '.join(received)}) AS {quoted(name)}")
            sent += parts
        # The driver takes its types from the first rows, so a made-up row goes first.
        first_row = ", ".join(f"{example} AS c{place}" for place, (example, _) in enumerate(sent))
        query = f"SELECT {first_row} UNION ALL SELECT {', '.join(sql for _, sql in sent)} FROM {source}"
        return self._remote.copied(space, query, into=f"FROM {{}} SELECT {', '.join(joined)} OFFSET 1")


def _is_in_wal_mode(path: Path) -> bool:
    with path.open("rb") as stored:
        return stored.read(20)[18:] == b"\2\2"


def _parts(column: str, classes: int) -> list[tuple[str, str]]:
    """The columns of one type each in which the values travel: for each, an example and its SQL."""
    if not classes & ~(_INTEGER | _HUGE_INTEGER):
        return [("0", column)]
    if not classes & ~(_INTEGER | _REAL):
        return [("0.0", f"CAST({column} AS REAL)")]
    if classes == _BLOB:
        return [("x'00'", column)]
    text = "''", f"iif(typeof({column}) = 'blob', quote({column}), CAST({column} AS TEXT))"
    # SQLite would round a real number to write it.
    return [("0.0", f"iif(typeof({column}) = 'real', {column}, NULL)"), text] if classes & _REAL else [text]
