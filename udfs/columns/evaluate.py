"""Applies a DuckDB expression to an Arrow array, where Python must agree with DuckDB to the letter."""

from functools import cache

import duckdb
import pyarrow as pa


@cache
def _database() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"threads": 1})
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database


def evaluated(expression: str, values: pa.Array) -> pa.Array:
    """The expression calls each of the values `value`."""
    with _database().cursor() as cursor:
        cursor.register("given", pa.table({"value": values}))
        return cursor.sql(f"SELECT {expression} FROM given").to_arrow_table().column(0).combine_chunks()
