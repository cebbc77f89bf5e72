"""What knn_outliers and lof_outliers share: parameters, the choice of k, and results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.bridge.features import Features, refuse_as_too_small
from oddduck.udfs.bridge.parameters import Explain, FeatureOptions, OneOf, Top, Whole
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import RowResults
from oddduck.udfs.columns.scaling import SCALES
from oddduck.udfs.functions.blame import outlier_columns
from oddduck.udfs.neighbors.completeness import Completeness, completeness
from oddduck.udfs.neighbors.knn import Neighbours
from oddduck.udfs.neighbors.metrics import METRICS

MOST_NEIGHBOURS = 100_000
DEFAULT_K = 10
_MOST_COLUMNS_NAMED = 3
_LEAST_SHARE_NAMED = 0.25  # of the strongest column's


@dataclass(frozen=True)
class NeighbourOptions(FeatureOptions):
    k: Annotated[int | None, Whole(1, MOST_NEIGHBOURS)]
    top: Top
    scale: Annotated[str, OneOf(*SCALES)]
    metric: Annotated[str, OneOf(*METRICS)]
    explain: Explain


def ks_for(rows: Ints, options: NeighbourOptions) -> Ints:
    """The k of groups with so many rows to judge."""
    return np.full_like(rows, options.k) if options.k else np.clip((rows - 1) // 2, 1, DEFAULT_K)


def completeness_and_ks(table: Features, values: Floats, options: NeighbourOptions) -> tuple[Completeness, Ints]:
    """Which rows take part, and each group's k."""
    rows = completeness(values, table.starts, table.is_finite_throughout)
    ks = ks_for(rows.asked, options)
    if not options.per and (rows.complete <= ks).any():
        refuse_as_too_small([values], table.uses, int(ks[0]), is_default=not options.k)
    return rows, ks


def ranked(found: Neighbours, names: Sequence[str], source_rows: Ints | None, options: NeighbourOptions) -> RowResults:
    ranking = rank(found.scores, found.starts, options.top)
    columns = outlier_columns(
        names, found.values, ranking, options.explain, found.blame, _MOST_COLUMNS_NAMED, _LEAST_SHARE_NAMED
    )
    return RowResults(ranking, source_rows, {"outlier_columns": columns})
