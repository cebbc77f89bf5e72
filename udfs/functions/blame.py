"""Fills outlier_columns for the functions that weigh each feature's part in a row's score."""

from collections.abc import Callable, Sequence

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.bridge.ranking import Ranking
from oddduck.udfs.bridge.results import AddedColumn, name_lists, only_for
from oddduck.udfs.columns.sampling import row_hashes


def outlier_columns(
    names: Sequence[str],
    values: Floats,
    ranking: Ranking,
    explain: int,
    weigh: Callable[[Ints], Array],
    most: int,
    least_share: float,
) -> AddedColumn:
    """Name up to `most` features of the best-ranked rows, each with `least_share` of the strongest one's weight.

    `weigh` gives the [row, feature] weights of the rows asked for.
    """
    rows = ranking.to_explain(explain, lambda tied: row_hashes(values[:, tied], 0))
    weights = np.minimum(np.fmax(weigh(rows), 0), np.finfo(np.float64).max)  # NaN weighs nothing
    chosen, each_row = np.full((len(rows), most), -1), np.arange(len(rows))
    largest = weights.max(axis=1, keepdims=True, initial=0)
    # Rounded, because row order may change the last bit of a sum.
    shares = np.round(weights / np.where(largest > 0, largest, np.inf), 9)
    for place in range(most if weights.size else 0):
        strongest = shares.argmax(axis=1)
        chosen[:, place] = np.where(shares[each_row, strongest] >= least_share, strongest, -1)
        shares[each_row, strongest] = 0
    return only_for(rows, name_lists(names, chosen), values.shape[1])
