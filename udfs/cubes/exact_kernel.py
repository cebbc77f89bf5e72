"""Counts every cube of a run of column sets.

All but the last two columns of a set are its prefix. The rows are split into the prefix's cells, since
a cell's own bitsets are shorter than the table's by the number of cells. `cell_kernel` searches each.
"""

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints, Words
from oddduck.udfs.cubes import shortlist
from oddduck.udfs.cubes.bitsets import count_both, intersect
from oddduck.udfs.cubes.cell_kernel import COLUMN, DEPTH, RANGE, SHARE, TILE, TOTAL, pack, search_cell
from oddduck.udfs.cubes.ranges import WORD
from oddduck.udfs.cubes.sparsity import COLUMNS, GROUP
from oddduck.udfs.runtime.compiled import kernel, subroutine
from oddduck.udfs.runtime.simd import item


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
    thresholds: Floats,
    out: Floats,
) -> int:
    """Write each group's `most` sparsest cubes to `out`, and return how many there are.

    Columns are counted among those of the group that have two ranges or more. The search covers
    `prefixes` prefixes from `first_prefix` on, and as the next column `leads` of them from `first_lead`
    on. No cube denser than its group's threshold is wanted.
    """
    longest, width, fixed = 0, 0, len(first_prefix)
    for group in groups:
        longest = max(longest, starts[group + 1] - starts[group] + 2 * WORD)
        group_items = 0
        for column in range(len(codes)):
            group_items += range_counts[column, group]
        width = max(width, (group_items // TILE + 1) * TILE)
    usable, line_of, places = np.empty(len(codes), np.int64), np.empty(width, np.int64), np.empty(width + 2, np.int64)
    prefix, prefix_columns = np.empty(fixed, np.int64), np.empty(fixed, np.int64)
    rows, spare_rows = np.empty(longest, np.int64), np.empty(longest, np.int64)
    gathered, packed = np.empty(longest, np.uint16), np.empty(longest // WORD * width, np.uint64)
    common = np.empty(longest // WORD, np.uint64)
    items, complete = np.empty((SHARE + 1, width)), np.empty((min(leads, len(codes)), width))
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
                    items[COLUMN, count], items[RANGE, count] = column, code
                    items[DEPTH, count], items[TOTAL, count] = depths[column, slot + code], present[column, group]
                    items[SHARE, count] = items[DEPTH, count] / items[TOTAL, count]
                    line_of[count] = index - lead if has_nulls[group] else 0
                    complete[0, count] = present[column, group]
                    count += 1
                    leading += index - first_lead < leads
            for index in range(count, (count // TILE + 1) * TILE):  # padding that expects no rows is never sparse
                items[SHARE, index] = complete[0, index] = 0.0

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
                words = pack(codes, rows[first:last], items, count, gathered, packed)
                size = search_cell(
                    packed, words, items, count, leading, complete, line_of, cell, depth, total, thresholds,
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
        if items[RANGE, i]:
            continue
        words = intersect(presence, prefix, len(prefix), start, stop, common)
        lead = presence[int(items[COLUMN, i]), start // WORD :]
        for word in range(words):
            common[word] &= lead[word]
        rows = 0
        for j in range(i // TILE * TILE, (count // TILE + 1) * TILE):
            if i < j < count and not items[RANGE, j]:
                rows = count_both(common, presence[int(items[COLUMN, j]), start // WORD :], words)
            complete[line, j] = rows
        line += 1
