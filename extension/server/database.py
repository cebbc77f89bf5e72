"""The served file, open read-only in a DuckDB that can reach nothing else."""

import hashlib
import shutil
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import duckdb

from oddduck.connection.registration import register, registration_of
from oddduck.server import guard
from oddduck.server.cache import Cache
from oddduck.server.catalog import Catalog
from oddduck.server.datatypes import served_as
from oddduck.server.dialect import scalars
from oddduck.server.dialect.scopes import Column
from oddduck.server.errors import PgError
from oddduck.server.inventory import Inventory, Reach
from oddduck.server.limits import Limits
from oddduck.udfs.bridge import calls
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted, string

Answer = TypeVar("Answer")
_IDLE_CURSORS = 32
_REMEMBERED_STATEMENTS = 4000


class Database:
    def __init__(self, path: Path, limits: Limits) -> None:
        spill_folder = tempfile.mkdtemp(prefix="oddduck-")
        weakref.finalize(self, shutil.rmtree, spill_folder, ignore_errors=True)
        self._root = register(
            duckdb.connect(
                config={
                    "autoinstall_known_extensions": False,
                    "autoload_known_extensions": False,
                    "allow_persistent_secrets": False,
                    "python_enable_replacements": False,
                    "temp_directory": spill_folder,
                }
            )
        )
        name = path.name.lstrip(".").split(".")[0]  # as DuckDB names it, which stored views may rely on
        name += "_db" * (name.lower() in ("main", "memory", "system", "temp"))
        self._root.execute(
            f"""
            ATTACH {string(str(path))} AS {quoted(name)} (TYPE duckdb, READ_ONLY);
            SET allowed_configs = ['TimeZone', 'search_path', 'schema'];
            SET arrow_large_buffer_size = true;
            SET enable_external_access = false;
            SET lock_configuration = true;
            """
        )
        scalars.define_all(self._root)
        self.inventory = Inventory(self._root, name)
        schemas = ["main"] + ["public"] * any(schema == "public" for schema, _ in self.inventory.relations)
        self._search_path = ",".join(f"{quoted(name)}.{schema}" for schema in schemas)
        self._idle: deque[duckdb.DuckDBPyConnection] = deque(maxlen=_IDLE_CURSORS)
        self._examined: dict[bytes, guard.Uses] = {}
        self._probed: dict[bytes, list[Column] | None] = {}
        with self.cursor("UTC") as cursor:
            self.catalog = Catalog(self._root, cursor, self.inventory)
        self.cache = Cache(self._root.cursor(), limits.cache_megabytes * 1_000_000)

    @contextmanager
    def cursor(self, time_zone: str) -> Iterator[duckdb.DuckDBPyConnection]:
        """A cursor from the pool. Each open result needs its own."""
        try:
            cursor = self._idle.pop()
        except IndexError:
            cursor = register(self._root.cursor()).execute(f"SET search_path = {string(self._search_path)}")
        try:
            yield cursor.execute(f"SET TimeZone = {string(time_zone)}")
        finally:
            cursor.execute("SELECT 1").fetchall()  # ends its query
            calls.drop_registration(registration_of(cursor))  # frees what its unfinished calls hold
            self._idle.append(cursor)

    def examine(self, cursor: duckdb.DuckDBPyConnection, sql: str) -> guard.Uses:
        """`guard.examine`, memoised: a statement is examined when it is described and again when it runs."""
        return _remembered(self._examined, sql, lambda: guard.examine(cursor, sql, self.inventory.functions))

    def describe(self, cursor: duckdb.DuckDBPyConnection, sql: str) -> list[Column]:
        """The columns of a query that has passed the check."""
        return [Column(row[0], served_as(row[1])) for row in cursor.execute(f"DESCRIBE ({sql})").fetchall()]

    def probe(self, cursor: duckdb.DuckDBPyConnection, sql: str) -> list[Column] | None:
        """The columns of a piece of a query. None if it fails: the whole query will then say why."""

        def columns() -> list[Column] | None:
            try:
                self.check(cursor, sql, ())
                return self.describe(cursor, sql)
            except (duckdb.InterruptException, duckdb.OutOfMemoryException):
                raise
            except (PgError, duckdb.Error):
                return None

        return _remembered(self._probed, sql, columns)

    def check(self, cursor: duckdb.DuckDBPyConnection, sql: str, cached: Collection[guard.Path]) -> Reach:
        """Raise unless a client may run this. Everything that comes from a client passes here."""
        return self.inventory.check(self.examine(cursor, sql), self.catalog.paths | set(cached))


class ServedFile:
    """The database at a path, opened anew when another file is moved into its place."""

    def __init__(self, path: Path, limits: Limits) -> None:
        self._path = path.absolute()
        self._limits = limits
        self._lock = threading.Lock()
        self._version = self._read_version()
        self._database = Database(self._path, limits)

    def current(self) -> Database:
        with self._lock:
            if (version := self._read_version()) != self._version:
                self._database = Database(self._path, self._limits)
                self._version = version
            return self._database

    def _read_version(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError as error:
            raise OddduckError(f"The served file cannot be read: {error.strerror}.") from error
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _remembered(answers: dict[bytes, Answer], sql: str, find: Callable[[], Answer]) -> Answer:
    digest = hashlib.sha256(sql.encode()).digest()
    try:
        return answers[digest]
    except KeyError:
        if len(answers) >= _REMEMBERED_STATEMENTS:
            answers.clear()
    answer = answers[digest] = find()
    return answer
