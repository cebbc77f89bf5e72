"""Reads JSON records: an array, one to a line, or an array inside one object."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import duckdb
from duckdb.sqltypes import DuckDBPyType

from oddduck.connection.workspace import Workspace, cause
from oddduck.files.columns import STORED_POINT
from oddduck.files.file import File
from oddduck.files.loaded import Loaded, typed
from oddduck.files.text import lines_of, plain_copy
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted, string

_USUAL_OBJECT = 1 << 24  # bytes, as DuckDB has it
_LARGEST_OBJECT = (1 << 32) - 1  # the most that DuckDB takes
_LONG_NUMBER = re.compile(r"[1-9][0-9.]{18}")
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|(-?\d[\d.]{18,}+)(?![eE])|[-\d.eE+]+')


def read_json(space: Workspace, paths: Sequence[Path], file: File) -> Loaded:
    return typed(space, space.table(" UNION ALL BY NAME ".join(_records(space, path, file) for path in paths)), file)


def _records(space: Workspace, path: Path, file: File) -> str:
    """A query for the records, with nested objects spread over columns."""
    with closing(lines_of(path, file.encoding)) as lines, plain_copy(map(_long_numbers_quoted, lines)) as copy:
        if not copy.stat().st_size:
            raise OddduckError(f"{path} is empty.")
        try:
            table = _parsed(space, copy)
        except duckdb.InvalidInputException as error:
            raise OddduckError(cause(error).replace(str(copy), str(path))) from None
    arrays = [name for name, each in space.types(table).items() if each.startswith("STRUCT") and each.endswith("[]")]
    if len(arrays) == 1 and space.value(f"SELECT count(*) FROM {table}") == 1:
        table = f"(SELECT unnest({quoted(arrays[0])}, max_depth := 2) FROM {table})"
    records = space.connection.sql(f"FROM {table}")
    fields = (leaf for each in zip(records.columns, records.types, strict=True) for leaf in _leaves([], *each))
    return f"SELECT {', '.join(fields)} FROM {table} AS record"


def _long_numbers_quoted(line: str) -> str:
    """Quote the numbers that DuckDB would round to doubles. As text they get a type that holds them."""

    def kept(token: re.Match[str]) -> str:
        number = token[1]
        is_rounded = number and number.count(".") < 2 and Decimal(number) != Decimal(repr(float(number)))
        return f'"{number}"' if is_rounded else token[0]

    return _STRING_OR_NUMBER.sub(kept, line) if _LONG_NUMBER.search(line) else line


def _parsed(space: Workspace, copy: Path) -> str:
    def reader(largest_object: int) -> str:
        # Formats that fit nothing keep dates as text: DuckDB would guess whether day or month comes first.
        return f"""FROM read_json(
            {string(str(copy))}, sample_size = -1, hive_partitioning = false, maximum_object_size = {largest_object},
            map_inference_threshold = -1, field_appearance_threshold = 0,
            dateformat = 'never %Y', timestampformat = 'never %Y'
        )"""

    # Each thread takes twice the largest object, so room for the whole file is made only if it is needed.
    try:
        return space.table(reader(_USUAL_OBJECT))
    except duckdb.InvalidInputException as error:
        if "maximum_object_size" not in str(error):
            raise
    return space.table(reader(min(copy.stat().st_size + 1000, _LARGEST_OBJECT)))


def _leaves(parents: list[str], name: str, sql_type: DuckDBPyType) -> Iterator[str]:
    path = [*parents, name]
    if sql_type.id == "struct":
        for child, child_type in sql_type.children:
            assert isinstance(child_type, DuckDBPyType)
            yield from _leaves(path, child, child_type)
        return
    value = f"record.{quoted(path[0])}" + "".join(f"[{string(each)}]" for each in path[1:])
    if str(sql_type) == "JSON":  # a field that mixes numbers and text
        text = f"({value} ->> '$')"
        value = f"if(json_type({value}) = 'DOUBLE', replace({text}, '.', '{STORED_POINT}'), {text})"
    yield f"{value} AS {quoted('.'.join(path))}"
