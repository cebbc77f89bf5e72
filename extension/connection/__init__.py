"""A DuckDB connection that has the SQL functions."""
