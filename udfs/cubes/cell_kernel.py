"""Counts the cubes that add two ranges to one cell of a prefix, and offers the sparse ones to the shortlist.

The cell's rows are packed into fresh bitsets, one for every range of every later column (an "item").
The counts of all pairs of items are then a matrix product under AND and popcount, taken in tiles of
8 by 8 that stay in registers.
"""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints, Words
from oddduck.udfs.cubes import shortlist
from oddduck.udfs.cubes.ranges import NO_RANGE, WORD
from oddduck.udfs.cubes.sparsity import COLUMNS, EXPECTED, GROUP, ROW_COUNT, SPARSITY, expected_and_sparsity
from oddduck.udfs.runtime.bits import add_common_bits, as_doubles, rows_with_code
from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.simd import item, lanes_below, load, lowest_bit, splat, store

TILE = 8  # words in a vector
COLUMN, RANGE, LINE, DEPTH, TOTAL, SHARE = range(6)
_SLACK = 1e-9  # lets the quick test err only towards a closer look
_expected_and_sparsity = bare_subroutine(expected_and_sparsity)

Cell = tuple[Floats, float, float]  # a record with the prefix filled in; the products of its depths and of its totals


class Items(NamedTuple):
    """The ranges of the columns that follow a prefix."""

    facts: Floats  # [one of COLUMN to SHARE, item]
    complete: Floats  # [an item's LINE, later item]: the rows with a value in both columns and in the prefix
    packed: Words  # [item // TILE, word, item % TILE]: the rows of the current cell
    size: int
    leading: int  # so many may be the first of a pair


@bare_subroutine
def pack(codes: Array, rows: Ints, items: Items, gathered: Array) -> int:
    """Fill the items' bitsets for some rows. Returns the words in each."""
    words = (len(rows) + WORD - 1) // WORD
    for index in range(len(rows), words * WORD):
        gathered[index] = NO_RANGE
    for each in range(items.size):
        code = int(items.facts[RANGE, each])
        if code == 0:
            offset = int(items.facts[COLUMN, each]) * codes.shape[1]
            for index in range(len(rows)):
                gathered[index] = item(codes, offset + rows[index])
        base = each // TILE * words * TILE + each % TILE
        for word in range(words):
            items.packed[np.uint64(base + word * TILE)] = rows_with_code(gathered, word * WORD, code)
    return words


@bare_subroutine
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
    for line, sums in enumerate((n0, n1, n2, n3, n4, n5, n6, n7)):
        store(counts, line * TILE, as_doubles(sums))


@bare_subroutine
def search_cell(items: Items, words: int, cell: Cell, limits: Floats, counts: Floats, heap: Floats, size: int) -> int:
    """Offer the cubes of a cell, a leading item and a later one. Returns the new size of the shortlist."""
    (facts, complete, packed, count, leading), (prefix, depth, total) = items, cell
    group, width, dims = int(prefix[GROUP]), facts.shape[1], (len(prefix) - COLUMNS + ROW_COUNT) // 2
    for a in range(0, leading, TILE):
        for b in range(a, count, TILE):
            _count_tile(packed, words, a, b, counts)
            shares = load(facts, SHARE * width + b) * (depth / total * (1 + _SLACK))
            threshold = limits[group] * limits[group] * (1 - _SLACK)
            for i in range(a, min(a + TILE, leading)):
                # The cubes that are not empty and reach the limit, found without a root or a division.
                inside, share = load(counts, (i - a) * TILE), shares * item(facts, SHARE * width + i)
                line = int(item(facts, LINE * width + i))
                expected = load(complete, line * width + b) * share
                lack = expected - inside
                hits = lanes_below(0, min(lack * abs(lack) - threshold * expected * (1 - share), inside))
                while hits:
                    j, hits = b + lowest_bit(hits), hits & (hits - 1)
                    rows = counts[(i - a) * TILE + j - b]
                    depths, totals = (
                        depth * facts[DEPTH, i] * facts[DEPTH, j],
                        total * facts[TOTAL, i] * facts[TOTAL, j],
                    )
                    mean, sparsity = _expected_and_sparsity(rows, complete[line, j], depths, totals)
                    if j <= i or not (sparsity < 0 and sparsity <= limits[group]):
                        continue
                    record = heap[size]
                    for field in range(len(prefix)):
                        record[field] = prefix[field]
                    for place, last in ((COLUMNS + dims - 2, i), (COLUMNS + dims - 1, j)):
                        record[place], record[place + dims] = facts[COLUMN, last], facts[RANGE, last]
                    record[SPARSITY], record[ROW_COUNT], record[EXPECTED] = sparsity, rows, mean
                    size = shortlist.offer(heap, size)
                    # Threads may overwrite each other's limit: any full shortlist gives a valid one.
                    if size == len(heap) - 1 and heap[0, SPARSITY] < limits[group]:
                        limits[group] = heap[0, SPARSITY]
    return size
