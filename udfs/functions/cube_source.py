"""Searches a source that has been read into memory."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Ints
from oddduck.udfs.bridge.numeric_table import NumericTable
from oddduck.udfs.columns.column import Column
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.cubes.in_memory import InMemory
from oddduck.udfs.cubes.ranges import cut
from oddduck.udfs.cubes.search import Cubes, Request, find_cubes
from oddduck.udfs.errors import OddduckError, size_text
from oddduck.udfs.functions.cube_order import keep_apart
from oddduck.udfs.runtime.work import each, threads
from oddduck.udfs.sqlgen.rules import RuleWriter
from oddduck.udfs.sqlgen.subjects import Subject, is_plain


@dataclass(frozen=True)
class Searched:
    backend: InMemory
    cubes: Cubes
    writer: RuleWriter


def search_table(table: NumericTable, selection: Selection, request: Request) -> Searched:
    """`table` must have rows and its originals. Some of its values may be replaced by their ranks."""
    each(lambda index: keep_apart(table, index), range(len(table.uses)))
    cut_table = cut(table.values, table.starts, request.ranges)
    _check_memory(cut_table.ranges.counts, table.rows, request)
    backend = InMemory(cut_table)
    cubes = find_cubes(backend, request)
    subjects = [
        Subject(use.field, use.notation, bool(use.notation) and is_plain(original.texts()))
        for use, original in zip(table.uses, table.originals, strict=True)
    ]

    def texts(index: int, rows: Ints) -> pa.Array:
        if notation := table.uses[index].notation:
            return Column(subjects[index].typed, notation.typed(table.values[index, rows])).texts()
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
    copies = min(threads(), 2)  # in an exact search, threads pack bitsets of their own
    size = copies * int(range_counts.max(axis=1).sum()) * rows / 8
    if size > request.memory_limit:
        raise OddduckError(
            f"With ranges => {request.ranges} the bitsets of {rows:,} rows need {size_text(size)}, "
            f"too much for the memory_limit of {size_text(request.memory_limit)}. "
            "Use fewer ranges, or oddduck.search_cubes."
        )
