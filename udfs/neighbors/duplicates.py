"""Merges rows that are equal, so that each is searched for, and found, once."""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.runtime.compiled import bare_kernel
from oddduck.udfs.runtime.work import checkpoint, each, spans

_ROWS_AT_ONCE = 1 << 15
_ROWS_BETWEEN_CHECKPOINTS = 1 << 20


def first_equals(values: Floats, starts: Ints) -> Ints:
    """For each row of a [feature, row] matrix, the first row of its group that equals it."""
    rows = values.shape[1]
    hashes = np.empty(rows, np.uint64)

    def hash_rows(span: tuple[int, int]) -> None:
        hashes[slice(*span)] = row_hashes(values[:, slice(*span)], 0)

    each(hash_rows, spans(rows, max(_ROWS_AT_ONCE, rows // 64)))
    firsts = np.empty(rows, np.int64)
    table = np.zeros(1 << (3 * int(np.diff(starts).max()) // 2).bit_length(), np.int64)
    for start, stop in spans(rows, _ROWS_BETWEEN_CHECKPOINTS):
        checkpoint()
        _look_up(
            values,
            hashes,
            starts,
            int(np.searchsorted(starts, start, "right")) - 1,
            start,
            stop,
            table,
            firsts,
        )
    return firsts


@bare_kernel
def _look_up(
    values: Floats, hashes: Words, starts: Ints, group: int, start: int, stop: int, table: Ints, firsts: Ints
) -> None:
    """An entry of `table` is a row + 1. Those of earlier groups count as free."""
    mask = len(table) - 1
    for row in range(start, stop):
        while row >= starts[group + 1]:
            group += 1
        place = np.int64(hashes[row]) & mask
        while True:
            other = table[place] - 1
            if other < starts[group]:
                table[place], firsts[row] = row + 1, row
                break
            if hashes[other] == hashes[row]:
                differences = 0
                for feature in range(len(values)):
                    mine, theirs = values[feature, row], values[feature, other]
                    differences += mine != theirs and (mine == mine or theirs == theirs)
                if not differences:
                    firsts[row] = other
                    break
            place = (place + 1) & mask
