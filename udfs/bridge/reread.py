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


class Checksum:
    """A count and a sum of rows' fingerprints, which their order does not change."""

    def __init__(self) -> None:
        self.rows = self.total = 0

    def add(self, fingerprints: Words) -> None:
        self.rows += len(fingerprints)
        self.total = (self.total + int(fingerprints.sum())) % 2**64


class Reread:
    def __init__(self, first_read: Iterable[Batch], batcher: Batcher, picked: Ints) -> None:
        self._batcher = batcher
        self._picked = picked
        self._first, self._second = Checksum(), Checksum()
        self._lock = threading.Lock()

        ascending = np.unique(picked)
        of_picked = streamed(lambda batch: _rows_among(batch, ascending).fingerprints(), first_read)
        self._wanted = np.unique(np.concatenate(list(of_picked)))

        copies: list[tuple[int, int]] = []
        for positions, fingerprints in streamed(lambda batch: (batch.positions, batch.fingerprints()), first_read):
            self._first.add(fingerprints)
            rows = _where_among(fingerprints, self._wanted)
            copies += zip(positions[rows].tolist(), fingerprints[rows].tolist(), strict=True)
        self._positions_of: dict[int, deque[int]] = defaultdict(deque)  # of all rows with a picked row's fingerprint
        for position, fingerprint in sorted(copies):
            self._positions_of[fingerprint].append(position)

    def __call__(self, chunk: pa.StructArray) -> pa.Array:
        """The number under which the query is to keep each row, or a negative one."""
        fingerprints = self._batcher.read(chunk).fingerprints()
        numbers = np.full(len(chunk), _NOT_PICKED)
        with self._lock:
            self._second.add(fingerprints)
            for row in _where_among(fingerprints, self._wanted).tolist():
                if positions := self._positions_of[int(fingerprints[row])]:
                    numbers[row] = self._first.rows + positions.popleft()
        return pa.array(numbers)

    def numbers(self) -> Ints:
        """The picked rows' numbers, once the second read has ended. They follow any that the query kept at first."""
        first, second = self._first, self._second
        if (first.rows, first.total) == (second.rows, second.total):
            return first.rows + self._picked
        other_rows = "other values" if first.rows == second.rows else f"{second.rows:,} rows instead of {first.rows:,}"
        raise OddduckError(
            f"The source is too large to hold, and gave {other_rows} when it was read again, as a stream, a changing "
            "file or a view with random() does. Store it in a table or a Parquet file first, or leave out top."
        )


def _rows_among(batch: Batch, ascending_positions: Ints) -> Batch:
    return batch.take(_where_among(batch.positions, ascending_positions))


def _where_among(values: Ints | Words, ascending: Ints | Words) -> Ints:
    if not len(ascending):
        return np.empty(0, np.int64)
    return np.flatnonzero(ascending.take(np.searchsorted(ascending, values), mode="clip") == values)
