"""What a statement gives once it has its parameters: columns, then rows a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.byte_arrays import BYTES, buffers
from oddduck.server.database import Database
from oddduck.server.dialect.naming import Naming
from oddduck.server.dialect.parsing import render
from oddduck.server.dialect.scopes import Column
from oddduck.server.dialect.translation import Translation
from oddduck.server.errors import PgError, from_duckdb, past_limit, unsupported
from oddduck.server.reuse import Reuse, may_reuse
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

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def take(self, most: float) -> tuple[int, memoryview]:
        start = self._offsets[0]
        count = int(min(most, len(self), np.searchsorted(self._offsets, start + _SENT_BYTES)))
        self._offsets = self._offsets[count:]
        return count, self._bytes[start : self._offsets[0]].data


class TextResult(Result):
    def __init__(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        super().__init__("SHOW")
        self.columns = [Column(name, pg.TEXT) for name in names]
        self._batch = _Batch(encoding.data_rows([_texts(column) for column in zip(*rows, strict=True)]))

    def fetch(self, most: float, binary: Sequence[bool]) -> Fetched:
        return Fetched(*self._batch.take(most), not self._batch)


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
    def __init__(self, query: exp.Expr, database: Database, settings: Settings, worker: Worker) -> None:
        super().__init__("SELECT")
        self.framing: Framing = encoding.data_rows
        self._database: Database | None = database
        self._time_zone = settings.duckdb_zone()
        self._worker = worker
        self._cursor: duckdb.DuckDBPyConnection | None = None
        self._reader: pa.RecordBatchReader | None = None
        self._batch: _Batch | None = None
        self._binary: Sequence[bool] | None = None
        self._is_abandoned = False
        self._naming = Naming(database.inventory, database.catalog, settings)
        with self._working(database) as cursor:
            translation = Translation(self._naming, partial(database.probe, cursor), worker.checkpoint)
            self._query, expected = translation.statement(query)
            self._plain_sql = None if may_reuse(self._query, database.inventory) else render(self._query)
            with self._checked_sql(database, cursor, None) as sql:
                self.columns = _reconciled(database.describe(cursor, sql), expected)
        self._release()

    def fetch(self, most: float, binary: Sequence[bool]) -> Fetched:
        if self._is_abandoned:
            raise PgError("55000", "This cursor has failed. Declare it again.")
        if self._binary not in (None, binary):
            raise unsupported("A cursor cannot change between text and binary.")
        if not self._batch and (database := self._database) is not None:
            with self._working(database) as cursor:
                self._reader = self._reader or self._start(database, cursor, binary)
                is_exhausted = self._read_batch(self._reader, binary)
            if is_exhausted:
                self._release()
                self._database = None
        count, data = self._batch.take(most) if self._batch else (0, b"")
        return Fetched(count, data, not self._batch and self._database is None)

    def close(self) -> None:
        self._release()
        self._database = self._batch = None

    def abandon(self) -> None:
        self._is_abandoned = True
        self.close()

    def _start(
        self, database: Database, cursor: duckdb.DuckDBPyConnection, binary: Sequence[bool]
    ) -> pa.RecordBatchReader:
        self._binary = binary
        for effect in self._naming.effects:
            effect()
        names = [f"value{number}" for number in range(len(self.columns))]
        values = [
            encoding.selection(name, column.type, is_binary, self._time_zone == "UTC")
            for column, name, is_binary in zip(self.columns, names, binary, strict=True)
        ]
        with self._checked_sql(database, cursor, self._worker.checkpoint) as sql:
            rows = cursor.sql(f"SELECT {', '.join(values)} FROM ({sql}) AS result({', '.join(names)})")
            return rows.to_arrow_reader(_BATCH_ROWS)

    def _read_batch(self, reader: pa.RecordBatchReader, binary: Sequence[bool]) -> bool:
        """Read and encode the next batch. Returns whether the query has no more rows."""
        batches: list[pa.RecordBatch] = []
        is_exhausted = False
        try:
            while sum(map(len, batches)) < _BATCH_ROWS:
                batches.append(reader.read_next_batch())
        except StopIteration:
            is_exhausted = True
        except (OSError, pa.ArrowException) as error:
            raise from_duckdb(error) from None
        if batches:
            batch = pa.concat_batches(batches) if len(batches) > 1 else batches[0]
            types = [column.type for column in self.columns]
            self._batch = _Batch(self.framing(list(map(encoding.values, batch.columns, types, binary))))
        return is_exhausted

    @contextmanager
    def _checked_sql(
        self, database: Database, cursor: duckdb.DuckDBPyConnection, wait: Callable[[], None] | None
    ) -> Iterator[str]:
        if self._plain_sql is None:
            with Reuse(database, cursor, self._time_zone, wait) as reuse:
                yield reuse.sql(self._query)
        else:
            database.check(cursor, self._plain_sql, ())
            yield self._plain_sql

    @contextmanager
    def _working(self, database: Database) -> Iterator[duckdb.DuckDBPyConnection]:
        self._cursor = self._cursor or database.take_cursor(self._time_zone)
        self._worker.watch(self._cursor)
        try:
            self._worker.checkpoint()
            yield self._cursor
        except BaseException:
            self._worker.watch(None)
            self.close()
            raise
        self._worker.watch(None)

    def _release(self) -> None:
        cursor, self._cursor = self._cursor, None
        reader, self._reader = self._reader, None
        if reader is not None:
            reader.close()
        if cursor is not None and self._database is not None:
            self._database.give_back(cursor)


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
            response += self._query.framing([_texts([column.name]) for column in columns])[0].as_py()
        return response + data


def _texts(values: Sequence[str]) -> pa.Array:
    return pa.array([each.encode() for each in values], BYTES)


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
