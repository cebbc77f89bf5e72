"""Fills outlier_columns for the functions that weigh each feature's part in a row's score."""

from collections.abc import Callable, Sequence

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.bridge.ranking import Ranking
from oddduck.udfs.bridge.results import AddedColumn, name_lists, only_for
from oddduck.udfs.columns.sampling import row_hashes

Weighing = Callable[[Ints], Array]  # gives the [row, feature] weights of the rows asked for


def outlier_columns(
    names: Sequence[str], values: Floats, ranking: Ranking, explain: int, weigh: Weighing, most: int, least_share: float
) -> AddedColumn:
    """Name up to `most` features of the best-ranked rows, each with `least_share` of the strongest one's weight."""
    rows = ranking.to_explain(explain, lambda tied: row_hashes(values[:, tied], 0))
    weights = np.minimum(np.fmax(weigh(rows), 0), np.finfo(np.float64).max)  # NaN weighs nothing
    largest = weights.max(axis=1, keepdims=True, initial=0)
    # Rounded, because row order may change the last bit of a sum.
    shares = np.round(weights / np.where(largest > 0, largest, np.inf), 9)
    shares[shares < least_share] = 0  # ties sort quickly
    strongest = np.argsort(-shares, axis=1, kind="stable")[:, :most]
    chosen = np.where(np.take_along_axis(shares, strongest, axis=1) > 0, strongest, -1)
    return only_for(rows, name_lists(names, chosen), values.shape[1])
