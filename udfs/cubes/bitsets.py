"""A bitset of rows for each range: a cube's rows are the AND of its ranges' bitsets."""

import numpy as np

from oddduck.udfs.arrays import Array, Ints, Words
from oddduck.udfs.cubes.ranges import NO_RANGE, WORD
from oddduck.udfs.runtime.bits import rows_with_code
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.simd import bit_count, lowest_bit
from oddduck.udfs.runtime.work import each

ALL_ROWS = np.uint64(2**64 - 1)


def presence(codes: Array) -> Words:
    """[column, word]: the rows that are in some range."""
    words = each(lambda column: np.packbits(column != NO_RANGE, bitorder="little"), list(codes))
    return np.stack(words).view(np.uint64)


@kernel
def fill(codes: Array, bits: Words) -> None:
    for word in range(bits.shape[1]):
        for code in range(len(bits)):
            bits[code, word] = rows_with_code(codes, word * WORD, code)


@bare_subroutine
def intersect(bits: Words, sets: Ints, count: int, start: int, stop: int, common: Words) -> int:
    """Put the rows start:stop that are in all of the first `count` sets in `common`. Returns its words."""
    first = start // WORD
    words = (stop - 1) // WORD + 1 - first
    for word in range(words):
        common[word] = ALL_ROWS
    common[0] &= ALL_ROWS << np.uint64(start % WORD)
    common[words - 1] &= ALL_ROWS >> np.uint64(-stop % WORD)
    for index in range(count):
        other = bits[sets[index], first:]
        for word in range(words):
            common[word] &= other[word]
    return words


@bare_subroutine
def count_both(a: Words, b: Words, words: int) -> int:
    total = 0
    for word in range(words):
        total += bit_count(np.int64(a[word] & b[word]))
    return total


@kernel
def count_cubes(bits: Words, sets: Ints, start: int, stop: int) -> Ints:
    """Count each cube's rows. Neighbours that differ only in their last set share the work on the others."""
    common, counts = np.empty((stop - start) // WORD + 2, np.uint64), np.empty(len(sets), np.int64)
    words, last = 0, sets.shape[1] - 1
    for cube in range(len(sets)):
        is_shared = cube > 0
        for index in range(last):
            is_shared = is_shared and sets[cube, index] == sets[cube - 1, index]
        if not is_shared:
            words = intersect(bits, sets[cube], last, start, stop, common)
        counts[cube] = count_both(common, bits[sets[cube, last], start // WORD :], words)
    return counts


@kernel
def claim_rows(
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
