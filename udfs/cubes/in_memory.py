"""The backend that counts on bitsets."""

from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.cubes.bitsets import Bitsets
from oddduck.udfs.cubes.cost import Cost
from oddduck.udfs.cubes.exact import exact_search
from oddduck.udfs.cubes.ranges import CutTable


class InMemory:
    most_steps = 5e12

    def __init__(self, table: CutTable) -> None:
        self.table = table
        self.ranges = table.ranges

    @cached_property
    def bitsets(self) -> Bitsets:
        return Bitsets(self.table)

    def count(self, group: int, columns: Ints, ranges: Ints) -> tuple[Ints, Ints]:
        return self.bitsets.count(group, columns, ranges)

    def exact(self, groups: Ints, dims: int, most: int, cost: Cost) -> Floats:
        return exact_search(self.table, groups, dims, most, cost)

    def own_rows(self, groups: Ints, columns: Ints, ranges: Ints) -> Ints:
        return self.bitsets.claim_rows(groups, columns, ranges, np.empty(0, np.int32))

    def extra_steps(self, column_sets: Floats, cost: Cost) -> Floats:
        return np.zeros_like(column_sets)
