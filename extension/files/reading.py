"""Makes a file or a database's table readable under a name, by its kind."""

import glob
import os
import re
from dataclasses import replace
from pathlib import Path

from oddduck.connection.workspace import Workspace
from oddduck.files.catalog import Database
from oddduck.files.delimited import read_delimited
from oddduck.files.duckdb_file import DuckDBFile
from oddduck.files.file import File, option
from oddduck.files.json import read_json
from oddduck.files.loaded import Loaded
from oddduck.files.store import Store
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.errors import OddduckError, listed, suggestion
from oddduck.udfs.sqlgen.literals import string

_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a ZIP file; Excel's older container
_POSTGRES = re.compile(r"(?i)postgres(ql)?(\+\w+)?://")


def matching(pattern: str | os.PathLike[str]) -> list[Path]:
    """The file of that very name, or else those that match it as a glob."""
    path = os.path.expanduser(pattern)
    found = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    return [Path(each) for each in found]


def tables_in(space: Workspace, file: File) -> list[File]:
    """The file itself, or one for each table of a database or workbook of which none is chosen."""
    if file.table is None and (store := _store(space, file)):
        return [replace(file, table=name) for name in _tables(store, file)]
    return [file]


def database_of(space: Workspace, file: File) -> Database | None:
    """The database that holds the file's table, if one does."""
    store = None if file.table is None else _store(space, file, opens_workbooks=False)
    return store if isinstance(store, Database) else None


def read_file(space: Workspace, file: File, for_model: bool = False) -> str:
    loaded = load(space, file)
    return loaded.plain if for_model and loaded.plain else loaded.table


def load(space: Workspace, file: File) -> Loaded:
    if store := _store(space, file):
        return store.read(chosen_table(_tables(store, file), file))
    if file.table is not None:
        raise OddduckError(f"{file.shown} is no database or workbook, so it has no table '{file.table}'.")
    if file.is_url:
        return Loaded(space.view(f"FROM {string(str(file.path))}"))
    paths = _paths(file)
    suffix = Path(paths[0].name.lower().removesuffix(".gz").removesuffix(".zst")).suffix
    if _first_bytes(paths[0]).startswith(b"PAR1") or suffix == ".parquet":
        names = ", ".join(string(glob.escape(str(path))) for path in paths)
        # When DuckDB 1.5 copies a plan, it takes each file's name for a glob again.
        keep = space.table if any(glob.escape(str(path)) != str(path) for path in paths) else space.view
        return Loaded(keep(f"FROM read_parquet([{names}], union_by_name = true)"))
    return (read_json if suffix in _JSON else read_delimited)(space, paths, file)


def _paths(file: File) -> list[Path]:
    paths = matching(file.path)
    if not paths:
        raise OddduckError(f"There is no file {file.shown}.")
    if (first := paths[0]).is_dir():
        raise OddduckError(f"{first} is a folder. Name its files with a glob, such as '{first / '*.parquet'}'.")
    return paths


def _store(space: Workspace, file: File, opens_workbooks: bool = True) -> Store | None:
    """The drivers are imported only when they are needed."""
    if _POSTGRES.match(str(file.path)):
        from oddduck.files.postgres import Postgres

        return Postgres(space, file)
    if file.is_url:
        return None
    first, *others = _paths(file)
    mark = _first_bytes(first)
    is_duckdb, is_sqlite = mark[8:12] == b"DUCK", mark == b"SQLite format 3\0"
    if not (is_duckdb or is_sqlite or (opens_workbooks and mark.startswith(_WORKBOOK_MARKS))):
        return None
    if others:
        raise OddduckError(f"{file.shown} matches {len(others) + 1} files. Name one database or workbook.")
    if is_duckdb:
        return DuckDBFile(space, first)
    if is_sqlite:
        from oddduck.files.sqlite import SQLiteFile

        return SQLiteFile(space, first, file)
    from oddduck.files.workbook import Workbook

    return Workbook(space, first, file)


def _first_bytes(path: Path) -> bytes:
    if not path.is_file():  # a pipe can be read only once
        return b""
    try:
        with path.open("rb") as stored:
            return stored.read(16)
    except OSError as error:
        raise OddduckError(f"Cannot read {path}: {error.strerror}.") from None


def _tables(store: Store, file: File) -> list[str]:
    if not (tables := store.tables()):
        raise OddduckError(f"{file.shown} holds no tables.")
    return tables


def chosen_table(tables: list[str], file: File) -> str:
    if file.table is None:
        if len(tables) > 1:
            remedy = f"Choose one with {option('table', 'NAME')}."
            raise OddduckError(f"{file.shown} holds the tables {listed(tables)}. {remedy}")
        return tables[0]
    if file.table in tables:
        return file.table
    for name in tables:
        if folded(file.table) in (folded(schema + name) for schema in ("", "main.", "public.")):
            return name
    raise OddduckError(f"{file.shown} has no table '{file.table}'.{suggestion(file.table, tables)}")


def view_name(file: File) -> str:
    """What `oddduck sql --file` calls the file: a name that needs no quotes within a string."""
    return re.sub(r"\W+", "_", file.table or file.name.partition(".")[0]).strip("_") or "data"
