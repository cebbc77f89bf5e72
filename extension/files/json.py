"""Reads JSON records: an array, one to a line, or an array inside one object."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
from duckdb.sqltypes import DuckDBPyType

from oddduck.files.columns import conversions
from oddduck.files.file import File
from oddduck.files.spellings import applied, tidied
from oddduck.files.text import plain_copy, text_of
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted, string
from oddduck.workspace import Workspace, cause


def read_json(space: Workspace, paths: Sequence[Path], file: File) -> str:
    table = space.table(" UNION ALL BY NAME ".join(_records(space, path, file) for path in paths))
    texts = [name for name, sql_type in space.types(table).items() if sql_type == "VARCHAR"]
    if chosen := conversions(space, table, texts, file, delimiter=""):
        values = ", ".join(f"{applied(sql, name)} AS {quoted(name)}" for name, sql in chosen.items())
        return space.table(f"SELECT * REPLACE ({values}) FROM {table}")
    return table


def _records(space: Workspace, path: Path, file: File) -> str:
    """A query for the records, with nested objects spread over columns."""
    with text_of(path, file.encoding) as text:
        copy = plain_copy(space, text)
    if not copy.stat().st_size:
        raise OddduckError(f"{path} is empty.")
    try:
        # Formats that fit nothing keep dates as text: DuckDB would guess whether day or month comes first.
        table = space.table(
            f"""FROM read_json(
                {string(str(copy))}, sample_size = -1, hive_partitioning = false,
                map_inference_threshold = -1, field_appearance_threshold = 0,
                dateformat = 'never %Y', timestampformat = 'never %Y'
            )"""
        )
    except duckdb.InvalidInputException as error:
        raise OddduckError(cause(error).replace(str(copy), str(path))) from None
    arrays = [name for name, each in space.types(table).items() if each.startswith("STRUCT") and each.endswith("[]")]
    if len(arrays) == 1 and space.value(f"SELECT count(*) FROM {table}") == 1:
        table = f"(SELECT unnest({quoted(arrays[0])}, max_depth := 2) FROM {table})"
    records = space.connection.sql(f"FROM {table}")
    fields = (
        leaf for each in zip(records.columns, records.types, strict=True) for leaf in _leaves([], *each, file.null)
    )
    return f"SELECT {', '.join(fields)} FROM {table} AS record"


def _leaves(parents: list[str], name: str, sql_type: DuckDBPyType, null: str | None) -> Iterator[str]:
    path = [*parents, name]
    if sql_type.id == "struct":
        for child, child_type in sql_type.children:
            assert isinstance(child_type, DuckDBPyType)
            yield from _leaves(path, child, child_type, null)
        return
    value = f"record.{quoted(path[0])}" + "".join(f"[{string(each)}]" for each in path[1:])
    if str(sql_type) == "JSON":  # a field that mixes numbers and text
        value = f"{value} ->> '$'"
    if str(sql_type) in ("JSON", "VARCHAR"):
        value = tidied(value, null)
    yield f"{value} AS {quoted('.'.join(path))}"
