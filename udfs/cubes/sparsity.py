"""The sparsity coefficient, and the record in which every search reports a cube.

A cube is a range in each of a few columns. Its record is a row of doubles: group, sparsity, the
columns in ascending order, their ranges, row count and expected count. Records thus sort by group,
then sparsest first, then in name order.
"""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.groups import places_in_groups
from oddduck.udfs.cubes.ranges import MOST_RANGES, Ranges

GROUP, SPARSITY, COLUMNS, ROW_COUNT, EXPECTED = 0, 1, 2, -2, -1


def record_width(dims: int) -> int:
    return 2 * dims + 4


def expected_and_sparsity(count: Floats, rows: Floats, depths: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """The expected count and the sparsity of a cube with `count` of `rows` rows, and a share of `depths` / `totals`.

    Those two are products of whole numbers, so cubes that tie on paper also tie here.
    """
    expected = rows * depths / totals
    return expected, (count - expected) / np.sqrt(expected * (1.0 - depths / totals))


def default_dims(rows: Ints, ranges: int, columns: Ints) -> Ints:
    """3 where an empty cube of 3 columns would have a sparsity of -3 or less, and otherwise 2."""
    return np.where((rows >= 9 * (ranges**3 - 1)) & (columns >= 3), 3, 2)


def sparsest(records: Floats, most: int) -> Floats:
    """Each group's `most` sparsest cubes, in order and without repeats."""
    ordered = records[np.lexsort(records.T[:ROW_COUNT][::-1])]
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    ordered = ordered[is_new]
    return ordered[places_in_groups(ordered[:, GROUP]) < most]


class Sparsest:
    """Collects each group's `most` sparsest non-empty cubes from batch after batch."""

    def __init__(self, dims: int, most: int, groups: int) -> None:
        self._most = most
        self._kept = np.empty((0, record_width(dims)))
        self._waiting: list[Floats] = []
        self._thresholds = np.full(groups, np.finfo(float).max)

    def add(self, records: Floats) -> None:
        self._waiting.append(records[records[:, SPARSITY] <= self._thresholds[records[:, GROUP].astype(np.int64)]])
        if sum(map(len, self._waiting)) > max(len(self._kept), 1000):
            self.records()

    def records(self) -> Floats:
        self._kept, self._waiting = sparsest(np.concatenate([self._kept, *self._waiting]), self._most), []
        groups = self._kept[:, GROUP].astype(np.int64)
        is_last = places_in_groups(groups) == self._most - 1
        self._thresholds[groups[is_last]] = self._kept[is_last, SPARSITY]
        return self._kept


def columns_and_ranges(records: Floats) -> tuple[Ints, Ints]:
    columns, ranges = np.hsplit(records[:, COLUMNS:ROW_COUNT].astype(np.int64), 2)
    return columns, ranges


def records_of(cut: Ranges, groups: Ints, columns: Ints, ranges: Ints, counts: Ints, complete: Ints) -> Floats:
    """The records of counted cubes, with columns in any order. An empty one gets a sparsity of infinity."""
    columns, ranges = np.divmod(np.sort(columns * MOST_RANGES + ranges, axis=1), MOST_RANGES)
    slots, depths, totals = cut.first_slot[groups], np.ones(len(groups)), np.ones(len(groups))
    for column, code in zip(columns.T, ranges.T, strict=True):  # in the kernel's order, for its rounding
        depths *= cut.depths[column, slots + code]
        totals *= cut.present[column, groups]
    with np.errstate(invalid="ignore"):
        expected, sparsity = expected_and_sparsity(counts.astype(float), complete.astype(float), depths, totals)
    return np.column_stack([groups, np.where(counts > 0, sparsity, np.inf), columns, ranges, counts, expected])
