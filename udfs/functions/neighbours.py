"""What knn_outliers and lof_outliers share: parameters, the choice of k, and results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from oddduck.udfs.arrays import Ints
from oddduck.udfs.bridge.features import Features, refuse_as_too_small
from oddduck.udfs.bridge.parameters import Explain, FeatureOptions, Top, one_of, whole
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import RowResults
from oddduck.udfs.columns.matrix import Matrix
from oddduck.udfs.columns.scaling import SCALES
from oddduck.udfs.functions.blame import outlier_columns
from oddduck.udfs.neighbors.knn import Neighbours
from oddduck.udfs.neighbors.metrics import METRICS

MOST_NEIGHBOURS = 100_000
DEFAULT_K = 10
_MOST_COLUMNS_NAMED = 3
_LEAST_SHARE_NAMED = 0.25  # of the strongest column's


@dataclass(frozen=True)
class NeighbourOptions(FeatureOptions):
    k: Annotated[int | None, whole(1, MOST_NEIGHBOURS)]
    top: Top
    scale: Annotated[str, one_of(*SCALES)]
    metric: Annotated[str, one_of(*METRICS)]
    explain: Explain

    def ks(self, rows: Ints) -> Ints:
        """The k of groups with so many rows to judge."""
        return np.full_like(rows, self.k) if self.k else np.clip((rows - 1) // 2, 1, DEFAULT_K)


def matrix_and_ks(table: Features, options: NeighbourOptions) -> tuple[Matrix, Ints]:
    """The features, and each group's k. Without `per`, too few rows for it are refused."""
    matrix = table.matrix()
    ks = options.ks(matrix.count(matrix.is_judged))
    if not options.per and (matrix.count(matrix.is_complete) <= ks).any():
        refuse_as_too_small([matrix], table.uses, int(ks[0]), is_default=not options.k)
    return matrix, ks


def ranked(found: Neighbours, names: Sequence[str], source_rows: Ints | None, options: NeighbourOptions) -> RowResults:
    values, starts, scores, blame = found
    ranking = rank(scores, starts, options.top)
    columns = outlier_columns(names, values, ranking, options.explain, blame, _MOST_COLUMNS_NAMED, _LEAST_SHARE_NAMED)
    return RowResults(ranking, source_rows, {"outlier_columns": columns})
