"""The size of an exact search, for choosing a method, refusing one and sharing out the work."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.cubes.ranges import WORD, Ranges


@dataclass(frozen=True)
class Cost:
    """The size of each group's exact search. Steps are roughly processor cycles."""

    column_sets: Floats
    cubes: Floats
    filled_cubes: Floats  # at most this many hold a row
    packing_steps: Floats
    counting_steps: Floats

    @property
    def steps(self) -> Floats:
        return self.packing_steps + self.counting_steps


def exact_cost(ranges: Ranges, dims: Ints) -> Cost:
    usable, rows = ranges.counts > 1, ranges.judged
    sets, cubes = _sums_of_products(usable, dims), _sums_of_products(usable * ranges.counts, dims)[0]
    column_sets = np.where(dims > 1, sets[0], 0)
    typical_ranges = (cubes / np.maximum(column_sets, 1)) ** (1 / dims)
    cells = np.minimum(rows, typical_ranges ** np.maximum(dims - 2, 0))
    packing = sets[1] * (2 * rows + cells * (WORD + 8 * typical_ranges)) + sets[2] * rows * 4 * (dims - 1)
    counting = column_sets * typical_ranges**2 * (rows / WORD + 4 * cells) / 8
    return Cost(column_sets, cubes, np.minimum(cubes, column_sets * rows), packing * (column_sets > 0), counting)


def _sums_of_products(factors: Array, dims: Ints) -> Floats:
    """For each group, the sum over all sets of `dims` columns of their product; then for 1 and 2 fewer."""
    sums = np.zeros((dims.max() + 3, len(dims)))  # the last two lines stand for sets of -2 and -1 columns
    sums[0] = 1
    for factor in factors:
        sums[1:-2] += sums[:-3] * factor
    return sums[dims - np.arange(3)[:, None], np.arange(len(dims))]
