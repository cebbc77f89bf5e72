"""What a statement gives once it has its parameters: columns, then rows a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
from pg_mimic import types as pg
from pg_mimic.errors import PgError
from sqlglot import exp

from oddduck.server.column_types import ColumnType
from oddduck.server.database import Database, ServedFile
from oddduck.server.errors import past_limit, unsupported
from oddduck.server.meaning import FALLBACKS
from oddduck.server.naming import Naming
from oddduck.server.reuse import Reuse
from oddduck.server.settings import Settings
from oddduck.server.translation import Heading, headings, translate
from oddduck.server.worker import Worker

Row = Sequence[bytes | None]
_MOST_COLUMNS = 32_767


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType


class Result:
    """A command's result. The command acts when it is executed, and not when it is prepared."""

    def __init__(self, tag: str, act: Callable[[], object] = lambda: None) -> None:
        self.columns: list[Column] | None = None
        self._tag = tag
        self._act = act

    def fetch(self, count: int, binary: Sequence[bool]) -> Sequence[Row]:
        """The next `count` rows, or fewer at the end."""
        self._act()
        return []

    def tag(self, rows: int) -> str:
        return self._tag if self.columns is None or self._tag == "SHOW" else f"{self._tag} {rows}"

    def close(self) -> None:
        pass

    def abandon(self) -> None:
        """Close after a failure, in which rows may have been lost."""
        self.close()


class TextResult(Result):
    def __init__(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        super().__init__("SHOW")
        self.columns = [Column(name, ColumnType(pg.TEXT)) for name in names]
        self._rows = [[value.encode() for value in row] for row in rows]

    def fetch(self, count: int, binary: Sequence[bool]) -> Sequence[Row]:
        rows, self._rows = self._rows[:count], self._rows[count:]
        return rows


class FetchResult(Result):
    """The next rows of a declared cursor."""

    def __init__(self, cursor: Result, count: float) -> None:
        super().__init__("FETCH")
        self.columns = cursor.columns
        self._cursor = cursor
        self._left = count

    def fetch(self, count: int, binary: Sequence[bool]) -> Sequence[Row]:
        rows = self._cursor.fetch(int(min(count, self._left)), binary) if self._left else []
        self._left -= len(rows)
        return rows

    def abandon(self) -> None:
        self._cursor.abandon()


class QueryResult(Result):
    columns: list[Column]

    def __init__(self, query: exp.Expr, file: ServedFile, settings: Settings, worker: Worker) -> None:
        super().__init__("SELECT")
        self._database: Database | None = file.current()
        self._time_zone = settings["timezone"]
        self._worker = worker
        self._cursor: duckdb.DuckDBPyConnection | None = None
        self._binary: Sequence[bool] | None = None
        self._is_abandoned = False
        wanted = headings(query)
        self._query = translate(query, Naming(self._database.inventory, self._database.catalog, settings))
        with self._working(self._database) as cursor:
            self.columns = _headed(self._settle_types(self._database, cursor), wanted)
        self._release()

    def fetch(self, count: int, binary: Sequence[bool]) -> Sequence[Row]:
        if self._is_abandoned:
            raise PgError("55000", "This cursor has failed. Declare it again.")
        if (database := self._database) is None:
            return []
        with self._working(database) as cursor:
            if self._binary is None:
                self._start(database, cursor, binary)
            elif self._binary != binary:
                raise unsupported("A cursor cannot change between text and binary.")
            rows = cursor.fetchmany(count)
        if len(rows) < count:
            self.close()
        if not rows or not any(binary):
            return rows
        encoded = [
            column.type.to_binary(values) if is_binary else values
            for column, is_binary, values in zip(self.columns, binary, zip(*rows, strict=True), strict=True)
        ]
        return list(zip(*encoded, strict=True))

    def close(self) -> None:
        self._release()
        self._database = None

    def abandon(self) -> None:
        self._is_abandoned = True
        self.close()

    def _start(self, database: Database, cursor: duckdb.DuckDBPyConnection, binary: Sequence[bool]) -> None:
        self._binary = binary
        names = [f"value{number}" for number in range(len(self.columns))]
        values = [
            column.type.select(name, is_binary)
            for column, name, is_binary in zip(self.columns, names, binary, strict=True)
        ]
        with Reuse(database, cursor, self._time_zone, self._worker.checkpoint) as reuse:
            sql = reuse.sql(self._query)
            cursor.execute(f"SELECT {', '.join(values)} FROM ({sql}) AS result({', '.join(names)})")

    def _settle_types(self, database: Database, cursor: duckdb.DuckDBPyConnection) -> list[Column]:
        """Describe the query, falling back wherever a function of first choice does not bind."""
        choices = [(node, node.name) for node in self._query.find_all(exp.Anonymous) if node.name in FALLBACKS]
        try:
            return self._describe(database, cursor)
        except duckdb.BinderException:
            if not choices:
                raise
        for node, name in choices:
            node.set("this", FALLBACKS[name])
        columns = self._describe(database, cursor)
        for node, name in choices:
            node.set("this", name)
            try:
                columns = self._describe(database, cursor)
            except duckdb.BinderException:
                node.set("this", FALLBACKS[name])
        return columns

    def _describe(self, database: Database, cursor: duckdb.DuckDBPyConnection) -> list[Column]:
        self._worker.checkpoint()
        with Reuse(database, cursor, self._time_zone, None) as reuse:
            described = cursor.execute(f"DESCRIBE ({reuse.sql(self._query)})").fetchall()
        if len(described) > _MOST_COLUMNS:
            raise past_limit(f"A result can have at most {_MOST_COLUMNS:,} columns.")
        return [Column(row[0], ColumnType.of(row[1])) for row in described]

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
        if cursor is not None and self._database is not None:
            self._database.give_back(cursor)


def _headed(columns: list[Column], wanted: list[Heading]) -> list[Column]:
    """Apply Postgres's headings from both ends, as far as the stars, whose width is not known."""
    stars = [index for index, heading in enumerate(wanted) if heading.is_star]
    if not stars and len(wanted) != len(columns):
        return columns
    places = [*range(stars[0]), *range(stars[-1] + 1 - len(wanted), 0)] if stars else range(len(wanted))
    for place in places:
        heading, kind = wanted[place], columns[place].type
        if heading.is_numeric:
            kind = ColumnType(pg.NUMERIC)
        elif heading.is_sum and kind == ColumnType.of("HUGEINT"):  # after `summand`, only of small integers
            kind = ColumnType(pg.INT8)
        columns[place] = Column(heading.name or columns[place].name, kind)
    return columns
