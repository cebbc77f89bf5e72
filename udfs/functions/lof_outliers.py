"""lof_outliers: scores each row by its local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

from oddduck.udfs.bridge.results import RowResults
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.functions.neighbours import NeighbourOptions, matrix_and_ks, ranked
from oddduck.udfs.neighbors.index import Request
from oddduck.udfs.neighbors.knn import find_neighbours
from oddduck.udfs.neighbors.lof import BYTES_PER_NEIGHBOUR, outlier_factors
from oddduck.udfs.neighbors.metrics import METRICS

Options = NeighbourOptions


def run(source: Source, options: Options) -> RowResults:
    table = source.features()
    matrix, ks = matrix_and_ks(table, options)
    k = int(ks[matrix.count(matrix.is_complete) > ks].max(initial=0))
    if BYTES_PER_NEIGHBOUR * k * table.rows > source.memory_limit:
        raise source.too_large(f"This method works in memory, and {k:,} neighbours for each of {table.rows:,} rows")
    # A row's factor depends on its neighbours' neighbours, so `top` spares no search.
    found = find_neighbours(matrix, ks, options.scale, Request(METRICS.index(options.metric), "index"), outlier_factors)
    return ranked(found, table.names, table.source_rows, options)
