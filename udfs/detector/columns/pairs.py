"""Compares columns two by two: whether one is nearly always at least the other, and how they correlate."""

from collections.abc import Sequence

import numpy as np

from oddduck.udfs.arrays import Singles
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.feature import FEWEST_FOR_RULES, Feature
from oddduck.udfs.detector.rows import Sample

_LEAST_ROWS, _MOST_ROWS, _MOST_COMPARISONS = 256, 8192, 1 << 18
_MOST_COLUMNS = 200  # the work grows with their square
_LEAST_OVERLAP = 0.1  # of the rows would break the order, if the columns had nothing to do with each other


def ordered_pairs(sample: Sample, features: Sequence[Feature], most_breaking: float) -> list[tuple[Feature, Feature]]:
    """Find the (upper, lower) pairs, the most telling first. A pair ordered by its ranges alone is left out."""
    features = features[:_MOST_COLUMNS]
    if len(features) < 2:
        return []
    count = min(max(_MOST_COMPARISONS // len(features) ** 2, _LEAST_ROWS), _MOST_ROWS)
    values = np.array([sample.values[each.index][:count] for each in features])
    is_present = (values == values).astype(np.float32)
    rows = np.einsum("ar,br->ab", is_present, is_present)
    below = (values[:, None] < values).sum(axis=2, dtype=np.int16) / np.maximum(rows, 1)
    # The sample is in random order, so the next row is a stranger.
    by_chance = (values[:, None] < np.roll(values, 1, axis=1)).sum(axis=2, dtype=np.int16) / np.maximum(rows, 1)
    is_ordered = (rows >= FEWEST_FOR_RULES) & (below <= 1.5 * most_breaking) & (below < below.T)
    upper, lower = np.nonzero(is_ordered & (by_chance >= np.maximum(_LEAST_OVERLAP, 2.5 * below)))
    order = np.argsort((below - by_chance)[upper, lower], kind="stable")
    return [(features[first], features[second]) for first, second in zip(upper[order], lower[order], strict=True)]


def unit_rows(table: Singles) -> Singles:
    """Centre each row and give it the length 1, so that the product of two is their correlation. NULL becomes 0."""
    is_present = table == table
    filled = np.where(is_present, table, np.float32(0))
    filled -= is_present * (filled.sum(axis=1, keepdims=True) / is_present.sum(axis=1, keepdims=True).clip(1))
    return filled / (np.linalg.norm(filled, axis=1, keepdims=True) + np.float32(1e-9))


def comparison_sql(one: Feature, operator: str, other: Feature) -> str:
    """SQL that compares two columns as the detector does, to which a time without a zone is in UTC."""
    is_alike = one.role is not Role.TIME or ("ZONE" in one.field.sql_type) == ("ZONE" in other.field.sql_type)
    left, right = (each.wording.sql if is_alike else each.wording.number_sql for each in (one, other))
    return f"{left} {operator} {right}"
