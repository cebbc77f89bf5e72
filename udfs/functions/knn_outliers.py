"""knn_outliers: scores each row by the distance to its k-th neighbour."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from oddduck.udfs.bridge.parameters import Explain, FeatureOptions, OneOf, Top, Whole
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import RowResults
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.scaling import SCALES
from oddduck.udfs.functions.blame import outlier_columns
from oddduck.udfs.neighbors.census import census
from oddduck.udfs.neighbors.knn import METHODS, Request, find_neighbours
from oddduck.udfs.neighbors.metrics import METRICS

MOST_NEIGHBOURS = 100_000
_DEFAULT_K = 10
_MOST_COLUMNS_NAMED = 3
_LEAST_SHARE_NAMED = 0.25  # of the strongest column's


@dataclass(frozen=True)
class Options(FeatureOptions):
    k: Annotated[int | None, Whole(1, MOST_NEIGHBOURS)]
    top: Top
    scale: Annotated[str, OneOf(*SCALES)]
    metric: Annotated[str, OneOf(*METRICS)]
    method: Annotated[str, OneOf(*METHODS)]
    explain: Explain


def run(source: Source, options: Options) -> RowResults:
    table = source.numeric_table()
    rows = census(table.values, table.starts, table.is_finite_throughout)
    ks = np.full_like(rows.asked, options.k) if options.k else np.clip((rows.asked - 1) // 2, 1, _DEFAULT_K)
    if not options.per and (rows.complete <= ks).any():
        table.refuse_as_too_small(int(ks[0]), is_default=not options.k)
    request = Request(options.scale, METRICS.index(options.metric), options.method, options.top)
    found = find_neighbours(table.values, rows, ks, request)

    ranking = rank(found.distances, table.starts, options.top)
    columns = outlier_columns(table, ranking, options.explain, found.blame, _MOST_COLUMNS_NAMED, _LEAST_SHARE_NAMED)
    return RowResults(ranking, table.source_rows, {"outlier_columns": columns})
