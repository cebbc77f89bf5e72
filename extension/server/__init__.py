"""Serves a DuckDB file and the functions to Postgres clients, read-only."""
