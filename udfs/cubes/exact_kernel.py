"""Counts every cube of a run of column sets.

All but the last two columns of a set are its prefix. The rows are split into the prefix's cells, and
each cell's rows are packed into fresh bitsets, one for every range of every later column (an "item").
These are shorter than the table's by the number of cells. The counts of all pairs of items are then a
matrix product under AND and popcount, taken in tiles of 8 by 8 that stay in registers.
"""

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints, Words
from oddduck.udfs.cubes import shortlist
from oddduck.udfs.cubes.bits import add_common_bits, as_doubles, rows_with_code
from oddduck.udfs.cubes.bitsets import count_both, intersect
from oddduck.udfs.cubes.ranges import NO_RANGE, WORD
from oddduck.udfs.cubes.sparsity import COLUMNS, EXPECTED, GROUP, ROW_COUNT, SPARSITY, expected_and_sparsity
from oddduck.udfs.runtime.compiled import kernel, subroutine
from oddduck.udfs.runtime.simd import item, lanes_below, load, lowest_bit, splat, store

TILE = 8
_SLACK = 1e-9  # lets the quick test err only towards a closer look
_COLUMN, _RANGE, _DEPTH, _TOTAL, _SHARE = range(5)  # the lines of `items`
_expected_and_sparsity = subroutine(expected_and_sparsity)


@subroutine
def _split_by(codes: Array, rows: Array, count: int, places: Ints, ranges: int, out: Array) -> int:
    """Sort rows stably by their code, dropping those without one. Returns how many are left."""
    for code in range(ranges + 2):
        places[code] = 0
    for index in range(count):
        places[min(item(codes, rows[index]), ranges) + 1] += 1
    for code in range(ranges):
        places[code + 1] += places[code]
    kept = places[ranges]
    for index in range(count):
        code = min(item(codes, rows[index]), ranges)
        out[places[code]] = rows[index]
        places[code] += 1
    return kept


