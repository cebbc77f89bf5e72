"""Judges readings in time. It knows arrays only, and works on many series at once."""
