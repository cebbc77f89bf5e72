"""Copies rows from another database, through its ADBC driver."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from adbc_driver_manager import Error, dbapi

from oddduck.connection.passwords import redacted
from oddduck.connection.workspace import Workspace
from oddduck.files.file import File
from oddduck.udfs.errors import OddduckError


class Remote:
    """Connects anew for each query, so that nothing is held there while the rows are judged."""

    def __init__(self, file: File, connect: Callable[[], dbapi.Connection], *preamble: str) -> None:
        self._file, self._connect, self._preamble = file, connect, preamble

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._running(query) as cursor:
            return cursor.fetchall()

    def copied(self, space: Workspace, query: str, into: str) -> str:
        """A scratch table of what the query `into` makes of the rows, which it finds under the name `{}`."""
        with self._running(query) as cursor:
            batches = cursor.fetch_record_batch()
            decoded = (
                pa.record_batch([_decoded(space, values) for values in each.columns], each.schema) for each in batches
            )
            rows = space.attach(pa.RecordBatchReader.from_batches(batches.schema, decoded))
            return space.table(into.replace("{}", rows, 1))

    @contextmanager
    def _running(self, query: str) -> Iterator[dbapi.Cursor]:
        try:
            with self._connect() as connection, connection.cursor() as cursor:
                for statement in (*self._preamble, query):
                    cursor.execute(statement)
                yield cursor
            return
        except (Error, OSError) as error:
            why = " ".join(redacted(str(error)).split("Query was:")[0].split()).rpartition("] ")[2]
        # Raised out here, so that the driver's own error is not even its context.
        raise OddduckError(f"Cannot read {self._file.shown}: {why}")


def _decoded(space: Workspace, values: pa.Array) -> pa.Array:
    """Replace the bytes that are not UTF-8: SQLite stores whatever it is given as text."""
    try:
        values.validate(full=True)
    except (pa.ArrowInvalid, UnicodeError):
        note = "Some text is not UTF-8. Each of its foreign bytes is read as \ufffd."
        space.notes += [note] * (note not in space.notes)
        texts = values.view(pa.binary()).to_pylist()
        return pa.array([text and text.decode(errors="replace") for text in texts], values.type)
    return values
