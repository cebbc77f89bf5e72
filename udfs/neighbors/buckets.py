"""Deals rows that memory cannot hold into buckets on disk, each of which it can."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.runtime.spool import Spool
from oddduck.udfs.runtime.work import spans, streamed


class Part(NamedTuple):
    """Some rows of a source."""

    values: Floats  # [feature, row], NaN for NULL
    positions: Ints

    def take(self, rows: Ints) -> "Part":
        return Part(self.values.take(rows, axis=1), self.positions[rows])


def joined(parts: Iterable[Part]) -> Part:
    return Part(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def deal(
    parts: Iterable[Part], divide: Callable[[Floats], Iterable[tuple[int, Ints]]], spool: Spool[Part], capacity: int
) -> dict[int, list[list[int]]]:
    """Write the rows to `spool`, and return each key's buckets, as the numbers of their parts there.

    `divide` gives keys, each with its rows of a matrix. A key gets several buckets if it has over `capacity` rows.
    """

    def write(run: list[Part]) -> list[tuple[int, int, int]]:
        whole = joined(run)
        run.clear()
        pieces = (
            (key, whole.take(rows[slice(*span)]))
            for key, rows in divide(whole.values)
            for span in spans(len(rows), capacity // 2)
        )
        return [(key, spool.append(piece, piece.values.nbytes), len(piece.positions)) for key, piece in pieces]

    buckets: dict[int, list[list[int]]] = defaultdict(list)
    room: dict[int, int] = defaultdict(int)  # in each key's last bucket
    for pieces in streamed(write, _runs(parts, 2 * capacity), per_thread=1):
        for key, number, rows in pieces:
            if rows > room[key]:
                buckets[key].append([])
                room[key] = capacity
            buckets[key][-1].append(number)
            room[key] -= rows
    return buckets


def _runs(parts: Iterable[Part], size: int) -> Iterator[list[Part]]:
    """The rows in runs of `size`, which make for fewer and longer pieces on disk."""
    run, room = [], size
    for values, positions in parts:
        while len(positions):
            run.append(Part(values[:, :room], positions[:room]))
            values, positions, room = values[:, room:], positions[room:], room - len(run[-1].positions)
            if not room:
                yield run
                run, room = [], size
    if run:
        yield run
