"""GROUP BY with count(*), over 64-bit keys. Most kinds of evidence summarise the table in this way."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints, Words
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel

NO_KEY = np.uint64(2**64 - 1)  # for a row that is not to be counted
MOST_KEYS = 1 << 22  # they take 128 MB
_UNASKED = np.empty(0, bool)
_FIRST_SLOTS = 1024
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # 2 ** 64 over the golden ratio, as in Fibonacci hashing


def keys_of(columns: Sequence[Floats]) -> Words:
    """A key for each row's combination of values; NO_KEY where one of them is NULL."""
    keys = row_hashes(columns, 0)
    for values in columns:
        is_null = np.isnan(values)
        if is_null.any():
            keys[is_null] = NO_KEY
    return keys


def twins_of(keys: Words) -> tuple[Ints, Ints]:
    """Pair each row with the next one that has the same key.

    >>> [each.tolist() for each in twins_of(np.array([7, 3, NO_KEY, 7, NO_KEY], np.uint64))]
    [[0], [3]]
    """
    order = np.argsort(keys)
    ordered = keys[order]
    places = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] != NO_KEY))
    return order[places], order[places + 1]


class Counts:
    """A hash table of counts. Once it would hold more than `limit` keys it gives up, whatever their order.

    >>> counts = Counts()
    >>> counts.add(np.array([7, 3, 7, NO_KEY], np.uint64))
    >>> [each.tolist() for each in counts.items()]
    [[3, 7], [1, 2]]
    """

    def __init__(self, limit: int = MOST_KEYS) -> None:
        self.limit = limit
        self.distinct = 0
        self._slots = _empty_slots(_FIRST_SLOTS)

    @property
    def has_overflowed(self) -> bool:
        return self.distinct > self.limit

    def add(self, keys: Words, weights: Ints | None = None, is_first: Bools = _UNASKED) -> None:
        """Count keys, each once or by its positive weight. `is_first` is set where a key is new."""
        weights = np.empty(0, np.int64) if weights is None else weights
        done = 0
        while done < len(keys) and not self.has_overflowed:
            if 2 * self.distinct > len(self._slots):
                self._grow()
            done, self.distinct = _add(self._slots, self.distinct, keys, weights, done, is_first)
        if self.has_overflowed:
            self._slots = _empty_slots(_FIRST_SLOTS)

    def merge(self, other: Self) -> None:
        if other.has_overflowed:
            self.distinct, self._slots = self.limit + 1, _empty_slots(_FIRST_SLOTS)
        else:
            self.add(*other._entries())

    def items(self) -> tuple[Words, Ints]:
        """The keys, ascending, and their counts. There are none after an overflow."""
        keys, counts = self._entries()
        order = np.argsort(keys)
        return keys[order], counts[order]

    def of(self, keys: Words) -> Ints:
        """Each key's count, which is 0 for one that was never added."""
        return _look_up(self._slots, keys)

    def _entries(self) -> tuple[Words, Ints]:
        used = np.flatnonzero(self._slots[:, 1])
        return self._slots[used, 0], self._slots[used, 1].view(np.int64)

    def _grow(self) -> None:
        keys, counts = self._entries()
        self._slots = _empty_slots(min(4 * len(self._slots), 1 << (2 * self.limit).bit_length()))
        _add(self._slots, 0, keys, counts, 0, _UNASKED)


class KeyIndex:
    """Finds keys among some that all differ.

    >>> KeyIndex(np.array([7, 3], np.uint64)).places(np.array([3, 4], np.uint64)).tolist()
    [1, -1]
    """

    def __init__(self, keys: Words) -> None:
        self._slots = _empty_slots(max(_FIRST_SLOTS, 1 << (3 * len(keys)).bit_length()))
        _add(self._slots, 0, np.array(keys), np.arange(1, len(keys) + 1), 0, _UNASKED)

    def places(self, keys: Words) -> Ints:
        """Find each key's place, or -1 for a key that is not among them."""
        places = _look_up(self._slots, keys)
        places -= 1
        return places


def _empty_slots(count: int) -> Words:
    """Make an empty table, as [slot, key or count]. A count of 0 marks a free slot."""
    return np.zeros((count, 2), np.uint64)


@bare_subroutine
def _slot_of(slots: Words, key: np.uint64) -> np.uint64:
    last = np.uint64(len(slots) - 1)
    slot = ((key ^ key >> np.uint64(32)) * _SCRAMBLER >> np.uint64(32)) & last
    while slots[slot, 0] != key and slots[slot, 1]:
        slot = (slot + np.uint64(1)) & last
    return slot


@kernel
def _add(slots: Words, distinct: int, keys: Words, weights: Ints, start: int, is_first: Bools) -> tuple[int, int]:
    """Insert keys until the table is over half full. Return the next row, and the number of keys."""
    for row in range(start, len(keys)):
        key = keys[np.uint64(row)]
        if key == NO_KEY:
            continue
        slot = _slot_of(slots, key)
        is_new = slots[slot, 1] == 0
        slots[slot, 1] += np.uint64(weights[row] if len(weights) else 1)
        if is_new:
            slots[slot, 0] = key
            if len(is_first):
                is_first[row] = True
            distinct += 1
            if 2 * distinct > len(slots):
                return row + 1, distinct
    return len(keys), distinct


@kernel
def _look_up(slots: Words, keys: Words) -> Ints:
    counts = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        counts[row] = slots[_slot_of(slots, keys[row]), 1]
    return counts