@subroutine
def _pack(codes: Array, rows: Array, items: Floats, count: int, gathered: Array, packed: Words) -> int:
    """Lay the rows' bitsets out as [item // TILE, word, item % TILE]. Returns the words in each."""
    words = (len(rows) + WORD - 1) // WORD
    for index in range(len(rows), words * WORD):
        gathered[index] = NO_RANGE
    for each in range(count):
        code = int(items[_RANGE, each])
        if code == 0:
            offset = int(items[_COLUMN, each]) * codes.shape[1]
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
def _search_cell(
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
    bars: Floats,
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
            shares = load(items, _SHARE * width + b) * splat(depth / total * (1 + _SLACK))
            bar = splat(bars[group] * bars[group] * (1 - _SLACK))
            for i in range(a, min(a + TILE, leading)):
                # The cubes that are not empty and reach the bar, found without a root or a division.
                inside, share = load(counts, (i - a) * TILE), shares * splat(item(items, _SHARE * width + i))
                expected = load(complete, item(line_of, i) * width + b) * share
                lack = expected - inside
                margin = lack * abs(lack) - bar * expected * (splat(1.0) - share)
                hits = lanes_below(splat(0.0), min(margin, inside))
                while hits:
                    j = b + lowest_bit(hits)
                    hits &= hits - 1
                    rows = counts[(i - a) * TILE + j - b]
                    mean, sparsity = _expected_and_sparsity(
                        rows,
                        complete[line_of[i], j],
                        depth * items[_DEPTH, i] * items[_DEPTH, j],
                        total * items[_TOTAL, i] * items[_TOTAL, j],
                    )
                    if j <= i or not (sparsity < 0 and sparsity <= bars[group]):
                        continue
                    line = shortlist.spare_line(heap, size)
                    for field in range(len(cell)):
                        records[line, field] = cell[field]
                    records[line, SPARSITY] = sparsity
                    records[line, COLUMNS + dims - 2] = items[_COLUMN, i]
                    records[line, COLUMNS + dims - 1] = items[_COLUMN, j]
                    records[line, COLUMNS + 2 * dims - 2] = items[_RANGE, i]
                    records[line, COLUMNS + 2 * dims - 1] = items[_RANGE, j]
                    records[line, ROW_COUNT], records[line, EXPECTED] = rows, mean
                    size = shortlist.offer(records, heap, size)
                    # Threads may overwrite each other's bar: any full shortlist gives a valid one.
                    if size == len(heap) - 1 and records[heap[0], SPARSITY] < bars[group]:
                        bars[group] = records[heap[0], SPARSITY]
    return size


@subroutine
def _advance(prefix: Ints, columns: int) -> bool:
    """Step to the next combination of 0..columns in ascending order, if there is one."""
    place = len(prefix) - 1
    while place >= 0 and prefix[place] == columns - len(prefix) + place:
        place -= 1
    if place < 0:
        return False
    prefix[place] += 1
    for later in range(place + 1, len(prefix)):
        prefix[later] = prefix[later - 1] + 1
    return True


@kernel
def search(
    codes: Array,
    presence: Words,
    starts: Ints,
    first_slot: Ints,
    depths: Ints,
    range_counts: Ints,
    present: Ints,
    has_nulls: Bools,
    groups: Ints,
    first_prefix: Ints,
    prefixes: int,
    first_lead: int,
    leads: int,
    most: int,
    bars: Floats,
    out: Floats,
) -> int:
    """Write each group's `most` sparsest cubes to `out`, and return how many there are.

    Columns are counted among those of the group that have two ranges or more. The search covers
    `prefixes` prefixes from `first_prefix` on, and as the next column `leads` of them from `first_lead`
    on. No cube denser than its group's bar is wanted.
    """
    longest, width, fixed = 0, 0, len(first_prefix)
    for group in groups:
        longest = max(longest, starts[group + 1] - starts[group] + 2 * WORD)
        group_items = 0
        for column in range(len(codes)):
            group_items += range_counts[column, group]
        width = max(width, (group_items // TILE + 1) * TILE)
    usable, line_of, places = (
        np.empty(len(codes), np.int64),
        np.empty(width, np.int64),
        np.empty(width + 2, np.int64),
    )
    prefix, prefix_columns = np.empty(fixed, np.int64), np.empty(fixed, np.int64)
    rows, spare_rows = np.empty(longest, np.int64), np.empty(longest, np.int64)
    gathered, packed = np.empty(longest, np.uint16), np.empty(longest // WORD * width, np.uint64)
    common = np.empty(longest // WORD, np.uint64)
    items, complete = np.empty((_SHARE + 1, width)), np.empty((min(leads, len(codes)), width))
    cell, counts = np.empty(out.shape[1]), np.empty(TILE * TILE)
    records, heap = np.empty((most + 1, out.shape[1])), np.empty(most + 1, np.int64)
    written = 0
    for group in groups:
        start, stop, slot = starts[group], starts[group + 1], first_slot[group]
        cell[GROUP], size, columns = group, 0, 0
        for column in range(len(codes)):
            usable[columns] = column
            columns += range_counts[column, group] > 1
        for index in range(fixed):
            prefix[index] = first_prefix[index]
        for _ in range(prefixes):
            lead = max(first_lead, prefix[fixed - 1] + 1 if fixed else 0)
            count = leading = 0
            for index in range(lead, columns):
                column = usable[index]
                for code in range(range_counts[column, group]):
                    items[_COLUMN, count], items[_RANGE, count] = column, code
                    items[_DEPTH, count], items[_TOTAL, count] = (
                        depths[column, slot + code],
                        present[column, group],
                    )
                    items[_SHARE, count] = items[_DEPTH, count] / items[_TOTAL, count]
                    line_of[count] = index - lead if has_nulls[group] else 0
                    complete[0, count] = present[column, group]
                    count += 1
                    leading += index - first_lead < leads
            for index in range(count, (count // TILE + 1) * TILE):
                items[_SHARE, index] = complete[0, index] = 0.0

            kept = stop - start
            for index in range(kept):
                rows[index] = start + index
            for index in range(fixed):
                column = prefix_columns[index] = usable[prefix[index]]
                kept = _split_by(codes[column], rows, kept, places, range_counts[column, group], spare_rows)
                rows, spare_rows = spare_rows, rows
            if has_nulls[group]:
                _count_complete(presence, prefix_columns, start, stop, items, count, leading, common, complete)

            first = 0
            while first < kept:
                depth = total = 1.0
                last = kept
                for index in range(fixed - 1, -1, -1):  # the rows are ordered by the last column first
                    last = _end_of_run(codes[prefix_columns[index]], rows, first, last)
                for index in range(fixed):
                    column = prefix_columns[index]
                    code = codes[column, rows[first]]
                    cell[COLUMNS + index], cell[COLUMNS + fixed + 2 + index] = column, code
                    depth *= depths[column, slot + code]
                    total *= present[column, group]
                words = _pack(codes, rows[first:last], items, count, gathered, packed)
                size = _search_cell(
                    packed, words, items, count, leading, complete, line_of, cell, depth, total, bars,
                    counts, records, heap, size,
                )  # fmt: skip
                first = last
            if not _advance(prefix, columns - 2):
                break
        shortlist.drain(records, heap, size, out, written)
        written += size
    return written


@subroutine
def _end_of_run(codes: Array, rows: Ints, first: int, last: int) -> int:
    """Where the code of rows[first] ends, given that the codes of rows[first:last] ascend."""
    code = codes[rows[first]]
    while last - first > 1:
        middle = (first + last) // 2
        if codes[rows[middle]] == code:
            first = middle
        else:
            last = middle
    return last


@subroutine
def _count_complete(
    presence: Words,
    prefix: Ints,
    start: int,
    stop: int,
    items: Floats,
    count: int,
    leading: int,
    common: Words,
    complete: Floats,
) -> None:
    """For each leading column and later item, the rows with a value in both and in the prefix."""
    line = 0
    for i in range(leading):
        if items[_RANGE, i]:
            continue
        words = intersect(presence, prefix, len(prefix), start, stop, common)
        lead = presence[int(items[_COLUMN, i]), start // WORD :]
        for word in range(words):
            common[word] &= lead[word]
        rows = 0
        for j in range(i // TILE * TILE, (count // TILE + 1) * TILE):
            if i < j < count and not items[_RANGE, j]:
                rows = count_both(common, presence[int(items[_COLUMN, j]), start // WORD :], words)
            complete[line, j] = rows
        line += 1
