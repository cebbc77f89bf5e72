"""Sorts rows into those that are complete, that lack values, and that hold an infinity."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Completeness:
    starts: Ints  # group g is rows starts[g]:starts[g + 1]
    asked: Ints  # for each group, its rows with a value and no infinity
    complete: Ints  # and those of them with every value
    infinite_rows: Ints
    is_asked: Array | None = None  # for each row; None when every row is complete
    is_complete: Array | None = None


def completeness(values: Floats, starts: Ints, is_finite_throughout: bool) -> Completeness:
    if is_finite_throughout:
        return Completeness(starts, np.diff(starts), np.diff(starts), np.empty(0, np.int64))
    is_finite, has_infinity = np.isfinite(values), np.isinf(values).any(axis=0)
    marks = [np.asarray(is_finite.any(axis=0) & ~has_infinity), np.asarray(is_finite.all(axis=0))]
    asked, complete = (np.add.reduceat(each, starts[:-1], dtype=np.int64) for each in marks)
    return Completeness(starts, asked, complete, np.flatnonzero(has_infinity), *marks)
