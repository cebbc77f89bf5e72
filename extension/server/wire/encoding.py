"""Turns results into the bytes that Postgres would send, a column at a time.

DuckDB writes each value as text or as a plain number, and Arrow joins those into messages.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.byte_arrays import BYTES, buffers, from_offsets, masked
from oddduck.server.dialect.nodes import call, cast, each_item, own, typed
from oddduck.server.dialect.output import text_of
from oddduck.server.dialect.parsing import render
from oddduck.server.wire.numerics import binary_numerics

_BINARY_MACROS = {
    pg.DATE.oid: "binary_date",
    pg.TIMESTAMP.oid: "binary_timestamp",
    pg.TIMESTAMPTZ.oid: "binary_timestamp",
    pg.INTERVAL.oid: "binary_interval",
    pg.UUID.oid: "binary_uuid",
}


@lru_cache(4096)
def selection(column: str, kind: pg.Type, is_binary: bool, is_utc: bool) -> str:
    """The SQL that gives what `values` takes."""
    value = typed(exp.column(column), kind)
    if is_binary:
        return render(_for_binary(value, kind))
    return render(own("utc_text", value) if is_utc and kind == pg.TIMESTAMPTZ else text_of(value))


def values(column: pa.Array, kind: pg.Type, is_binary: bool) -> pa.Array:
    """The bytes of each value, or NULL."""
    if is_binary and kind.element:
        return _binary_arrays(column, kind.element, first_index=int(not kind.among(pg.INT2VECTOR)))
    if is_binary and kind.among(pg.NUMERIC):
        return masked(from_offsets(*binary_numerics(*buffers(column.cast(BYTES)))), column.is_valid())
    if pa.types.is_primitive(column.type):
        numbers = (column.fill_null(0) if column.null_count else column).to_numpy()
        return masked(_fixed_width(numbers.astype(numbers.dtype.newbyteorder(">"))), column.is_valid())
    return column.cast(BYTES)


def data_rows(columns: Sequence[pa.Array], tag: bytes = b"D") -> pa.Array:
    """A message for each row. With the tag `d`, it is a row of a binary COPY."""
    sizes = [_sizes(each) for each in columns]
    head = np.empty(len(columns[0]), [("tag", "S1"), ("size", ">i4"), ("count", ">i2")])
    head["tag"], head["count"] = tag, len(columns)
    head["size"] = sum(np.maximum(each, 0) for each in sizes) + 6 + 4 * len(columns)
    fields = [piece for size, each in zip(sizes, columns, strict=True) for piece in (_int32(size), each)]
    return _joined(_fixed_width(head), *fields)


def copy_lines(columns: Sequence[pa.Array], is_csv: bool) -> pa.Array:
    """A message for each row of a COPY as text or as CSV."""
    fields = [_csv_field(each) if is_csv else _text_field(each) for each in columns]
    lines = _joined(_joined(*fields, separator=b"," if is_csv else b"\t"), b"\n")
    return _joined(b"d", _int32(_sizes(lines) + 4), lines)


def _for_binary(value: exp.Expr, kind: pg.Type) -> exp.Expr:
    if element := kind.element:
        return each_item(value, lambda item: _for_binary(item, element))
    if kind.among(pg.JSONB):
        return call('"||"', call("chr", 1), text_of(value))  # after the format's version
    if kind.is_text or kind.among(pg.JSON, pg.NUMERIC):
        return text_of(value)
    if kind.among(pg.BOOL):
        return cast(value, pg.served_as("TINYINT"))
    value = cast(value, kind.plain())
    if kind.among(pg.TIME):
        return call("epoch_us", value)
    return own(_BINARY_MACROS[kind.oid], value) if kind.oid in _BINARY_MACROS else value


def _binary_arrays(lists: pa.Array, element: pg.Type, first_index: int) -> pa.Array:
    items, bounds = values(lists.values, element, True), lists.offsets.to_numpy()
    sizes = _sizes(items)
    item_offsets, item_bytes = buffers(_joined(_int32(sizes), items))
    nulls_before = np.concatenate([[0], np.cumsum(sizes < 0)])
    counts, has_null = np.diff(bounds), np.diff(nulls_before[bounds]) > 0
    dimension = _joined(_int32(counts), first_index.to_bytes(4))
    dimensions = pc.if_else(pa.array(counts > 0), dimension, pa.scalar(b"", BYTES))  # an empty array has none
    head = _int32(counts > 0), _int32(has_null), element.oid.to_bytes(4), dimensions
    return masked(_joined(*head, from_offsets(item_offsets[bounds], item_bytes)), lists.is_valid())


def _text_field(column: pa.Array) -> pa.Array:
    for plain, escaped in [("\\", "\\\\"), ("\t", "\\t"), ("\n", "\\n"), ("\r", "\\r")]:
        column = pc.replace_substring(column, plain, escaped)
    return column.fill_null(b"\\N")


def _csv_field(column: pa.Array) -> pa.Array:
    quoted = _joined(b'"', pc.replace_substring(column, '"', '""'), b'"')
    return pc.if_else(pc.match_substring_regex(column, r'^(\\\.)?$|[",\r\n]'), quoted, column)


def _sizes(column: pa.Array) -> NDArray[np.int64]:
    """The bytes of each value, or -1 for NULL."""
    sizes = np.diff(buffers(column)[0])
    return np.where(column.is_null().to_numpy(zero_copy_only=False), -1, sizes) if column.null_count else sizes


def _int32(numbers: NDArray[np.generic]) -> pa.Array:
    return _fixed_width(numbers.astype(">i4"))


def _fixed_width(items: NDArray[np.generic]) -> pa.Array:
    return from_offsets(np.arange(0, items.nbytes + 1, items.itemsize), items.view(np.uint8))


def _joined(*pieces: pa.Array | bytes, separator: bytes = b"") -> pa.Array:
    """The pieces of each row end to end. A NULL counts as empty."""
    parts = [pa.scalar(each, BYTES) if isinstance(each, bytes) else each for each in (*pieces, separator)]
    return pc.binary_join_element_wise(*parts, null_handling="replace")
