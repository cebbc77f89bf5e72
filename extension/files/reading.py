"""Makes a file or a database's table readable under a name, by its kind."""

import glob
import os
import re
from dataclasses import replace
from pathlib import Path

from oddduck.connection.workspace import Workspace
from oddduck.files.delimited import read_delimited
from oddduck.files.duckdb_file import DuckDBFile
from oddduck.files.file import File
from oddduck.files.json import read_json
from oddduck.files.loaded import Loaded
from oddduck.files.store import Store
from oddduck.udfs.errors import OddduckError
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
    if file.table is None and (store := store_of(space, file)):
        return [replace(file, table=name) for name in store.tables]
    return [file]


def read_file(space: Workspace, file: File, for_model: bool = False) -> str:
    loaded = load(space, file)
    return loaded.plain if for_model and loaded.plain else loaded.table


def load(space: Workspace, file: File) -> Loaded:
    if store := store_of(space, file):
        return store.read(space, store.chosen(file.table))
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


def store_of(space: Workspace, file: File) -> Store | None:
    """Open the file, if it is a database or workbook. The drivers are imported only when they are needed."""
    if _POSTGRES.match(str(file.path)):
        from oddduck.files.postgres import Postgres

        return Postgres(file)
    if file.is_url:
        return None
    first, *others = _paths(file)
    mark = _first_bytes(first)
    is_duckdb, is_sqlite = mark[8:12] == b"DUCK", mark == b"SQLite format 3\0"
    if not (is_duckdb or is_sqlite or mark.startswith(_WORKBOOK_MARKS)):
        return None
    if others:
        raise OddduckError(f"{file.shown} matches {len(others) + 1} files. Name one database or workbook.")
    if is_duckdb:
        return DuckDBFile(space, first, file)
    if is_sqlite:
        from oddduck.files.sqlite import SQLiteFile

        return SQLiteFile(first, file)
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


def view_name(file: File) -> str:
    """What `oddduck sql --file` calls the file: a name that needs no quotes within a string."""
    return re.sub(r"\W+", "_", file.table or file.name.partition(".")[0]).strip("_") or "data"
