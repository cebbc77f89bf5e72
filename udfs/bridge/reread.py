"""Finds the picked rows again when the query reads its source a second time.

That read may give the rows in another order, so a row is known by its values and not by its place. Rows with the same
values are told apart by the order in which they come.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Ints, Words
from oddduck.udfs.columns.batch import Batch, Batcher
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.runtime.work import streamed

_NOT_PICKED = -1


class Reread:
    def __init__(self, first_read: Iterable[Batch], batcher: Batcher, picked: Ints) -> None:
        self._batcher, self._picked, ascending = batcher, picked, np.unique(picked)
        found = streamed(lambda batch: batch.take(where_among(batch.positions, ascending)).fingerprints(), first_read)
        self._wanted = np.unique(np.concatenate(list(found)))
        self._lock = threading.Lock()
        # The count of rows and the sum of their fingerprints, which their order does not change, in each read.
        self._rows, self._sums = [0, 0], [0, 0]
        copies: list[tuple[int, int]] = []
        for positions, fingerprints in streamed(lambda batch: (batch.positions, batch.fingerprints()), first_read):
            rows = self._counted(fingerprints, 0)
            copies += zip(positions[rows].tolist(), fingerprints[rows].tolist(), strict=True)
        self._positions_of: dict[int, deque[int]] = defaultdict(deque)  # of all rows with a picked row's fingerprint
        for position, fingerprint in sorted(copies):
            self._positions_of[fingerprint].append(position)

    def __call__(self, chunk: pa.StructArray) -> pa.Array:
        """The number under which the query is to keep each row, or a negative one."""
        fingerprints = self._batcher.read(chunk).fingerprints()
        numbers = np.full(len(chunk), _NOT_PICKED)
        with self._lock:
            for row in self._counted(fingerprints, 1).tolist():
                if positions := self._positions_of[int(fingerprints[row])]:
                    numbers[row] = self._rows[0] + positions.popleft()
        return pa.array(numbers)

    def numbers(self) -> Ints:
        """The picked rows' numbers, once the second read has ended. They follow any that the query kept at first."""
        first, second = self._rows
        if first == second and self._sums[0] == self._sums[1]:
            return first + self._picked
        other_rows = "other values" if first == second else f"{second:,} rows instead of {first:,}"
        raise OddduckError(
            f"The source is too large to hold, and gave {other_rows} when it was read again, as a stream, a changing "
            "file or a view with random() does. Store it in a table or a Parquet file first, or leave out top."
        )

    def _counted(self, fingerprints: Words, read: int) -> Ints:
        """Add some rows to the checksum of a read, and return those that are like a picked one."""
        self._rows[read] += len(fingerprints)
        self._sums[read] = (self._sums[read] + int(fingerprints.sum())) % 2**64
        return where_among(fingerprints, self._wanted)


def where_among(values: Ints | Words, ascending: Ints | Words) -> Ints:
    if not len(ascending):
        return np.empty(0, np.int64)
    return np.flatnonzero(ascending.take(np.searchsorted(ascending, values), mode="clip") == values)
