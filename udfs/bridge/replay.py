"""A source that is passed over many times. It crosses from SQL once, and is held in memory or else spooled to disk."""

from collections.abc import Iterator

import numpy as np

from oddduck.udfs.arrays import Ints, Words
from oddduck.udfs.bridge.reread import where_among
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch, joined
from oddduck.udfs.runtime.spool import Spool
from oddduck.udfs.runtime.work import checkpoint

_MOST_BYTES_HELD = 1 << 30


class Replay:
    """Gives the source's batches on each iteration. The first must run to its end."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._batches: Spool[Batch] = Spool(source.temp_directory, min(_MOST_BYTES_HELD, source.memory_limit // 8))
        self._is_complete = False

    @property
    def is_held(self) -> bool:
        return self._batches.is_held

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._batches if self._is_complete else self._first_pass():
            checkpoint()
            yield batch

    def rows_at(self, positions: Ints) -> Batch:
        """The rows at these positions, of which there must be some, in this order. Takes a pass."""
        rows = joined(list(self._parts_at(positions)))
        return rows.take(_places_among(rows.positions, positions))

    def fingerprints_at(self, positions: Ints) -> Words:
        """The fingerprints of `rows_at`, found without holding those rows."""
        parts = [(part.positions, part.fingerprints()) for part in self._parts_at(positions)]
        found, fingerprints = map(np.concatenate, zip(*parts, strict=True))
        return fingerprints[_places_among(found, positions)]

    def _parts_at(self, positions: Ints) -> Iterator[Batch]:
        wanted = np.sort(positions)
        for batch in self:
            start, stop = np.searchsorted(wanted, [batch.positions.min(), batch.positions.max() + 1])
            if start < stop:
                yield batch.take(where_among(batch.positions, wanted[start:stop]))

    def _first_pass(self) -> Iterator[Batch]:
        for batch in self._source.batches():
            self._batches.append(batch, batch.nbytes)
            if not self.is_held:
                self._source.release_rows(self._batches)
            yield batch
        self._is_complete = True


def _places_among(positions: Ints, wanted: Ints) -> Ints:
    """Where each wanted position stands in `positions`, which has them all."""
    order = np.argsort(positions)
    return order[np.searchsorted(positions, wanted, sorter=order)]
