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

    from oddduck.udfs.sqlgen.rewrites import REWRITES

    tree = sqlglot.parse_one(sql, read=DUCKDB)
    for node in reversed(list(tree.bfs())):  # each after its children
        if (rewrite := REWRITES.get(type(node))) and (rewritten := rewrite(node, dialect)) is not node:
            tree = rewritten if node is tree else tree
            node.replace(rewritten)
    written = tree.sql(dialect, copy=False)
    # Spark would replace ${name} with a setting, even within a string.
    return written.replace("${", r"$\{") if dialect == "spark" else written
