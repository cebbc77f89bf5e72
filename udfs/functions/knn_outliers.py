"""knn_outliers: scores each row by the distance to its k-th neighbour."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.bridge.parameters import Explain, FeatureOptions, OneOf, Top, Whole
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import RowResults, name_lists, only_for
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.numeric_table import NumericTable
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.columns.scaling import SCALES
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.neighbors.index import index_rows
from oddduck.udfs.neighbors.knn import METHODS, Neighbours
from oddduck.udfs.neighbors.metrics import METRICS

MOST_NEIGHBOURS = 100_000
_DEFAULT_K = 10
_MOST_COLUMNS_NAMED = 3
_LEAST_SHARE_NAMED = 0.25  # of the strongest column's
_MOST_AXES_FOR_PARTITION = 12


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
    values = table.values
    has_value = is_complete = None
    infinite, infinities = np.empty(0, np.int64), np.empty((len(values), 0), bool)
    if not all(np.isfinite(feature).all() for feature in values):
        infinite = np.flatnonzero(np.isinf(values).any(axis=0))
        infinities = np.isinf(values[:, infinite])
        values[:, infinite] = np.nan  # these rows take no part in judging the others
        is_null = np.isnan(values)
        has_value, is_complete = ~is_null.all(axis=0), ~is_null.any(axis=0)
    ks = _choose_k(table, options, has_value, is_complete)
    is_asked = has_value
    if not ks.all():
        is_asked = np.repeat(ks > 0, np.diff(table.starts)) & (True if has_value is None else has_value)

    neighbours, scores = None, np.full(table.rows, np.nan) if not ks.any() else None
    if scores is None:
        method = options.method
        if method == "auto":
            method = "partition" if options.top and len(values) <= _MOST_AXES_FOR_PARTITION else "index"
        metric = METRICS.index(options.metric)
        index = index_rows(
            values, table.starts, is_complete, is_asked, options.scale, metric, method != "nested_loop"
        )
        neighbours = Neighbours(index, ks, method)
        scores = neighbours.distances(options.top)
        if is_asked is not None:
            scores[~is_asked] = np.nan
    scores[infinite] = np.inf

    ranking = rank(scores, table.starts, options.top)
    rows = ranking.to_explain(options.explain, lambda rows: row_hashes(values[:, rows], options.seed))
    blame = neighbours.blame(rows) if neighbours else np.zeros((len(rows), len(values)))
    blame[np.isin(rows, infinite)] = infinities[:, np.isin(infinite, rows)].T
    columns = only_for(rows, name_lists(table.names, _strongest(blame)), table.rows)
    return RowResults(ranking, table.source_rows, {"outlier_columns": columns})


def _choose_k(
    table: NumericTable, options: Options, has_value: Bools | None, is_complete: Bools | None
) -> Ints:
    """Each group's k; 0 for a group that cannot be judged."""

    def count(marks: Bools | None) -> Ints:
        return (
            np.diff(table.starts)
            if marks is None
            else np.add.reduceat(marks, table.starts[:-1], dtype=np.int64)
        )

    rows, complete = count(has_value), count(is_complete)
    ks = np.full_like(rows, options.k) if options.k else np.clip((rows - 1) // 2, 1, _DEFAULT_K)
    fits = complete > ks
    if not options.per and not fits.all() and rows[0] > (0 if options.k else 1):
        if rows[0] > ks[0]:
            raise table.too_few_complete_rows(int(complete[0]), int(ks[0]))
        raise OddduckError(
            f"k = {ks[0]:,} needs at least {ks[0] + 1:,} rows, and the source has {rows[0]:,} to judge by. "
            "Lower k, or leave it out."
        )
    return ks * fits


def _strongest(blame: Floats) -> Ints:
    """For each row the few features with most blame, strongest first, then -1."""
    most = blame.max(axis=1, keepdims=True, initial=0)
    shares = np.round(blame / np.where(most > 0, most, 1), 9)  # rounding, as the order of a sum may vary
    chosen = np.full((len(blame), _MOST_COLUMNS_NAMED), -1)
    rows = np.arange(len(blame))
    for place in range(_MOST_COLUMNS_NAMED if blame.size else 0):
        strongest = shares.argmax(axis=1)
        chosen[:, place] = np.where(shares[rows, strongest] >= _LEAST_SHARE_NAMED, strongest, -1)
        shares[rows, strongest] = 0
    return chosen
