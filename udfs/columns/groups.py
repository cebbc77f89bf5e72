"""Numbers the groups that `per` asks for."""

import threading
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Array, Ints
from oddduck.udfs.columns.column import Column

Key = tuple[str | None, ...]  # a group's values, as `Column.texts` writes them
_numbering = threading.Lock()  # not in Groups, which Spark pickles


class Groups:
    """Gives each key a number when it is first seen. Without `per` every row is in group 0."""

    def __init__(self) -> None:
        self.numbers: dict[Key, int] = {}

    @property
    def keys(self) -> list[Key]:
        return list(self.numbers)

    def of(self, keys: Sequence[Column], rows: int) -> Ints:
        """Each row's group."""
        local, local_keys = distinct_keys(keys, rows)
        with _numbering:
            numbers = [self.numbers.setdefault(key, len(self.numbers)) for key in local_keys]
        return np.array(numbers, np.int64)[local] if keys else local


def distinct_keys(keys: Sequence[Column], rows: int) -> tuple[Ints, list[Key]]:
    """Each row's index into the list of the different keys, and that list."""
    if not keys:
        return np.broadcast_to(np.int64(0), rows), [()]
    local = np.zeros(rows, np.int64)
    for key in keys:
        indices, distinct = key.distinct_texts()
        combined = pc.dictionary_encode(pa.array(local * (len(distinct) + 1) + indices))
        local = combined.indices.to_numpy().astype(np.int64)
    member = np.empty(len(combined.dictionary), np.int64)
    member[local] = np.arange(rows)
    return local, list(zip(*(key.take(member).texts().to_pylist() for key in keys), strict=True))


def places_in_groups(groups: Array) -> Ints:
    """For ascending group numbers, each one's place among its equals, from 0.

    >>> places_in_groups(np.array([0, 0, 0, 4, 4])).tolist()
    [0, 1, 2, 0, 1]
    """
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def by_group(groups: Ints, count: int) -> tuple[Ints, Ints]:
    """The rows ordered by group, and where each of the `count` groups starts among them, then the end."""
    narrow = groups.astype(np.min_scalar_type(count))  # NumPy sorts narrow integers by radix
    return np.argsort(narrow, kind="stable"), np.cumulative_sum(
        np.bincount(groups, minlength=count), include_initial=True
    )
