"""Draws each group's sample in two passes, in memory that does not grow with the table.

Drawing a row needs its count of copies. The first pass adds up an upper bound in a table of
buckets. The second keeps, and counts exactly, the few rows which that bound cannot rule out.
"""

from collections.abc import Iterator

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints, Words
from oddduck.udfs.columns.groups import by_group
from oddduck.udfs.columns.sampling import draw, priority_limit, uniform

_ROWS_PER_BUCKET = 4
_MOST_BUCKETS = 1 << 25
_GROUP_SALT = np.uint64(0x9E3779B97F4A7C15)


class Sampler:
    def __init__(self, rows: int, features: int) -> None:
        self._buckets = np.zeros(min(1 << (rows // _ROWS_PER_BUCKET).bit_length(), _MOST_BUCKETS), np.uint32)
        self.populations = np.zeros(0, np.int64)
        # Distinct rows as (hashes, groups, counts, values), and then newer ones not yet merged with them.
        self._kept: list[tuple[Words, Ints, Ints, Floats]] = [
            (np.empty(0, np.uint64), np.empty(0, np.int64), np.empty(0, np.int64), np.empty((features, 0)))
        ]

    def count(self, hashes: Words, groups: Ints) -> None:
        np.add.at(self._buckets, self._bucket(hashes, groups), np.uint32(1))
        populations = np.bincount(groups, minlength=len(self.populations))
        populations[: len(self.populations)] += self.populations
        self.populations = populations

    def may_be_drawn(self, hashes: Words, groups: Ints, size: int) -> Bools:
        limits = np.asarray(priority_limit(size, self.populations))
        return uniform(hashes) < limits[groups] * self._buckets[self._bucket(hashes, groups)]

    def keep(self, hashes: Words, groups: Ints, values: Floats) -> None:
        self._kept.append((hashes, groups, np.ones(len(hashes), np.int64), values))
        if sum(len(part[0]) for part in self._kept[1:]) > max(len(self._kept[0][0]), 1 << 17):
            self._merge()

    def samples(self, size: int) -> Iterator[Floats]:
        """Each group's sample, as a [feature, row] matrix."""
        self._merge()
        hashes, groups, counts, values = self._kept.pop()
        order, starts = by_group(groups, len(self.populations))
        for group, population in enumerate(self.populations):
            rows = order[starts[group] : starts[group + 1]]
            yield values.take(rows[draw(hashes[rows], counts[rows], size, population)], axis=1)

    def _merge(self) -> None:
        hashes, groups, counts, values = (
            np.concatenate(parts, axis=-1) for parts in zip(*self._kept, strict=True)
        )
        self._kept.clear()
        _, first, which = np.unique(_salted(hashes, groups), return_index=True, return_inverse=True)
        merged_counts = np.bincount(which, counts).astype(np.int64)
        self._kept.append((hashes[first], groups[first], merged_counts, values.take(first, axis=1)))

    def _bucket(self, hashes: Words, groups: Ints) -> Array:
        return (_salted(hashes, groups) & np.uint64(len(self._buckets) - 1)).view(np.int64)


def _salted(hashes: Words, groups: Ints) -> Words:
    return hashes + groups.astype(np.uint64) * _GROUP_SALT
