"""An axis cuts a column into the few values or ranges that define peer groups and cubes.

One of size s gives each row a code below s; s for a value that it does not know; or s + 1 for NULL.
"""

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.column import SECONDS_PER_DAY
from oddduck.udfs.detector.ragged import starts_of
from oddduck.udfs.runtime.compiled import kernel

# The edges of VALUES are the values. Those of RANGES are each range's lower bound, and then the highest value.
NULLNESS, VALUES, RANGES, HOURS, WEEKDAYS = range(5)
AXIS = np.dtype([("kind", "i8"), ("column", "i8"), ("size", "i8"), ("first_edge", "i8")])
SPARE_CODES = 2


def edge_counts(axes: Array) -> Ints:
    return axes["size"] * (axes["kind"] == VALUES) + (axes["size"] + 1) * (axes["kind"] == RANGES)


def cells_of(codes: Array, sizes: Ints, axes: Ints) -> tuple[Ints, int]:
    """[table, row]: each row's cell in tables over `axes` [table, place], laid end to end; and their total size."""
    cells, counts = np.zeros((len(axes), codes.shape[1]), np.int64), np.ones(len(axes), np.int64)
    for axis in axes.T:
        counts *= sizes[axis] + SPARE_CODES
        cells *= sizes[axis, None] + SPARE_CODES
        cells += codes[axis]
    cells += starts_of(counts)[:-1, None]
    return cells, int(counts.sum())


def counts_of(codes: Array, sizes: Ints, axes: Ints) -> Ints:
    """The rows in each of those cells."""
    cells, total = cells_of(codes, sizes, axes)
    return np.bincount(cells.ravel(), minlength=total)


@kernel
def fill_codes(axes: Array, all_edges: Floats, values: Floats, codes: Array) -> None:
    for index in range(len(axes)):
        axis = axes[index]
        kind, size, source, code = axis["kind"], axis["size"], values[axis["column"]], codes[index]
        rows = len(source)
        if kind == NULLNESS:
            for row in range(rows):
                code[row] = source[row] != source[row]
            continue
        if kind in (VALUES, RANGES):
            edges = all_edges[axis["first_edge"] :]
            for row in range(rows):
                code[row] = 0
            left = size
            while left > 1:  # every row's binary search advances together, without branches
                half = np.uint32(left // 2)
                for row in range(rows):
                    code[row] += half * np.uint32(source[row] >= edges[code[row] + half])
                left -= left // 2
            for row in range(rows):
                lowest = edges[code[row]]
                highest = edges[size] if kind == RANGES else lowest
                code[row] = code[row] if lowest <= source[row] <= highest else size
        else:
            for row in range(rows):
                place = np.floor(source[row] / (3600.0 if kind == HOURS else SECONDS_PER_DAY))
                place -= size * np.floor(place / size)
                code[row] = np.uint32(place) if 0 <= place < size else size
        for row in range(rows):
            code[row] = code[row] if source[row] == source[row] else size + 1
