"""Sparse cubes."""
