"""Counts the cubes that add two ranges to one cell of a prefix, and offers the sparse ones to the shortlist.

The cell's rows are packed into fresh bitsets, one for every range of every later column (an "item").
The counts of all pairs of items are then a matrix product under AND and popcount, taken in tiles of
8 by 8 that stay in registers.
"""

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints, Words
from oddduck.udfs.cubes import shortlist
from oddduck.udfs.cubes.ranges import NO_RANGE, WORD
from oddduck.udfs.cubes.sparsity import COLUMNS, EXPECTED, GROUP, ROW_COUNT, SPARSITY, expected_and_sparsity
from oddduck.udfs.runtime.bits import add_common_bits, as_doubles, rows_with_code
from oddduck.udfs.runtime.compiled import subroutine
from oddduck.udfs.runtime.simd import item, lanes_below, load, lowest_bit, splat, store

TILE = 8  # words in a vector
COLUMN, RANGE, DEPTH, TOTAL, SHARE = range(5)  # the lines of `items`
_SLACK = 1e-9  # lets the quick test err only towards a closer look
_expected_and_sparsity = subroutine(expected_and_sparsity)


@subroutine
def pack(codes: Array, rows: Array, items: Floats, count: int, gathered: Array, packed: Words) -> int:
    """Lay the rows' bitsets out as [item // TILE, word, item % TILE]. Returns the words in each."""
    words = (len(rows) + WORD - 1) // WORD
    for index in range(len(rows), words * WORD):
        gathered[index] = NO_RANGE
    for each in range(count):
        code = int(items[RANGE, each])
        if code == 0:
            offset = int(items[COLUMN, each]) * codes.shape[1]
            for index in range(len(rows)):
                gathered[index] = item(codes, offset + rows[index])
        base = each // TILE * words * TILE + each % TILE
        for word in range(words):
            packed[np.uint64(base + word * TILE)] = rows_with_code(gathered, word * WORD, code)
    return words


@subroutine
def _count_tile(packed: Words, words: int, a: int, b: int, counts: Floats) -> None:
    """counts[i * TILE + j] becomes the rows in both item a + i and item b + j."""
    n0 = n1 = n2 = n3 = n4 = n5 = n6 = n7 = splat(np.uint64(0))
    for word in range(words):
        left, right = a * words + word * TILE, load(packed, b * words + word * TILE)
        n0 = add_common_bits(n0, splat(item(packed, left)), right)
        n1 = add_common_bits(n1, splat(item(packed, left + 1)), right)
        n2 = add_common_bits(n2, splat(item(packed, left + 2)), right)
        n3 = add_common_bits(n3, splat(item(packed, left + 3)), right)
        n4 = add_common_bits(n4, splat(item(packed, left + 4)), right)
        n5 = add_common_bits(n5, splat(item(packed, left + 5)), right)
        n6 = add_common_bits(n6, splat(item(packed, left + 6)), right)
        n7 = add_common_bits(n7, splat(item(packed, left + 7)), right)
    store(counts, 0 * TILE, as_doubles(n0))
    store(counts, 1 * TILE, as_doubles(n1))
    store(counts, 2 * TILE, as_doubles(n2))
    store(counts, 3 * TILE, as_doubles(n3))
    store(counts, 4 * TILE, as_doubles(n4))
    store(counts, 5 * TILE, as_doubles(n5))
    store(counts, 6 * TILE, as_doubles(n6))
    store(counts, 7 * TILE, as_doubles(n7))


@subroutine
def search_cell(
    packed: Words,
    words: int,
    items: Floats,
    count: int,
    leading: int,
    complete: Floats,
    line_of: Ints,
    cell: Floats,
    depth: float,
    total: float,
    thresholds: Floats,
    counts: Floats,
    records: Floats,
    heap: Ints,
    size: int,
) -> int:
    """Offer the cubes of a cell, one of the `leading` items and a later one. Returns the shortlist's size."""
    group, width = int(cell[GROUP]), items.shape[1]
    dims = (len(cell) - COLUMNS + ROW_COUNT) // 2
    for a in range(0, leading, TILE):
        for b in range(a, count, TILE):
            _count_tile(packed, words, a, b, counts)
            shares = load(items, SHARE * width + b) * splat(depth / total * (1 + _SLACK))
            threshold = splat(thresholds[group] * thresholds[group] * (1 - _SLACK))
            for i in range(a, min(a + TILE, leading)):
                # The cubes that are not empty and reach the threshold, found without a root or a division.
                inside, share = load(counts, (i - a) * TILE), shares * splat(item(items, SHARE * width + i))
                expected = load(complete, item(line_of, i) * width + b) * share
                lack = expected - inside
                margin = lack * abs(lack) - threshold * expected * (splat(1.0) - share)
                hits = lanes_below(splat(0.0), min(margin, inside))
                while hits:
                    j = b + lowest_bit(hits)
                    hits &= hits - 1
                    rows = counts[(i - a) * TILE + j - b]
                    mean, sparsity = _expected_and_sparsity(
                        rows,
                        complete[line_of[i], j],
                        depth * items[DEPTH, i] * items[DEPTH, j],
                        total * items[TOTAL, i] * items[TOTAL, j],
                    )
                    if j <= i or not (sparsity < 0 and sparsity <= thresholds[group]):
                        continue
                    line = shortlist.spare_line(heap, size)
                    for field in range(len(cell)):
                        records[line, field] = cell[field]
                    records[line, SPARSITY] = sparsity
                    records[line, COLUMNS + dims - 2] = items[COLUMN, i]
                    records[line, COLUMNS + dims - 1] = items[COLUMN, j]
                    records[line, COLUMNS + 2 * dims - 2] = items[RANGE, i]
                    records[line, COLUMNS + 2 * dims - 1] = items[RANGE, j]
                    records[line, ROW_COUNT], records[line, EXPECTED] = rows, mean
                    size = shortlist.offer(records, heap, size)
                    # Threads may overwrite each other's threshold: any full shortlist gives a valid one.
                    if size == len(heap) - 1 and records[heap[0], SPARSITY] < thresholds[group]:
                        thresholds[group] = records[heap[0], SPARSITY]
    return size
