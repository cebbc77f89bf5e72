"""Drops the cubes that only repeat sparser ones.

A sparse pair of ranges stays sparse with any third, and with any like column in the place of one of its own, so the
plain list is full of near-copies. Pruning searches cubes of fewer columns too, and keeps a cube only if most of its
rows lie in no sparser one.
"""

import numpy as np

from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.cubes.ranges import Ranges

CANDIDATES_PER_CUBE = 10  # the sparsest cubes whose rows are compared, for each one wanted
_ROWS_PER_CANDIDATE = 8  # a small group has few different rows for its cubes to hold
_MOST_SPARE_CANDIDATES = 1 << 13


def search_depths(ranges: Ranges, wanted: int, dims: int) -> Ints:
    """How many cubes of `dims` columns each group's search must find, so that about `wanted` are left."""
    # Each sparse pair brings a wider cube for every other range.
    per_cube = CANDIDATES_PER_CUBE if dims == 2 else np.maximum(ranges.counts.sum(axis=0), CANDIDATES_PER_CUBE)
    depths = np.minimum(float(wanted) * per_cube, np.maximum(ranges.judged / _ROWS_PER_CANDIDATE, 1))
    rounded = 2 ** np.ceil(np.log2(np.maximum(depths, 1))).astype(np.int64)  # groups of one depth share a search
    return np.maximum(np.minimum(rounded, wanted + _MOST_SPARE_CANDIDATES), wanted)


def narrows_an_earlier_cube(groups: Ints, columns: Ints, ranges: Ints) -> Bools:
    """For each cube, whether it is an earlier one with one more range. Column -1 pads a narrower cube."""
    parts = np.broadcast_arrays(groups[:, None], columns, ranges)
    hashes = row_hashes([part.ravel().astype(float) for part in parts], 0).reshape(columns.shape) * (columns >= 0)
    keys = hashes.sum(axis=1)  # a sum, from which one range can be taken away
    order, wider = np.argsort(keys), keys[:, None] - hashes
    found = order.take(np.searchsorted(keys[order], wider), mode="clip")
    return np.asarray(((keys[found] == wider) & (found < np.arange(len(keys))[:, None])).any(axis=1))
