"""Translates DuckDB's SQL for other databases."""

from functools import lru_cache

DUCKDB = "duckdb"
DIALECTS = (DUCKDB, "postgres", "spark", "snowflake", "bigquery")


@lru_cache(maxsize=4096)
def translated(sql: str, dialect: str) -> str:
    """An expression in `dialect`."""
    if dialect == DUCKDB:
        return sql
    import sqlglot  # slow to import, and most calls never need it

    written = sqlglot.transpile(sql, read=DUCKDB, write=dialect)[0]
    # Spark would replace ${name} with a setting, even within a string.
    return written.replace("${", r"$\{") if dialect == "spark" else written
