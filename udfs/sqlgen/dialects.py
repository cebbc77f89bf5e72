"""Translates DuckDB's SQL for other databases."""

from functools import lru_cache

DUCKDB = "duckdb"
DIALECTS = (DUCKDB, "postgres", "spark", "snowflake", "bigquery")


@lru_cache(maxsize=4096)
def translated(sql: str, dialect: str) -> str:
    """An expression or query in `dialect`."""
    if dialect == DUCKDB:
        return sql
    import sqlglot  # slow to import, and most calls never need it

    tree = sqlglot.parse_one(sql, read=DUCKDB)
    for subscript in tree.find_all(sqlglot.exp.Bracket):
        # Some dialects count from 0, and sqlglot shifts only what it knows to be an array's index.
        subscript.this.type = sqlglot.exp.DataType.build("ARRAY<DOUBLE>")
        subscript.expressions[0].type = sqlglot.exp.DataType.build("INT")
    written = tree.sql(dialect, copy=False)
    # Spark would replace ${name} with a setting, even within a string.
    return written.replace("${", r"$\{") if dialect == "spark" else written
