"""A source that is read in several passes. One that is small enough crosses from SQL only once."""

from collections.abc import Callable, Iterator

from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.runtime.work import checkpoint

_MOST_BYTES_HELD = 1 << 30


class Replay:
    """Each iteration is a pass. `on_overflow` is called once the rows prove too many to hold."""

    def __init__(self, source: Source, on_overflow: Callable[[], None] = lambda: None) -> None:
        self._source, self._on_overflow = source, on_overflow
        self._held: list[Batch] | None = []
        self._first_pass_rows: int | None = None

    @property
    def is_held(self) -> bool:
        return self._held is not None and self._first_pass_rows is not None

    def __iter__(self) -> Iterator[Batch]:
        if self.is_held:
            for batch in self._held or ():
                checkpoint()
                yield batch
            return
        rows = size = 0
        for batch in self._source.batches():
            rows, size = rows + batch.rows, size + batch.nbytes
            if self._held is not None and size <= min(_MOST_BYTES_HELD, self._source.memory_limit // 8):
                self._held.append(batch)
            else:
                self._held = None
                self._on_overflow()
            yield batch
        if self._first_pass_rows is None:
            self._first_pass_rows = rows
        else:
            check_not_used_up(rows)


def check_not_used_up(rows_read_again: int) -> None:
    if not rows_read_again:
        raise OddduckError(
            "The source is too large to hold, and gave no rows when it was read again, as a stream does. "
            "Store it in a table or a Parquet file first."
        )
