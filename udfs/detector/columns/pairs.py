"""Finds pairs of columns of which one is nearly always at least the other."""

from collections.abc import Sequence

import numpy as np

from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.rows import Sample

_LEAST_ROWS, _MOST_ROWS, _MOST_COMPARISONS = 256, 8192, 1 << 18
_MOST_COLUMNS = 200  # the work grows with their square
_FEWEST_ROWS = 20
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
    is_ordered = (rows >= _FEWEST_ROWS) & (below <= 1.5 * most_breaking) & (below < below.T)
    upper, lower = np.nonzero(is_ordered & (by_chance >= np.maximum(_LEAST_OVERLAP, 2.5 * below)))
    order = np.argsort((below - by_chance)[upper, lower], kind="stable")
    return [(features[first], features[second]) for first, second in zip(upper[order], lower[order], strict=True)]


def comparison_sql(one: Feature, operator: str, other: Feature) -> str:
    """SQL that compares two columns as the detector does, to which a time without a zone is in UTC."""
    is_alike = one.role is not Role.TIME or ("ZONE" in one.field.sql_type) == ("ZONE" in other.field.sql_type)
    left, right = (each.wording.sql if is_alike else each.wording.number_sql for each in (one, other))
    return f"{left} {operator} {right}"
