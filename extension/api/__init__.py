"""The SQL functions as Python functions."""
