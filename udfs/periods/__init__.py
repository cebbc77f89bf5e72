"""Judges what the database has summed up: of the periods of one table, or of two tables."""
