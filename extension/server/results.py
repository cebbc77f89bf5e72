"""What a statement gives once it has its parameters: columns, then rows a batch at a time."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.byte_arrays import BYTES, buffers
from oddduck.server.database import Database
from oddduck.server.dialect.naming import Naming
from oddduck.server.dialect.scopes import Column
from oddduck.server.dialect.translation import Translation
from oddduck.server.errors import PgError, from_duckdb, past_limit, unsupported
from oddduck.server.reuse import Plan
from oddduck.server.settings import Settings
from oddduck.server.wire import encoding, messages
from oddduck.server.worker import Worker

Framing = Callable[[Sequence[pa.Array]], pa.Array]  # from the bytes of each column to a message for each row
_MOST_COLUMNS = 32_767
_BATCH_ROWS = 16_384  # enough that Python's share of the work is small
_SENT_BYTES = 1 << 20  # at a time, so that little waits for a slow client
_COPY_SIGNATURE = b"PGCOPY\n\xff\r\n\0" + bytes(8)


class Fetched(NamedTuple):
    count: int  # type: ignore[assignment]
    messages: bytes | memoryview
    is_last: bool


class Result:
    """A command's result. The command acts when it is executed, and not when it is prepared."""

    def __init__(self, tag: str, act: Callable[[], object] = lambda: None) -> None:
        self.columns: list[Column] = []
        self._tag = tag
        self._act = act

    def fetch(self, most: float, binary: Sequence[bool]) -> Fetched:
        """Some of the next rows, and no more than `most`."""
        self._act()
        return Fetched(0, b"", True)

    def tag(self, rows: int) -> str:
        return f"{self._tag} {rows}" if self._tag in ("SELECT", "FETCH", "COPY") else self._tag

    def close(self) -> None:
        pass

    def abandon(self) -> None:
        """Close after a failure, in which rows may have been lost."""
        self.close()


class _Batch:
    """Rows that are encoded and not yet sent."""

    def __init__(self, framed: pa.Array) -> None:
        self._offsets, self._bytes = buffers(framed)
        self.is_last = len(framed) < _BATCH_ROWS

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def take(self, most: float) -> Fetched:
        start = self._offsets[0]
        count = int(min(most, len(self), np.searchsorted(self._offsets, start + _SENT_BYTES)))
        self._offsets = self._offsets[count:]
        return Fetched(count, self._bytes[start : self._offsets[0]].data, self.is_last and not self)


class FetchResult(Result):
    """The next rows of a declared cursor."""

    def __init__(self, cursor: Result, count: float) -> None:
        super().__init__("FETCH")
        self.columns = cursor.columns
        self._cursor = cursor
        self._left = count

    def fetch(self, most: float, binary: Sequence[bool]) -> Fetched:
        rows = self._cursor.fetch(min(most, self._left), binary)
        self._left -= rows.count
        return rows._replace(is_last=rows.is_last or not self._left)

    def abandon(self) -> None:
        self._cursor.abandon()


