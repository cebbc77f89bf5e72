"""Exact distance to the k-th neighbour."""
