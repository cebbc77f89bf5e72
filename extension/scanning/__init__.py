"""Judges each table of a source, with the keys between them, for `scan` and the report."""