class QueryResult(Result):
    def __init__(
        self, query: exp.Expr, database: Database, settings: Settings, worker: Worker, tag: str = "SELECT"
    ) -> None:
        super().__init__(tag)
        self.framing: Framing = encoding.data_rows
        self._worker, zone = worker, settings.duckdb_zone()
        self._naming = Naming(database.inventory, database.catalog, settings)
        self._batches: Generator[_Batch, None, None] | None = None
        self._batch: _Batch | None = None
        self._binary: Sequence[bool] | None = None
        self._is_closed = False
        with database.cursor(zone) as cursor, worker.watching(cursor):
            translation = Translation(self._naming, partial(database.probe, cursor), worker.checkpoint)
            query, expected = translation.statement(query)
            self._plan = Plan(query, database, zone)
            with self._plan.checked_sql(cursor, None) as sql:
                self.columns = _reconciled(database.describe(cursor, sql), expected)

    def fetch(self, most: float, binary: Sequence[bool]) -> Fetched:
        if self._is_closed:
            raise PgError("55000", "This cursor has failed. Declare it again.")
        if self._binary not in (None, binary):
            raise unsupported("A cursor cannot change between text and binary.")
        self._binary, self._batches = binary, self._batches or self._run(binary)
        self._batch = self._batch or next(self._batches, None)
        return Fetched(0, b"", True) if self._batch is None else self._batch.take(most)

    def close(self) -> None:
        self._is_closed = True
        if self._batches:
            self._batches.close()

    def _run(self, binary: Sequence[bool]) -> Generator[_Batch, None, None]:
        """Run the query. Its cursor is given back before the last batch is sent."""
        for effect in self._naming.effects:
            effect()
        plan, worker, types = self._plan, self._worker, [column.type for column in self.columns]
        names = [f"value{number}" for number in range(len(types))]
        values = ", ".join(map(partial(encoding.selection, is_utc=plan.zone == "UTC"), names, types, binary))
        with plan.database.cursor(plan.zone) as cursor:
            with worker.watching(cursor), plan.checked_sql(cursor, worker.checkpoint) as sql:
                rows = cursor.sql(f"SELECT {values} FROM ({sql}) AS result({', '.join(names)})")
                reader = rows.to_arrow_reader(_BATCH_ROWS)
            with reader:
                while True:
                    with worker.watching(cursor):
                        columns = _next_rows(reader).columns
                    batch = _Batch(self.framing(list(map(encoding.values, columns, types, binary))))
                    if batch.is_last:
                        break
                    yield batch
        yield batch


class CopyResult(Result):
    """`COPY ... TO STDOUT`, by which ADBC reads every result."""

    def __init__(self, query: QueryResult, layout: str, has_header: bool) -> None:
        super().__init__("COPY")
        self._query = query
        self._is_binary = layout == "binary"
        self._has_header = has_header
        self._has_begun = False
        lines = partial(encoding.copy_lines, is_csv=layout == "csv")
        query.framing = partial(encoding.data_rows, tag=b"d") if self._is_binary else lines

    def fetch(self, most: float, binary: Sequence[bool]) -> Fetched:
        rows = self._query.fetch(most, [self._is_binary] * len(self._query.columns))
        data = bytes(rows.messages)
        if rows.is_last and self._is_binary:
            data += messages.message("d", b"\xff\xff")
        if not self._has_begun:
            data, self._has_begun = self._opened(data), True
        return Fetched(rows.count, data + messages.COPY_DONE * rows.is_last, rows.is_last)

    def close(self) -> None:
        self._query.close()

    def _opened(self, data: bytes) -> bytes:
        columns = self._query.columns
        formats = self._is_binary.to_bytes(2) * len(columns)
        response = messages.message("H", self._is_binary.to_bytes(1), len(columns).to_bytes(2), formats)
        if self._is_binary:  # clients count on the signature coming in one message with the first row
            size = int.from_bytes(data[1:5]) + len(_COPY_SIGNATURE)
            return response + b"d" + size.to_bytes(4) + _COPY_SIGNATURE + data[5:]
        if self._has_header:
            response += self._query.framing([pa.array([column.name.encode()], BYTES) for column in columns])[0].as_py()
        return response + data


def _next_rows(reader: pa.RecordBatchReader) -> pa.RecordBatch:
    """At least `_BATCH_ROWS` rows, or all that are left."""
    batches: list[pa.RecordBatch] = []
    try:
        while sum(map(len, batches)) < _BATCH_ROWS and (batch := next(reader, None)) is not None:
            batches.append(batch)
    except (OSError, pa.ArrowException) as error:
        raise from_duckdb(error) from None
    return pa.concat_batches(batches or [pa.RecordBatch.from_pylist([], reader.schema)])


def _reconciled(described: list[Column], expected: list[Column]) -> list[Column]:
    """The result's columns: stored as DuckDB describes them, with the translation's names and Postgres types."""
    if len(described) > _MOST_COLUMNS:
        raise past_limit(f"A result can have at most {_MOST_COLUMNS:,} columns.")
    if len(described) != len(expected):
        return described
    columns = []
    for found, wanted in zip(described, expected, strict=True):
        is_alike = wanted.type.stored == found.type.stored
        kind = replace(pg.TEXT, stored=found.type.stored) if wanted.type == pg.UNKNOWN else wanted.type
        columns.append(Column(wanted.name, kind if is_alike or wanted.type == pg.UNKNOWN else found.type))
    return columns
