"""Draws each group's sample in two passes, in memory that does not grow with the table.

Drawing a row needs its count of copies. The first pass makes a screen, which rules out nearly all
rows. The second keeps, and counts exactly, the few that get through. Any screen gives the same sample.
"""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints, Words
from oddduck.udfs.columns.groups import by_group
from oddduck.udfs.columns.sampling import draw, priority_limit, uniform

_MOST_BUCKETS = 1 << 25  # they take 128 MB
_LEAST_WORTH_COMPACTING = 1 << 23  # values
_GROUP_SALT = np.uint64(0x9E3779B97F4A7C15)


class Sketch:
    """A screen that adds up an upper bound of each row's copies in buckets: a count-min sketch with one hash."""

    def __init__(self, rows: int, groups: int) -> None:
        self._buckets = np.zeros(min(1 << rows.bit_length(), _MOST_BUCKETS), np.uint32)
        self.populations = np.zeros(groups, np.int64)

    def count(self, hashes: Words, groups: Ints) -> None:
        np.add.at(self._buckets, self._bucket(hashes, groups), np.uint32(1))
        self.populations += np.bincount(groups, minlength=len(self.populations))

    def may_be_drawn(self, hashes: Words, groups: Ints, size: int) -> Bools:
        limits = np.asarray(priority_limit(size, self.populations))
        return uniform(hashes) < limits[groups] * self._buckets[self._bucket(hashes, groups)]

    def _bucket(self, hashes: Words, groups: Ints) -> Array:
        return (_salted(hashes, groups) & np.uint64(len(self._buckets) - 1)).view(np.int64)


class Shortlist:
    """A screen that lists the rows to let through, for an engine that has counted the copies itself."""

    def __init__(self, hashes: Words, groups: Ints, populations: Ints) -> None:
        self._listed = np.sort(_salted(hashes, groups))
        self.populations = populations

    def may_be_drawn(self, hashes: Words, groups: Ints, size: int) -> Bools:
        salted = _salted(hashes, groups)
        return self._listed.take(np.searchsorted(self._listed, salted), mode="clip") == salted


Screen = Sketch | Shortlist


class Drawn(NamedTuple):
    """One group's sample."""

    values: Floats  # [feature, row]
    population: int


class Sampler:
    """The rows that got through a screen."""

    def __init__(self, features: int) -> None:
        self.rows = 0
        # Distinct rows as (hashes, groups, counts, values), and then newer ones not yet merged with them.
        self._kept: list[tuple[Words, Ints, Ints, Floats]] = [
            (np.empty(0, np.uint64), np.empty(0, np.int64), np.empty(0, np.int64), np.empty((features, 0)))
        ]

    def keep(self, hashes: Words, groups: Ints, counts: Ints, values: Floats) -> None:
        self.rows += int(counts.sum())
        self._kept.append((hashes, groups, counts, values))
        if sum(part[3].size for part in self._kept[1:]) > max(self._kept[0][3].size, _LEAST_WORTH_COMPACTING):
            self._compact()

    def merge(self, other: "Sampler") -> None:
        for part in other._kept:
            self.keep(*part)

    def samples(self, size: int, populations: Ints) -> list[Drawn]:
        self._compact()
        hashes, groups, counts, values = self._kept.pop()
        drawn = draw(hashes, counts, np.asarray(priority_limit(size, populations))[groups])
        order, starts = by_group(groups[drawn], len(populations))
        return [
            Drawn(values.take(drawn[order[start:stop][:size]], axis=1), population)
            for start, stop, population in zip(starts[:-1], starts[1:], populations.tolist(), strict=True)
        ]

    def _compact(self) -> None:
        hashes, groups, counts, values = (np.concatenate(parts, axis=-1) for parts in zip(*self._kept, strict=True))
        self._kept.clear()
        salted = _salted(hashes, groups)
        if np.diff(np.sort(salted)).all():
            self._kept.append((hashes, groups, counts, values))
            return
        _, first, which = np.unique(salted, return_index=True, return_inverse=True)
        distinct = values.take(first, axis=1)
        # Constants are not hashed, so copies may differ in having them. Any copy that has one gives it.
        for feature in np.flatnonzero(np.isnan(distinct).any(axis=1)):
            has_value = ~np.isnan(values[feature])
            distinct[feature, which[has_value]] = values[feature, has_value]
        self._kept.append((hashes[first], groups[first], np.bincount(which, counts).astype(np.int64), distinct))


def _salted(hashes: Words, groups: Ints) -> Words:
    return hashes + groups.astype(np.uint64) * _GROUP_SALT
