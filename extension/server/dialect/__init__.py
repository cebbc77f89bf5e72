"""Turns Postgres's SQL into DuckDB's, with the same value or an error."""
