"""Judges the summaries of a table's periods: days, say, of each `per` group."""
