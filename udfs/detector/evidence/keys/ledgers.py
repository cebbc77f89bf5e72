"""Finds the keys that come more than once, in bounded memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Words
from oddduck.udfs.detector.counts import NO_KEY
from oddduck.udfs.runtime.compiled import kernel

_MOST_LISTED = 1 << 24  # keys, over all columns; they take 128 MB, and as much again to sort
_MOST_BITS = 1 << 28  # of one column's span; it then takes 64 MB
_BITS_PER_LISTED_KEY = 32  # a bitmap has two for each number of its span


class Count(NamedTuple):
    repeated: Words  # ascending
    present: int  # rows with a key
    repeats: int  # those of them beyond each key's first


class KeyList:
    """A ledger that holds every key, and sorts them to find the repeats."""

    def __init__(self) -> None:
        self._parts = [np.empty(0, np.uint64)]

    def add(self, keys: Words) -> None:
        self._parts.append(keys[keys != NO_KEY])

    def merge(self, other: Any) -> None:
        self._parts += other._parts

    def count(self) -> Count:
        keys = np.concatenate(self._parts)
        self._parts = [keys]
        keys.sort()
        repeats = keys[1:][keys[1:] == keys[:-1]]
        is_first = np.append(True, repeats[1:] != repeats[:-1])[: len(repeats)]
        return Count(repeats[is_first], len(keys), len(repeats))


class Bitmap:
    """A ledger for keys below `span`, such as serial numbers: one bit for having seen each, and one for again."""

    def __init__(self, span: int) -> None:
        self._once, self._twice = np.zeros((2, span // 64 + 1), np.uint64)
        self._present = 0

    def add(self, keys: Words) -> None:
        self._present += _mark(keys, self._once, self._twice)

    def merge(self, other: Any) -> None:
        self._twice |= other._twice | (self._once & other._once)
        self._once |= other._once
        self._present += other._present

    def count(self) -> Count:
        words = np.flatnonzero(self._twice)
        word, bit = np.nonzero(np.unpackbits(self._twice[words, None].view(np.uint8), axis=1, bitorder="little"))
        distinct = int(np.bitwise_count(self._once).sum())
        return Count((words[word] * 64 + bit).astype(np.uint64), self._present, self._present - distinct)


Ledger = KeyList | Bitmap


def fits_bitmap(span: float, rows: int) -> bool:
    return span <= min(_MOST_BITS, _BITS_PER_LISTED_KEY * rows)


def ledgers_for(spans: Sequence[int | None], rows: int, share_of_table: float) -> list[Ledger | None]:
    """Make a ledger for each key, in order; None for one that there is no room for."""
    ledgers: list[Ledger | None] = []
    room = _MOST_LISTED * share_of_table
    for span in spans:
        needed = rows if span is None else span // _BITS_PER_LISTED_KEY
        if needed > room:
            ledgers.append(None)
        else:
            ledgers.append(KeyList() if span is None else Bitmap(span))
            room -= needed
    return ledgers


@kernel
def _mark(keys: Words, once: Words, twice: Words) -> int:
    present = 0
    for key in keys:
        word, bit = key >> np.uint64(6), np.uint64(1) << (key & np.uint64(63))
        if word < len(once):
            twice[word] |= once[word] & bit
            once[word] |= bit
            present += 1
    return present
