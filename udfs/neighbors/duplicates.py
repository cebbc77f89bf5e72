"""Merges rows that are equal, so that each is searched for, and found, once."""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.runtime.compiled import bare_kernel
from oddduck.udfs.runtime.simd import item
from oddduck.udfs.runtime.work import each, spans

_ROWS_AT_ONCE = 1 << 15  # so that their hashes stay in the cache


def first_equals(values: Floats, starts: Ints) -> Ints:
    """For each row of a [feature, row] matrix, the first row of its group that equals it."""
    # A key is group + hash, with the row for its low bits. One plain sort then brings equal rows together, in order.
    firsts, keys = np.arange(values.shape[1]), np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    row_bits, parts = len(keys).bit_length(), [slice(*span) for span in spans(len(keys), _ROWS_AT_ONCE)]

    def add_hashes(rows: slice) -> None:
        keys[rows] = (keys[rows] + row_hashes(values[:, rows], 0).view(np.int64)) << row_bits | firsts[rows]

    def check(rows: slice) -> None:
        _part_unequal(values, firsts, rows.start + np.flatnonzero(firsts[rows] != np.arange(rows.start, rows.stop)))

    each(add_hashes, parts)
    keys.sort()
    if _match(keys, (1 << row_bits) - 1, firsts):
        each(check, parts)
    return firsts


@bare_kernel
def _match(keys: Ints, row_mask: int, firsts: Ints) -> bool:
    """Point each row at the first that hashes like it. True if that is ever another."""
    head, has_matched = keys[0], False
    for key in keys[1:]:
        if (key ^ head) & ~row_mask:
            head = key
        else:
            firsts[key & row_mask], has_matched = head & row_mask, True
    return has_matched


@bare_kernel
def _part_unequal(values: Floats, firsts: Ints, rows: Ints) -> None:
    """Let the rows that only hash like an earlier one stand for themselves."""
    for column in values:
        for row in rows:
            mine, theirs = item(column, row), item(column, item(firsts, row))
            if (mine != theirs) & ((mine == mine) | (theirs == theirs)):
                firsts[row] = row
