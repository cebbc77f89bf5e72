"""Searches a source that has been read into memory."""

import re
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.numeric_table import NumericTable
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.cubes.in_memory import InMemory
from oddduck.udfs.cubes.ranges import cut
from oddduck.udfs.cubes.search import Cubes, Request, find_cubes
from oddduck.udfs.errors import OddduckError, size_text
from oddduck.udfs.runtime.work import each, threads
from oddduck.udfs.sqlgen.literals import sortable
from oddduck.udfs.sqlgen.rules import RuleWriter
from oddduck.udfs.sqlgen.subjects import Subject, is_plain

_TICKS_PER_SECOND = {"TIMESTAMP_S": 1.0, "TIMESTAMP_MS": 1e3, "TIMESTAMP_NS": 1e9}


@dataclass(frozen=True)
class Searched:
    backend: InMemory
    cubes: Cubes
    writer: RuleWriter


def search_table(table: NumericTable, selection: Selection, request: Request) -> Searched:
    """`table` must have rows and its originals. Some of its values may be replaced by their ranks."""
    each(lambda index: _keep_apart(table, index), range(len(table.uses)))
    cut_table = cut(table.values, table.starts, request.ranges)
    _check_memory(cut_table.ranges.counts, table.rows, request)
    backend = InMemory(cut_table)
    cubes = find_cubes(backend, request)
    subjects = [
        Subject(use.field, use.notation, bool(use.notation) and is_plain(original.texts()))
        for use, original in zip(table.uses, table.originals, strict=True)
    ]

    def texts(index: int, rows: Ints) -> pa.Array:
        if table.uses[index].notation:
            return Column(subjects[index].typed, pa.array(table.values[index, rows])).texts()
        return table.originals[index].take(rows if table.source_rows is None else table.source_rows[rows]).texts()

    def ends(index: int, slots: Ints) -> tuple[pa.Array, pa.Array]:
        return texts(index, cut_table.ends[index, slots, 0]), texts(index, cut_table.ends[index, slots, 1])

    infinite_rows = np.flatnonzero(cut_table.is_infinite)
    columns, places = np.nonzero(np.isinf(table.values[:, infinite_rows]))
    holds_infinity = np.zeros((len(subjects), len(table.keys)), bool)
    holds_infinity[columns, np.searchsorted(table.starts, infinite_rows[places], "right") - 1] = True
    writer = RuleWriter(subjects, cut_table.ranges.first_slot, ends, holds_infinity, selection.per, table.keys)
    return Searched(backend, cubes, writer)


def _check_memory(range_counts: Ints, rows: int, request: Request) -> None:
    size = int(range_counts.max(axis=1).sum()) * rows / 8
    if size * min(threads(), 2) > request.memory_limit:
        raise OddduckError(
            f"With ranges => {request.ranges} the bitsets of {rows:,} rows need {size_text(size)}, "
            f"too much for the memory_limit of {size_text(request.memory_limit)}. "
            "Use fewer ranges, or oddduck.search_cubes."
        )


def _keep_apart(table: NumericTable, index: int) -> None:
    """Where doubles could merge or misorder a column's values, put their exact ranks in their place."""
    values, original = table.values[index], table.originals[index]
    if pa.types.is_floating(original.values.type) or original.field.kind is Kind.TEXT:
        return
    is_finite = np.isfinite(values)
    largest = max(values.max(where=is_finite, initial=0), -values.min(where=is_finite, initial=0))
    if largest >= _exact_below(original.field):
        ranks = _ranks(original)
        np.copyto(values, ranks if table.source_rows is None else ranks[table.source_rows], where=is_finite)


def _exact_below(field: Field) -> float:
    if field.kind is Kind.INTERVAL or field.sql_type == "TIME WITH TIME ZONE":
        return 0.0
    if scale := re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", field.sql_type):
        return 2.0**50 / 10 ** int(scale[1])
    return 2.0**52 / (_TICKS_PER_SECOND.get(field.sql_type, 1e6) if field.kind is Kind.TIMESTAMP else 1.0)


def _ranks(column: Column) -> Floats:
    if not pa.types.is_struct(column.values.type):
        return pc.rank(column.values, tiebreaker="dense").to_numpy().astype(float)
    # These came as text, and only DuckDB knows the order that its BETWEEN will go by.
    encoded = column.texts().dictionary_encode(null_encoding="encode")
    with duckdb.connect(config={"threads": 1}) as connection:
        distinct = connection.from_arrow(
            pa.table({"text": encoded.dictionary, "place": np.arange(len(encoded.dictionary))})
        )
        order = sortable(f"text::{column.field.sql_type}", column.field)
        ranked = distinct.select(f"place, dense_rank() OVER (ORDER BY {order}) AS rank")
        return ranked.order("place").fetchnumpy()["rank"].astype(float)[encoded.indices]
