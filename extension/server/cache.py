"""Keeps results as DuckDB tables: each is computed once, and the least recently used go first."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import duckdb

from oddduck.server.guard import Path

_MOST_ENTRIES = 256
_BYTES_PER_VALUE = 16
_WAIT_SECONDS = 0.05


@dataclass
class _Entry:
    filling: threading.Lock = field(default_factory=threading.Lock)
    users: int = 0
    is_stored: bool = False
    is_too_large: bool = False
    size: int = 0


class Cache:
    def __init__(self, janitor: duckdb.DuckDBPyConnection, capacity: int) -> None:
        janitor.execute("CREATE SCHEMA memory.results")
        self.capacity = capacity
        self._entries: OrderedDict[Path, _Entry] = OrderedDict()
        self._lock = threading.Lock()
        self._janitor = janitor  # a cursor that no client's cancel can reach

    @contextmanager
    def table(
        self, cursor: duckdb.DuckDBPyConnection, sql: str, context: str, wait: Callable[[], None] | None
    ) -> Iterator[Path | None]:
        """The table that holds the result of `sql`, if any. It is not dropped before the block ends.

        With `wait`, a missing result is computed; while another client is at it, `wait` is called
        now and then and may raise. `context` is whatever else the result depends on.
        """
        path = "memory", "results", "r" + hashlib.sha256(f"{context}\0{sql}".encode()).hexdigest()[:32]
        with self._lock:
            entry = self._entries.setdefault(path, _Entry())
            self._entries.move_to_end(path)
            entry.users += 1
        try:
            if wait is not None:
                while not entry.filling.acquire(timeout=_WAIT_SECONDS):
                    wait()
                try:
                    if not entry.is_stored and not entry.is_too_large:
                        self._fill(cursor, ".".join(path), sql, entry)
                finally:
                    entry.filling.release()
            yield path if entry.is_stored else None
        finally:
            with self._lock:
                entry.users -= 1
                self._evict()

    def _fill(self, cursor: duckdb.DuckDBPyConnection, table: str, sql: str, entry: _Entry) -> None:
        types = [row[1] for row in cursor.execute(f"DESCRIBE {sql}").fetchall()]
        row_bytes = _BYTES_PER_VALUE * len(types)
        most_rows = self.capacity // row_bytes
        lengths = [
            f"coalesce(sum(strlen(#{number}::VARCHAR)), 0)"
            for number, kind in enumerate(types, 1)
            if kind.endswith("]") or kind.startswith(("VAR", "BLOB", "JSON", "STRUCT", "MAP", "UNION"))
        ]
        cursor.execute(f"CREATE OR REPLACE TABLE {table} AS FROM ({sql}) LIMIT {most_rows + 1}")
        [(rows, text_bytes)] = cursor.execute(f"SELECT count(*), {' + '.join(['0', *lengths])} FROM {table}").fetchall()
        if rows > most_rows:
            entry.is_too_large = True
            cursor.execute(f"DROP TABLE {table}")
        else:
            entry.size, entry.is_stored = rows * row_bytes + text_bytes, True

    def _evict(self) -> None:
        size = sum(entry.size for entry in self._entries.values())
        for path, entry in sorted(self._entries.items(), key=lambda item: item[1].size <= self.capacity):
            is_empty = not entry.is_stored and not entry.is_too_large
            is_over = size > self.capacity or len(self._entries) > _MOST_ENTRIES
            if not entry.users and (is_empty or is_over):
                self._janitor.execute(f"DROP TABLE IF EXISTS {'.'.join(path)}")
                size -= entry.size
                if entry.size > self.capacity:
                    self._entries[path] = _Entry(is_too_large=True)
                else:
                    del self._entries[path]
