"""Puts the functions where other tools open their own connections: dbt, SQLAlchemy and Spark."""
