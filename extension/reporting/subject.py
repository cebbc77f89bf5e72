"""What a report is about, and how its reader can query that."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import duckdb

from oddduck.api.sources import Data
from oddduck.files.file import File
from oddduck.files.reading import view_name
from oddduck.reporting.dimensions import find_field
from oddduck.udfs.columns.selection import ADDED_COLUMNS, folded
from oddduck.udfs.sqlgen.literals import quoted, string
from oddduck.workspace import Workspace


@dataclass(frozen=True)
class Subject:
    title: str
    name: str  # as the first argument of a function
    from_item: str
    parameters: Mapping[str, Any]
    command: str = ""  # runs a query from standard input, in which `name` has its meaning
    remark: str = ""

    def shown_types(self, space: Workspace, result: str) -> dict[str, str]:
        """The source's columns, but for those that `exclude` names even in part: their values stay off the page."""
        excluded = self.parameters.get("exclude")
        names = [excluded] if isinstance(excluded, str) else () if excluded is None else excluded
        types = space.types(result)
        own = (name for name in names if folded(name) not in ADDED_COLUMNS)
        withheld = ADDED_COLUMNS | {folded(find_field(types, name).column) for name in own}
        return {name: each for name, each in types.items() if folded(name) not in withheld}

    @property
    def call(self) -> str:
        given = (f"{name} => {_sql(value)}" for name, value in self.parameters.items() if value is not None)
        return f"outliers({', '.join([string(self.name), *given])})"


def _sql(value: Any) -> str:
    if isinstance(value, str):
        return string(value)
    return f"[{', '.join(map(_sql, value))}]" if hasattr(value, "__len__") else str(value)


def subject_of(space: Workspace, data: Data, source: str, parameters: Mapping[str, Any], title: str | None) -> Subject:
    if isinstance(data, str):
        is_plain = all(part.isidentifier() for part in data.split(".")) and not _is_keyword(space, data)
        return Subject(title or data, data, data if is_plain else space.named(data), parameters)
    if not isinstance(data, File):
        return Subject(title or "Outliers", "data", "data", parameters, remark="The SQL calls the table data.")
    title = title or data.table or data.name
    if not space.notes and data == File(data.path) and _reads_alike(space, str(data.path), source):
        return Subject(title, data.name, string(data.name), parameters, "oddduck sql -")
    words = ["--file", "URL" if data.is_url else data.name]
    for each in fields(File)[1:]:
        if (value := getattr(data, each.name)) != each.default:
            words += [f"--{'' if value else 'no-'}header"] if each.name == "header" else [f"--{each.name}", str(value)]
    name = view_name(data)
    from_item = quoted(name) if _is_keyword(space, name) or not name.isidentifier() else name
    return Subject(title, name, from_item, parameters, f"oddduck sql {shlex.join(words)} -")


def _is_keyword(space: Workspace, name: str) -> bool:
    found = "FROM duckdb_keywords() WHERE keyword_name = lower(?) AND keyword_category != 'unreserved'"
    return bool(space.rows(found, [name]))


def _reads_alike(space: Workspace, path: str, source: str) -> bool:
    """True if DuckDB on its own makes the same table of the file."""
    if not (Path(path).is_file() and path.endswith((".csv", ".tsv", ".json", ".parquet"))):
        return False
    digest = "SELECT count(*), sum(hash(*COLUMNS(*))) FROM {}"
    try:
        with space.connection.cursor() as cursor:  # so that a failure leaves the caller's transaction alone
            alone = Workspace(cursor, space.cleanups)
            if list(alone.types(string(path)).items()) != list(space.types(source).items()):
                return False
            return path.endswith(".parquet") or alone.rows(digest.format(string(path))) == space.rows(
                digest.format(source)
            )
    except duckdb.Error:
        return False
