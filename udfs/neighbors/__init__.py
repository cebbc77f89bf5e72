"""Exact nearest neighbours: the distance to the k-th, and the local outlier factor."""
