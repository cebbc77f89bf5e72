"""Carries rows from a SQL macro to Python and results back."""
