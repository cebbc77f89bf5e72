"""Counts every cube of a run of column sets.

All but the last two columns of a set are its prefix. The rows are split into the prefix's cells, since
a cell's own bitsets are shorter than the table's by the number of cells. `cell_kernel` searches each.
"""

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints, Words
from oddduck.udfs.cubes import shortlist
from oddduck.udfs.cubes.bitsets import count_both, intersect
from oddduck.udfs.cubes.cell_kernel import COLUMN, DEPTH, LINE, RANGE, SHARE, TILE, TOTAL, Items, pack, search_cell
from oddduck.udfs.cubes.ranges import WORD, CutTable, Ranges
from oddduck.udfs.cubes.sparsity import COLUMNS, GROUP
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.simd import item
from oddduck.udfs.runtime.work import Span


@kernel
def search(
    table: CutTable, presence: Words, groups: Ints, prefixes: Ints, leads: Span, kept: Ints, limits: Floats, out: Floats
) -> int:
    """Write as many of each group's sparsest cubes to `out` as it has `kept`, and return their number.

    A set has one of `prefixes`, and a next column among `leads`; both count only the group's columns that have two
    ranges or more. No cube denser than its group's limit is wanted.
    """
    ranges, starts, codes = table[:3]
    longest, width, fixed, written = 0, 0, prefixes.shape[1], 0
    for group in groups:
        longest, items = max(longest, starts[group + 1] - starts[group] + 2 * WORD), 0
        for count in ranges.counts[:, group]:
            items += count
        width = max(width, (items // TILE + 1) * TILE)
    usable, prefix, places = np.empty(len(codes), np.int64), np.empty(fixed, np.int64), np.empty(width + 2, np.int64)
    rows, spare_rows = np.empty(longest, np.int64), np.empty(longest, np.int64)
    gathered, packed = np.empty(longest, np.uint16), np.empty(longest // WORD * width, np.uint64)
    facts, complete = np.empty((SHARE + 1, width)), np.empty((min(leads[1] - leads[0], len(codes)), width))
    cell, tile = np.empty(out.shape[1]), np.empty(TILE * TILE)
    for group in groups:
        start, stop, heap = starts[group], starts[group + 1], out[written : written + kept[group] + 1]
        cell[GROUP], size, columns = group, 0, 0
        for column in range(len(codes)):
            usable[columns] = column
            columns += ranges.counts[column, group] > 1
        for chosen in prefixes:
            lead = max(leads[0], chosen[-1] + 1 if fixed else 0)
            if lead >= min(leads[1], columns - 1):
                break  # later prefixes end no sooner
            count, leading = _listed(ranges, group, usable[lead:columns], leads[1] - lead, facts, complete)
            later, left = Items(facts, complete, packed, count, leading), stop - start
            for index in range(left):
                rows[index] = start + index
            for place in range(fixed):
                column = prefix[place] = usable[chosen[place]]
                left = _split_by(codes[column], rows[:left], places, ranges.counts[column, group], spare_rows)
                rows, spare_rows = spare_rows, rows
            if ranges.has_nulls[group]:
                _count_complete(presence, prefix, start, stop, later)

            first = 0
            while first < left:
                depth, total, last = 1.0, 1.0, left
                for place in range(fixed):
                    column = prefix[place]
                    code = codes[column, rows[first]]
                    cell[COLUMNS + place], cell[COLUMNS + fixed + 2 + place] = column, code
                    depth *= ranges.depths[column, ranges.first_slot[group] + code]
                    total *= ranges.present[column, group]
                for column in prefix[::-1]:  # the rows are ordered by the last column first
                    last = _end_of_run(codes[column], rows, first, last)
                words = pack(codes, rows[first:last], later, gathered)
                size, first = search_cell(later, words, (cell, depth, total), limits, tile, heap, size), last
        shortlist.sort(heap, size)
        written += size
    return written


@bare_subroutine
def _listed(ranges: Ranges, group: int, columns: Ints, leads: int, facts: Floats, complete: Floats) -> tuple[int, int]:
    """List the ranges of some columns, of which the first `leads` may follow the prefix. Returns both counts."""
    count = leading = 0
    for line, column in enumerate(columns):
        for code in range(ranges.counts[column, group]):
            depth, total = ranges.depths[column, ranges.first_slot[group] + code], ranges.present[column, group]
            facts[COLUMN, count], facts[RANGE, count], facts[LINE, count] = column, code, line * ranges.has_nulls[group]
            facts[DEPTH, count], facts[TOTAL, count], facts[SHARE, count] = depth, total, depth / total
            complete[0, count] = total
            count, leading = count + 1, leading + (line < leads)
    for index in range(count, (count // TILE + 1) * TILE):  # padding that expects no rows is never sparse
        facts[SHARE, index] = complete[0, index] = 0.0
    return count, leading


@bare_subroutine
def _split_by(codes: Array, rows: Ints, places: Ints, ranges: int, out: Ints) -> int:
    """Sort rows stably by their code, dropping those without one. Returns how many are left."""
    for code in range(ranges + 2):
        places[code] = 0
    for row in rows:
        places[min(item(codes, row), ranges) + 1] += 1
    for code in range(ranges):
        places[code + 1] += places[code]
    kept = places[ranges]
    for row in rows:
        code = min(item(codes, row), ranges)
        out[places[code]] = row
        places[code] += 1
    return kept


@bare_subroutine
def _end_of_run(codes: Array, rows: Ints, first: int, last: int) -> int:
    """Where the code of rows[first] ends, given that the codes of rows[first:last] ascend."""
    code = codes[rows[first]]
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (middle, last) if codes[rows[middle]] == code else (first, middle)
    return last


@bare_subroutine
def _count_complete(presence: Words, prefix: Ints, start: int, stop: int, items: Items) -> None:
    """For each leading column and later item, count the rows with a value in both and in the prefix."""
    facts, complete, common, count, leading = items  # the bitsets' room is free until a cell is packed
    for i in range(leading):
        if facts[RANGE, i]:
            continue
        words, rows = intersect(presence, prefix, len(prefix), start, stop, common), 0
        lead = presence[int(facts[COLUMN, i]), start // WORD :]
        for word in range(words):
            common[word] &= lead[word]
        for j in range(i // TILE * TILE, (count // TILE + 1) * TILE):
            if i < j < count and not facts[RANGE, j]:
                rows = count_both(common, presence[int(facts[COLUMN, j]), start // WORD :], words)
            complete[int(facts[LINE, i]), j] = rows
