"""knn_outliers: scores each row by the distance to its k-th neighbour."""

from dataclasses import dataclass
from typing import Annotated

from oddduck.udfs.bridge.parameters import OneOf
from oddduck.udfs.bridge.results import RowResults
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.functions.neighbours import NeighbourOptions, census_and_ks, ranked
from oddduck.udfs.neighbors.knn import METHODS, Request, find_neighbours
from oddduck.udfs.neighbors.metrics import METRICS


@dataclass(frozen=True)
class Options(NeighbourOptions):
    method: Annotated[str, OneOf(*METHODS)]


def run(source: Source, options: Options) -> RowResults:
    table = source.numeric_table()
    rows, ks = census_and_ks(table, options)
    request = Request(options.scale, METRICS.index(options.metric), options.method, options.top)
    return ranked(table, find_neighbours(table.values, rows, ks, request), options)
