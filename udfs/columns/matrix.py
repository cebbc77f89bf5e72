"""Features as one matrix, with its rows sorted into those that are complete, lack values or hold an infinity."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Matrix:
    values: Floats  # [feature, row], NaN for NULL
    starts: Ints  # group g is rows starts[g]:starts[g + 1]
    is_judged: Bools  # the row has a value, and no infinity
    is_complete: Bools  # it has every value, too
    infinite_rows: Ints

    def count(self, is_counted: Bools) -> Ints:
        """How many rows of each group are marked."""
        if is_counted.all():
            return np.diff(self.starts)
        return np.add.reduceat(is_counted, self.starts[:-1], dtype=np.int64)


def matrix_of(values: Floats, starts: Ints | None = None, is_finite_throughout: bool = False) -> Matrix:
    """Mark the rows. Without `starts` they are one group."""
    starts = np.array([0, values.shape[1]]) if starts is None else starts
    if is_finite_throughout:
        all_rows = np.ones(values.shape[1], bool)
        return Matrix(values, starts, all_rows, all_rows, np.empty(0, np.int64))
    is_finite, has_infinity = np.isfinite(values), np.isinf(values).any(axis=0)
    is_judged = np.logical_or.reduce(is_finite) & ~has_infinity
    return Matrix(values, starts, is_judged, np.logical_and.reduce(is_finite), np.flatnonzero(has_infinity))
