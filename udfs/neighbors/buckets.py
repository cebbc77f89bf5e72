"""Deals rows that memory cannot hold into buckets on disk, each of which it can."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.groups import by_group
from oddduck.udfs.runtime.spool import Spool
from oddduck.udfs.runtime.work import each, spans


class Part(NamedTuple):
    """Some rows of a source."""

    values: Floats  # [feature, row], NaN for NULL
    positions: Ints

    def take(self, rows: Ints) -> "Part":
        return Part(self.values.take(rows, axis=1), self.positions[rows])


Bucket = list[int]  # the numbers of some parts in a spool


def joined(parts: Iterable[Part]) -> Part:
    return Part(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def deal(
    parts: Sequence[Part], count: int, keys_of: Callable[[Floats], Ints], spool: Spool[Part], capacity: int
) -> dict[int, list[Bucket]]:
    """Write `count` rows to `spool`, and return each key's buckets: several if it has over `capacity` rows."""

    def write(span: tuple[int, int]) -> list[tuple[int, int, int]]:
        run = joined(parts[number] for number in range(*span))
        keys = keys_of(run.values)
        order, starts = by_group(keys, keys.max(initial=0) + 1)
        pieces = (
            (key, run.take(rows[start:stop]))
            for key, rows in enumerate(np.split(order, starts[1:-1]))
            for start, stop in spans(len(rows), capacity // 2)
        )
        return [(key, spool.append(piece, piece.values.nbytes), len(piece.positions)) for key, piece in pieces]

    buckets: dict[int, list[Bucket]] = defaultdict(list)
    room: dict[int, int] = defaultdict(int)  # in each key's last bucket
    parts_per_run = max(2 * capacity * len(parts) // count, 1)  # long runs make for fewer and longer pieces on disk
    for pieces in each(write, spans(len(parts), parts_per_run), "partitioning"):
        for key, number, rows in pieces:
            if rows > room[key]:
                buckets[key].append([])
                room[key] = capacity
            buckets[key][-1].append(number)
            room[key] -= rows
    return buckets
