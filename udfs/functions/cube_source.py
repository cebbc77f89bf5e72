"""Searches a source whose ranges are held in memory."""

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Ints
from oddduck.udfs.bridge.features import Features
from oddduck.udfs.columns.column import Column
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.cubes.in_memory import InMemory
from oddduck.udfs.cubes.ranges import cut
from oddduck.udfs.cubes.search import Cubes, Request, find_cubes
from oddduck.udfs.errors import OddduckError, size_text
from oddduck.udfs.functions.cube_order import ordered_numbers
from oddduck.udfs.runtime.work import Lazy, threads
from oddduck.udfs.sqlgen.rules import RuleWriter
from oddduck.udfs.sqlgen.subjects import Subject, is_plain


def search_table(table: Features, selection: Selection, request: Request) -> tuple[InMemory, Cubes, RuleWriter]:
    """Cut the ranges of a table that has rows, and find its cubes."""
    numbers = Lazy(lambda index: ordered_numbers(table.uses[index], table.column(index)), range(len(table.uses)))
    cut_table = cut(numbers, table.starts, request.ranges, table.is_finite_throughout)
    _check_memory(cut_table.ranges.counts, table.rows, request)
    backend = InMemory(cut_table)
    cubes = find_cubes(backend, request)
    subjects = [
        Subject(use.field, use.notation, bool(use.notation) and is_plain(table.column(index).texts()))
        for index, use in enumerate(table.uses)
    ]

    def ends(index: int, slots: Ints) -> tuple[pa.Array, pa.Array]:
        column = table.column(index, cut_table.ends[index, slots].T.ravel())
        if notation := table.uses[index].notation:
            column = Column(subjects[index].typed, notation.typed(notation.read(column)))
        texts = column.texts()
        return texts[: len(slots)], texts[len(slots) :]

    places, columns = np.nonzero(cut_table.infinities)
    holds_infinity = np.zeros((len(subjects), len(table.keys)), bool)
    holds_infinity[columns, np.searchsorted(table.starts, cut_table.infinite_rows[places], "right") - 1] = True
    writer = RuleWriter(subjects, cut_table.ranges.first_slot, ends, holds_infinity, selection.per, table.keys)
    return backend, cubes, writer


def _check_memory(range_counts: Ints, rows: int, request: Request) -> None:
    copies = min(threads(), 2)  # in an exact search, threads pack bitsets of their own
    size = copies * int(range_counts.max(axis=1).sum()) * rows / 8
    if size > request.memory_limit:
        raise OddduckError(
            f"With ranges => {request.ranges} the bitsets of {rows:,} rows need {size_text(size)}, "
            f"too much for the memory_limit of {size_text(request.memory_limit)}. "
            "Use fewer ranges, or oddduck.search_cubes."
        )
