"""What search_cubes needs of a database, and how it asks."""

from collections.abc import Sequence
from typing import Protocol

import pyarrow as pa

from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.sqlgen.dialects import translated
from oddduck.udfs.sqlgen.literals import HUGE_INTEGERS


class Database(Protocol):
    """One table in a database. Queries arrive in its dialect. Whoever made it drops the scratch tables."""

    dialect: str
    table: str  # what to write after FROM, in DuckDB's SQL

    def schema(self) -> Sequence[Field]:
        """The table's columns, with DuckDB's names for their types."""

    def fetch(self, query: str) -> pa.Table: ...

    def store(self, query: str) -> str:
        """Keep a query's rows, which may not fit in memory, in a scratch table. Returns its plain name."""

    def upload(self, name: str, rows: pa.Table) -> str:
        """Put a few rows in a scratch table, replacing any uploaded as `name`. Returns its plain name."""


def fetch(database: Database, query: str) -> pa.Table:
    rows = database.fetch(translated(query, database.dialect))
    # Arrow can do little with string views, which a connection may be set to give.
    plain = [each.cast(pa.large_string()) if each.type == pa.string_view() else each for each in rows.columns]
    return pa.table(plain, names=rows.column_names)


def store(database: Database, query: str) -> str:
    return database.store(translated(query, database.dialect))


def _crosses_as_text(field: Field) -> bool:
    is_harmed = field.sql_type in (*HUGE_INTEGERS, "TIME WITH TIME ZONE")
    return is_harmed or field.kind not in (Kind.INTEGER, Kind.NUMBER, Kind.DATE, Kind.TIMESTAMP, Kind.TIME)


def fetchable(expression: str, field: Field) -> str:
    """A value of the field's type in a form that crosses Arrow unharmed. A cast brings it back."""
    return f"CAST({expression} AS VARCHAR)" if _crosses_as_text(field) else expression


def fetched_texts(values: pa.Array, field: Field) -> pa.Array:
    """The values of a `fetchable` expression, as `Column.texts` writes them."""
    return values.cast(pa.large_string()) if _crosses_as_text(field) else Column(field, values).texts()
