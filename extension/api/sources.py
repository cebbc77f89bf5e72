"""Gives any kind of data a name that the SQL functions can read, more than once if need be."""

import os
import re
from typing import Any, Protocol, TypeAlias

import duckdb
import numpy as np
import pyarrow as pa

from oddduck.api.arrays import array_as_table
from oddduck.api.frames import as_frame, loaded, with_known_types
from oddduck.connection.workspace import Workspace, workspace
from oddduck.files.file import File
from oddduck.files.reading import matching, read_file, tables_in
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted


class Tabular(Protocol):
    """A pandas or Polars DataFrame, an Arrow table or stream, a relation, and the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class Lazy(Protocol):
    def collect_schema(self) -> Any: ...


Data: TypeAlias = str | os.PathLike[str] | File | Tabular | Lazy | np.ndarray[Any, Any]

_FILE_NAME = re.compile(
    r"(?i).*\.(csv|tsv|txt|parquet|json|jsonl|ndjson|duckdb|db|sqlite3?|xls[xmb]?|ods)(\.gz|\.zst)?", re.DOTALL
)
_HARMED_BY_ARROW = re.compile(r"HUGEINT|BIGNUM|TIME WITH TIME ZONE|INTERVAL|\bBIT\b")


def tables(source: str | os.PathLike[str] | File) -> list[File]:
    """Each table or sheet of a database or workbook, ready to be passed as `data`. Any other file is its only table."""
    with workspace() as space:
        return tables_in(space, source if isinstance(source, File) else File(source))


def as_file(data: Data, has_connection: bool) -> File | None:
    """With a connection, a text names one of its tables, unless it is a URL or names a data file that exists."""
    is_name = isinstance(data, str) and "://" not in data and not (_FILE_NAME.fullmatch(data) and matching(data))
    if is_name and has_connection:
        return None
    if isinstance(data, str | os.PathLike):
        return File(data)
    return data if isinstance(data, File) else None


def source_name(space: Workspace, data: Data, has_connection: bool, for_model: bool = False) -> str:
    if file := as_file(data, has_connection):
        return read_file(space, file, for_model)
    if isinstance(data, str):
        return data
    if isinstance(data, duckdb.DuckDBPyRelation):
        return _relation_name(space, data)
    data = array_as_table(data) if isinstance(data, np.ndarray) else as_frame(data)
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        data = data.collect()  # or each pass over the source would run the plan again
    if _can_be_read_again(data):
        return space.attach(with_known_types(data))
    if isinstance(data, loaded("pyarrow.dataset", "Scanner")):
        data = data.to_reader()  # type: ignore[union-attr]
    if hasattr(data, "__arrow_c_stream__"):
        try:
            stream = pa.RecordBatchReader.from_stream(data)
        except pa.ArrowException:
            pass  # a single column
        else:
            return space.table(f"FROM {space.attach(stream)}")
    raise OddduckError(
        f"data must be a DataFrame, an array, an Arrow table, a relation or a path, not {type(data).__name__}."
    )


def _can_be_read_again(data: object) -> bool:
    frames = loaded("pandas", "DataFrame") + loaded("polars", "DataFrame")
    return isinstance(data, (pa.Table, *frames, *loaded("pyarrow.dataset", "Dataset")))


def _relation_name(space: Workspace, relation: duckdb.DuckDBPyRelation) -> str:
    try:
        return space.attach(relation)
    except duckdb.InvalidInputException:  # it belongs to another connection, so its rows are copied
        pass
    types = [str(each) for each in relation.types]
    sent = (
        f"#{place}{'::VARCHAR' if _HARMED_BY_ARROW.search(sql_type) else ''} AS c{place}"
        for place, sql_type in enumerate(types, 1)
    )
    restored = (
        f"c{place}::{sql_type} AS {quoted(name)}"
        for place, (name, sql_type) in enumerate(zip(relation.columns, types, strict=True), 1)
    )
    stream = relation.project(", ".join(sent)).to_arrow_reader()
    return space.table(f"SELECT {', '.join(restored)} FROM {space.attach(stream)}")
