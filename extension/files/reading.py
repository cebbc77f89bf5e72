"""Makes a file readable under a name, by its kind."""

import glob
import os
import re
from pathlib import Path

from oddduck.files.delimited import read_delimited
from oddduck.files.file import File, option
from oddduck.files.json import read_json
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.errors import OddduckError, listed, suggestion
from oddduck.udfs.sqlgen.literals import quoted, string
from oddduck.workspace import Workspace

_JSON = (".json", ".jsonl", ".ndjson")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def matching(pattern: str | os.PathLike[str]) -> list[Path]:
    """The file of that very name, or else those that match it as a glob."""
    path = os.path.expanduser(pattern)
    found = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    return [Path(each) for each in found]


def read_file(space: Workspace, file: File) -> str:
    if "://" in str(file.path):
        return space.view(f"FROM {string(str(file.path))}")
    paths = matching(file.path)
    if not paths:
        raise OddduckError(f"There is no file {file.path}.")
    first = paths[0]
    if first.is_dir():
        raise OddduckError(f"{first} is a folder. Name its files with a glob, such as '{first / '*.parquet'}'.")
    suffix = Path(first.name.lower().removesuffix(".gz").removesuffix(".zst")).suffix
    mark = _first_bytes(first)
    if mark[8:12] == b"DUCK":
        if len(paths) > 1:
            raise OddduckError(f"{file.path} matches {len(paths)} files. Name one DuckDB file.")
        return _database_table(space, first, file.table)
    if file.table is not None:
        raise OddduckError(f"{first} is no DuckDB file, so it has no table '{file.table}'.")
    if mark.startswith(b"PAR1") or suffix == ".parquet":
        names = ", ".join(string(glob.escape(str(path))) for path in paths)
        # When DuckDB 1.5 copies a plan, it takes each file's name for a glob again.
        keep = space.table if any(glob.escape(str(path)) != str(path) for path in paths) else space.view
        return keep(f"FROM read_parquet([{names}], union_by_name = true)")
    if suffix in _SPREADSHEETS:
        raise OddduckError(f"{first} is a spreadsheet. Save the sheet as CSV, and read that.")
    return (read_json if suffix in _JSON else read_delimited)(space, paths, file)


def _first_bytes(path: Path) -> bytes:
    if not path.is_file():  # a pipe can be read only once
        return b""
    try:
        with path.open("rb") as stored:
            return stored.read(12)
    except OSError as error:
        raise OddduckError(f"Cannot read {path}: {error.strerror}.") from None


def _database_table(space: Workspace, path: Path, wanted: str | None) -> str:
    database = next((name for at, name in space.database_files().items() if path.samefile(at)), None)
    if database is None:
        database = space.reserve("DETACH DATABASE IF EXISTS {}")
        space.rows(f"ATTACH {string(str(path.resolve()))} AS {database} (READ_ONLY)")
    found = space.rows(
        "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = ? ORDER BY ALL ASC",
        [database],
    )
    tables = {name if schema == "main" else f"{schema}.{name}": (schema, name) for schema, name in found}
    if not tables:
        raise OddduckError(f"{path} holds no tables.")
    if wanted is None and len(tables) > 1:
        raise OddduckError(f"{path} holds the tables {listed(tables)}. Choose one with {option('table', 'NAME')}.")
    for shown, (schema, name) in tables.items():
        if wanted is None or folded(wanted) in (folded(shown), folded(f"{schema}.{name}")):
            return space.view(f"FROM {quoted(database)}.{quoted(schema)}.{quoted(name)}")
    raise OddduckError(f"{path} has no table '{wanted}'.{suggestion(str(wanted), tables)}")


def view_name(file: File) -> str:
    """What `oddduck sql --file` calls the file: a name that needs no quotes within a string."""
    stem = file.table or Path(file.path).name.partition(".")[0]
    return re.sub(r"\W+", "_", stem).strip("_") or "data"
