"""Cuts each column of each group into ranges of equal depth, as NTILE does, keeping equal values together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints, read_only
from oddduck.udfs.runtime.compiled import kernel, subroutine
from oddduck.udfs.runtime.work import checkpoint, each

MOST_RANGES = 1000
NO_RANGE = 0xFFFF
WORD = 64  # rows in one word of a bitset
_BLOCK = 1024  # rows that stay in the first-level cache
_SORTED_ALONE = 2048  # smaller groups are sorted many to a call


class Ranges(NamedTuple):
    """How many rows each range holds. Range r of group g has the slot first_slot[g] + r."""

    first_slot: Ints
    depths: Ints  # [column, slot]; 0 past a column's last range
    judged: Ints  # each group's rows that have a value and no infinity
    counts: Ints  # [column, group]: the number of ranges
    present: Ints  # [column, group]: the rows with a value
    has_nulls: Bools  # for each group, whether a judged row lacks a value that a cube could need


class CutTable(NamedTuple):
    ranges: Ranges
    starts: Ints  # group g is rows starts[g]:starts[g + 1]
    codes: Array  # [column, row]: the row's range or NO_RANGE, padded to whole words
    ends: Ints  # [column, slot, 2]: a row that holds the range's lowest value, and one its highest
    blank_rows: Ints  # without any value
    infinite_rows: Ints  # with an infinity, and so in no range
    infinities: Bools  # [one of those rows, column]


def first_slots(group_sizes: Ints, ranges: int) -> Ints:
    return np.cumulative_sum(np.clip(group_sizes, 1, ranges), include_initial=True)


def ranges_of(first_slot: Ints, depths: Ints, judged: Ints) -> Ranges:
    counts, present = (np.add.reduceat(each, first_slot[:-1], axis=1, dtype=np.int64) for each in (depths > 0, depths))
    return Ranges(first_slot, depths, judged, counts, present, np.any((present < judged) & (counts > 1), axis=0))


def cut(values: Sequence[Floats], starts: Ints, ranges: int, is_finite_throughout: bool = False) -> CutTable:
    """Cut columns that have NaN for NULL. Each is read once if it is known to be finite, and otherwise twice."""
    columns, rows = len(values), starts[-1]
    is_blank, infinite = np.full(rows, not is_finite_throughout), [np.empty(0, np.int64)] * columns
    for index, column in enumerate(() if is_finite_throughout else values):
        checkpoint()
        is_blank &= np.isnan(column)
        infinite[index] = np.flatnonzero(np.isinf(column))
    infinite_rows = np.unique(np.concatenate(infinite))
    infinities = np.zeros((len(infinite_rows), columns), bool)
    for index, own in enumerate(infinite if len(infinite_rows) else ()):
        infinities[np.searchsorted(infinite_rows, own), index] = True
    first_slot = first_slots(np.diff(starts), ranges)
    depths = np.zeros((columns, first_slot[-1]), np.int64)
    ends = np.zeros((*depths.shape, 2), np.int64)
    codes = np.full((columns, -(-rows // WORD) * WORD), NO_RANGE, np.uint16)
    size_classes = _size_classes(starts)

    def cut_column(index: int) -> None:
        column = values[index]
        if len(infinite_rows):
            column = column.copy()
            column[infinite_rows] = np.nan
        ordered = _sorted_within_groups(column, starts, size_classes)
        checkpoint()
        _cut_column(read_only(column), ordered, starts, ranges, first_slot, depths[index], codes[index], ends[index])

    each(cut_column, range(columns), "cutting ranges")
    blank_rows = np.flatnonzero(is_blank)
    judged = np.diff(starts - np.searchsorted(blank_rows, starts) - np.searchsorted(infinite_rows, starts))
    return CutTable(ranges_of(first_slot, depths, judged), starts, codes, ends, blank_rows, infinite_rows, infinities)


def _size_classes(starts: Ints) -> list[Ints]:
    """The rows of small groups of like size, as matrices with a group to a line, padded with -1."""
    sizes = np.diff(starts)
    classes = np.where((sizes > 1) & (sizes < _SORTED_ALONE), np.frexp(sizes - 1)[1], 0)
    matrices = []
    for size_class in np.unique(classes[classes > 0]):
        groups = np.flatnonzero(classes == size_class)[:, None]
        places = np.arange(sizes[groups].max())
        matrices.append(np.where(places < sizes[groups], starts[groups] + places, -1))
    return matrices


def _sorted_within_groups(column: Floats, starts: Ints, size_classes: list[Ints]) -> Floats:
    ordered = np.append(column, np.nan)  # the padding reads and writes this last NaN
    for rows in size_classes:
        matrix = ordered.take(rows)
        matrix.sort(axis=1)
        ordered[rows] = matrix
    for group in np.flatnonzero(np.diff(starts) >= _SORTED_ALONE):
        ordered[starts[group] : starts[group + 1]].sort()
    return ordered


@subroutine
def _tile(place: int, size: int, larger: int) -> int:
    """NTILE, counted from 0: the first `larger` tiles have size + 1 rows, and the rest `size`."""
    return place // (size + 1) if place < larger * (size + 1) else (place - larger) // size


@subroutine
def _find_ranges(ordered: Floats, start: int, rows: int, tiles: int, depths: Ints, slot: int) -> int:
    """Write the depths of a group's ranges from `slot` on, and return their number."""
    size, larger = rows // tiles, rows % tiles
    found, last_label, place = 0, -1, 0
    while place < rows:
        # Only the copies of a tile's last value can reach into later tiles.
        tile = _tile(place, size, larger)
        stop = (tile + 1) * size + min(tile + 1, larger)
        first, value = stop - 1, ordered[start + stop - 1]
        while first > place and ordered[start + first - 1] == value:
            first -= 1
        while stop < rows and ordered[start + stop] == value:
            stop += 1
        middle = (tile + _tile(stop - 1, size, larger)) // 2
        for label, depth in ((tile, first - place), (middle, stop - first)):
            if depth:
                found += label != last_label
                last_label = label
                depths[slot + found - 1] += depth
        place = stop
    return found


@kernel
def _cut_column(
    column: Floats, ordered: Floats, starts: Ints, tiles: int, first_slot: Ints, depths: Ints, codes: Array, ends: Ints
) -> None:
    lows, highs = np.empty(tiles), np.empty(tiles)
    for group in range(len(starts) - 1):
        start, stop, slot = starts[group], starts[group + 1], first_slot[group]
        present = stop - start
        while present and np.isnan(ordered[start + present - 1]):
            present -= 1
        found = _find_ranges(ordered, start, present, tiles, depths, slot)
        place = start
        for code in range(found):
            lows[code] = ordered[place]
            place += depths[slot + code]
            highs[code] = ordered[place - 1]
        for first in range(start, stop, _BLOCK):
            last = min(first + _BLOCK, stop)
            values, block_codes = column[first:last], codes[first:last]
            for index in range(len(values)):
                block_codes[index] = NO_RANGE if np.isnan(values[index]) else 0
            # A pass per range has no branches, so it vectorises and beats a binary search.
            for code in range(found):
                low, high, at_low, at_high = lows[code], highs[code], -1, -1
                for index in range(len(values)):
                    value = values[index]
                    block_codes[index] += value > high
                    at_low = max(at_low, index if value == low else -1)
                    at_high = max(at_high, index if value == high else -1)
                if at_low >= 0:
                    ends[slot + code, 0] = first + at_low
                if at_high >= 0:
                    ends[slot + code, 1] = first + at_high
