"""Merges rows that are equal, so that each is searched for, and found, once."""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.runtime.compiled import bare_kernel
from oddduck.udfs.runtime.simd import item, prefetch
from oddduck.udfs.runtime.work import checkpoint, each, spans

_ROWS_AT_ONCE = 1 << 15
_ROWS_BETWEEN_CHECKPOINTS = 1 << 22
_LOOKAHEAD = 24


def first_equals(values: Floats, starts: Ints) -> Ints:
    """For each row of a [feature, row] matrix, the first row of its group that equals it."""
    rows = values.shape[1]
    parts = spans(rows, max(_ROWS_AT_ONCE, rows // 64))
    # A row's hash gives way to its answer, which saves an array as long as the table.
    firsts = np.empty(rows, np.int64)

    def hash_rows(span: tuple[int, int]) -> None:
        firsts[slice(*span)] = row_hashes(values[:, slice(*span)], 0).view(np.int64)

    each(hash_rows, parts)
    table = np.zeros(1 << (3 * int(np.diff(starts).max()) // 2).bit_length(), np.int64)
    row_mask, matches = (1 << rows.bit_length()) - 1, 0
    for start, stop in spans(rows, _ROWS_BETWEEN_CHECKPOINTS):
        checkpoint()
        group = int(np.searchsorted(starts, start, "right")) - 1
        matches += _match_hashes(firsts, starts, group, start, stop, table, row_mask)
    if matches:
        each(lambda span: _part_unequal(values, firsts, _matched(firsts, *span)), parts)
    return firsts


@bare_kernel
def _match_hashes(firsts: Ints, starts: Ints, group: int, start: int, stop: int, table: Ints, row_mask: int) -> int:
    """An entry of `table` is a hash with row + 1 for its low bits. Those of earlier groups count as free."""
    mask, matches = len(table) - 1, 0
    for row in range(start, stop):
        prefetch(table, item(firsts, min(row + _LOOKAHEAD, stop - 1)) & mask)
        while row >= starts[group + 1]:
            group += 1
        place, tag = firsts[row] & mask, firsts[row] & ~row_mask
        while (item(table, place) & row_mask > starts[group]) & (item(table, place) & ~row_mask != tag):
            place = (place + 1) & mask
        is_free = item(table, place) & row_mask <= starts[group]
        entry = table[place] = tag | (row + 1) if is_free else item(table, place)
        firsts[row] = (entry & row_mask) - 1
        matches += not is_free
    return matches


def _matched(firsts: Ints, start: int, stop: int) -> Ints:
    return start + np.flatnonzero(firsts[start:stop] != np.arange(start, stop))


@bare_kernel
def _part_unequal(values: Floats, firsts: Ints, rows: Ints) -> None:
    """Let the rows that only hash like an earlier one stand for themselves."""
    for feature in range(len(values)):
        column = values[feature]
        for index in range(len(rows)):
            row = rows[index]
            mine, theirs = item(column, row), item(column, item(firsts, row))
            if (mine != theirs) & ((mine == mine) | (theirs == theirs)):
                firsts[row] = row
