"""Copies rows from another database, through its ADBC driver."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from adbc_driver_manager import Error, dbapi

from oddduck.files.file import File
from oddduck.passwords import redacted
from oddduck.udfs.errors import OddduckError
from oddduck.workspace import Workspace


class Remote:
    """Connects anew for each query, so that nothing is held there while the rows are judged."""

    def __init__(self, space: Workspace, file: File, connect: Callable[[], dbapi.Connection], *preamble: str) -> None:
        self._space, self._file, self._connect, self._preamble = space, file, connect, preamble

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._running(query) as cursor:
            return cursor.fetchall()

    def copied(self, query: str, into: str) -> str:
        """A scratch table of what the query `into` makes of the rows, which it finds under the name `{}`."""
        with self._running(query) as cursor:
            return self._space.table(into.replace("{}", self._space.attach(cursor.fetch_record_batch()), 1))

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
