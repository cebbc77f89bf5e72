"""A bitset of rows for each range: a cube's rows are the AND of its ranges' bitsets."""

import numpy as np

from oddduck.udfs.arrays import Array, Ints, Words
from oddduck.udfs.cubes.ranges import NO_RANGE, WORD, CutTable
from oddduck.udfs.runtime.bits import rows_with_code
from oddduck.udfs.runtime.compiled import kernel, subroutine
from oddduck.udfs.runtime.simd import bit_count, lowest_bit
from oddduck.udfs.runtime.work import checkpoint, each, spans

_WORDS_PER_TASK = 1 << 25
_ALL = np.uint64(2**64 - 1)


def presence(codes: Array) -> Words:
    """[column, word]: the rows that are in some range."""
    words = each(lambda column: np.packbits(column != NO_RANGE, bitorder="little"), list(codes))
    return np.stack(words).view(np.uint64)


class Bitsets:
    """The bitsets run over all groups' rows, so range r is a different range in each group's stretch."""

    def __init__(self, table: CutTable) -> None:
        self._table = table
        self._first = np.cumulative_sum(table.ranges.counts.max(axis=1), include_initial=True)
        self._bits = np.empty((self._first[-1], table.codes.shape[1] // WORD), np.uint64)
        self._presence = presence(table.codes) if table.ranges.has_nulls.any() else None
        each(
            lambda column: _fill(table.codes[column], self._bits[self._first[column] : self._first[column + 1]]),
            range(len(table.codes)),
        )

    def count(self, group: int, columns: Ints, ranges: Ints) -> tuple[Ints, Ints]:
        """For each cube of a batch, its rows, and the rows with no NULL in its columns."""
        counts = self._common_rows(self._bits, self._first[columns] + ranges, group)
        if self._presence is not None and self._table.ranges.has_nulls[group]:
            return counts, self._common_rows(self._presence, np.ascontiguousarray(columns), group)
        return counts, np.full_like(counts, self._table.ranges.judged[group])

    def claim_rows(self, groups: Ints, columns: Ints, ranges: Ints, owners: Array) -> Ints:
        """Give each row to the first cube that holds it, and count each cube's. Column -1 pads a narrower cube.

        Unless `owners` is empty, a row's cube is written there.
        """
        starts, counts = self._table.starts, np.zeros(len(groups), np.int64)
        free = np.full(self._bits.shape[1], _ALL)
        sets = self._first[columns] + ranges
        sets = np.where(columns < 0, sets[:, :1], sets)
        longest = np.diff(starts).max() // WORD + 2
        for first, stop in spans(len(sets), max(1, _WORDS_PER_TASK // longest)):
            checkpoint()
            _claim_rows(self._bits, sets, groups, starts, first, stop, free, counts, owners)
        return counts

    def _common_rows(self, bits: Words, sets: Ints, group: int) -> Ints:
        start, stop = self._table.starts[group : group + 2]
        counts = np.empty(len(sets), np.int64)
        each(
            lambda span: _count(bits, sets[slice(*span)], start, stop, counts[slice(*span)]),
            spans(len(sets), max(1, _WORDS_PER_TASK // ((stop - start) // WORD + 8))),
        )
        return counts


@kernel
def _fill(codes: Array, bits: Words) -> None:
    for word in range(bits.shape[1]):
        for code in range(len(bits)):
            bits[code, word] = rows_with_code(codes, word * WORD, code)


@subroutine
def intersect(bits: Words, sets: Ints, count: int, start: int, stop: int, common: Words) -> int:
    """Put the rows start:stop that are in all of the first `count` sets in `common`. Returns its words."""
    first = start // WORD
    words = (stop - 1) // WORD + 1 - first
    for word in range(words):
        common[word] = _ALL
    common[0] &= _ALL << np.uint64(start % WORD)
    common[words - 1] &= _ALL >> np.uint64(-stop % WORD)
    for index in range(count):
        other = bits[sets[index], first:]
        for word in range(words):
            common[word] &= other[word]
    return words


@subroutine
def count_both(a: Words, b: Words, words: int) -> int:
    total = 0
    for word in range(words):
        total += bit_count(np.int64(a[word] & b[word]))
    return total


@kernel
def _count(bits: Words, sets: Ints, start: int, stop: int, counts: Ints) -> None:
    """Count each cube's rows. Neighbours that differ only in their last set share the work on the others."""
    common = np.empty((stop - start) // WORD + 2, np.uint64)
    words, last = 0, sets.shape[1] - 1
    for cube in range(len(sets)):
        is_shared = cube > 0
        for index in range(last):
            is_shared = is_shared and sets[cube, index] == sets[cube - 1, index]
        if not is_shared:
            words = intersect(bits, sets[cube], last, start, stop, common)
        counts[cube] = count_both(common, bits[sets[cube, last], start // WORD :], words)


@kernel
def _claim_rows(
    bits: Words, sets: Ints, groups: Ints, starts: Ints, first: int, last: int, free: Words, counts: Ints, owners: Array
) -> None:
    common = np.empty(len(free), np.uint64)
    for cube in range(first, last):
        start, stop = starts[groups[cube]], starts[groups[cube] + 1]
        for index in range(intersect(bits, sets[cube], sets.shape[1], start, stop, common)):
            word = start // WORD + index
            claimed = common[index] & free[word]
            free[word] ^= claimed
            counts[cube] += bit_count(np.int64(claimed))
            while claimed and len(owners):
                owners[word * WORD + lowest_bit(np.int64(claimed))] = cube
                claimed &= claimed - np.uint64(1)
