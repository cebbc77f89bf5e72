"""The backend that counts on bitsets."""

from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints, Words
from oddduck.udfs.cubes import bitsets
from oddduck.udfs.cubes.cost import Cost
from oddduck.udfs.cubes.exact import exact_search
from oddduck.udfs.cubes.ranges import WORD, CutTable
from oddduck.udfs.runtime.work import checkpoint, each, spans

_WORDS_PER_TASK = 1 << 25


class InMemory:
    """A `Backend`. The bitsets run over all groups' rows, so range r is a different range in each group's stretch."""

    most_steps = 5e12

    def __init__(self, table: CutTable) -> None:
        self.table = table
        self.ranges = table.ranges
        self._first = np.cumulative_sum(table.ranges.counts.max(axis=1), include_initial=True)  # each column's bitset

    @cached_property
    def _bits(self) -> Words:
        codes, first = self.table.codes, self._first
        bits = np.empty((first[-1], codes.shape[1] // WORD), np.uint64)
        each(lambda column: bitsets.fill(codes[column], bits[first[column] : first[column + 1]]), range(len(codes)))
        return bits

    @cached_property
    def _presence(self) -> Words:
        return bitsets.presence(self.table.codes) if self.ranges.has_nulls.any() else np.empty((0, 0), np.uint64)

    def count(self, group: int, columns: Ints, ranges: Ints) -> tuple[Ints, Ints]:
        """For each cube of a batch, its rows, and the rows with no NULL in its columns."""
        counts = self._common_rows(self._bits, self._first[columns] + ranges, group)
        if self.ranges.has_nulls[group]:
            return counts, self._common_rows(self._presence, np.ascontiguousarray(columns), group)
        return counts, np.full_like(counts, self.ranges.judged[group])

    def exact(self, groups: Ints, dims: int, most: int, cost: Cost) -> Floats:
        return exact_search(self.table, self._presence, groups, dims, most, cost)

    def own_rows(self, groups: Ints, columns: Ints, ranges: Ints, owners: Array | None = None) -> Ints:
        """Give each row to the first cube that holds it, and count each cube's. Column -1 pads a narrower cube.

        Each row's cube is written to `owners`, if that is given.
        """
        starts, counts = self.table.starts, np.zeros(len(groups), np.int64)
        owners = np.empty(0, np.int32) if owners is None else owners
        free = np.full(self._bits.shape[1], bitsets.ALL_ROWS)
        sets = self._first[columns] + ranges
        sets = np.where(columns < 0, sets[:, :1], sets)
        longest = np.diff(starts).max() // WORD + 2
        for first, stop in spans(len(sets), max(1, _WORDS_PER_TASK // longest)):
            checkpoint()
            bitsets.claim_rows(self._bits, sets, groups, starts, first, stop, free, counts, owners)
        return counts

    def extra_steps(self, column_sets: Floats, cost: Cost) -> Floats:
        return np.zeros_like(column_sets)

    def _common_rows(self, bits: Words, sets: Ints, group: int) -> Ints:
        start, stop = self.table.starts[group : group + 2]
        tasks = spans(len(sets), max(1, _WORDS_PER_TASK // ((stop - start) // WORD + 8))) or [(0, 0)]
        return np.concatenate(each(lambda span: bitsets.count_cubes(bits, sets[slice(*span)], start, stop), tasks))
