"""Translates DuckDB's SQL for other databases."""

import re
from functools import lru_cache

DUCKDB = "duckdb"
DIALECTS = (DUCKDB, "postgres", "spark", "snowflake", "bigquery")
READING_ANY_DATES = (DUCKDB, "postgres")  # the others raise an error on text that is no date, unless its form is ISO
_QUOTED = "'[^']*'|\"[^\"]*\""  # users' values and names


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


def translated_rule(rule: str, dialect: str) -> str | None:
    """A rule in `dialect`, or None if it reads dates in text as that dialect cannot."""
    reads_dates = "try_strptime(" in re.sub(_QUOTED, "", rule).lower()
    return None if reads_dates and dialect not in READING_ANY_DATES else translated(rule, dialect)
