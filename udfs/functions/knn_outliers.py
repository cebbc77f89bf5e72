"""knn_outliers: scores each row by the distance to its k-th neighbour (Ramaswamy, Rastogi and Shim, 2000)."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from oddduck.udfs.bridge.features import Features, working_bytes
from oddduck.udfs.bridge.parameters import one_of
from oddduck.udfs.bridge.results import RowResults
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.errors import OddduckError, size_text
from oddduck.udfs.functions.knn_spooled import SpooledSearch
from oddduck.udfs.functions.neighbours import DEFAULT_K, NeighbourOptions, matrix_and_ks, ranked
from oddduck.udfs.neighbors.external import PrunedTooLittleError
from oddduck.udfs.neighbors.index import Request
from oddduck.udfs.neighbors.knn import METHODS, find_neighbours
from oddduck.udfs.neighbors.metrics import METRICS
from oddduck.udfs.neighbors.search import MOST_FEATURES_FOR_PARTITION
from oddduck.udfs.profile.survey import Survey
from oddduck.udfs.runtime.spool import Spool

_MOST_BYTES_HELD = 1 << 29  # beyond this, partitions on disk are as fast as one tree, and spare the memory
_MOST_NEIGHBOURS_WANTED = 20_000  # more would take several passes over the partitions


@dataclass(frozen=True)
class Options(NeighbourOptions):
    method: Annotated[str, one_of(*METHODS)]


def run(source: Source, options: Options) -> RowResults:
    request = Request(METRICS.index(options.metric), options.method, options.top)
    if not options.top:
        return _in_memory(source.features(), options, request)
    batches: Spool[Batch] = Spool(source.temp_directory, math.inf)
    survey, size = Survey(source.selection), 0
    wants_few = options.top * (options.k or DEFAULT_K) <= _MOST_NEIGHBOURS_WANTED
    for batch in source.batches():
        batches.append(batch, 0)
        survey.add(batch)
        size += working_bytes(batch)
        prunes_well = wants_few and len(batch.columns) <= MOST_FEATURES_FOR_PARTITION
        if size > source.memory_limit or (prunes_well and size > _MOST_BYTES_HELD):
            batches.spill()
    if not batches.is_held:
        with suppress(PrunedTooLittleError):
            return SpooledSearch(source, survey, options, request).results(batches)
        if size > source.memory_limit:
            raise OddduckError(
                f"The bounds leave too many of the {survey.rows:,} rows in reach of the top {options.top:,}: their "
                "distances tie or are much alike, as they become with many columns. Use fewer columns or a smaller "
                f"top, or raise the memory_limit to {size_text(size)} for a search in memory."
            )
    return _in_memory(Features(batches, survey, Spool(source.temp_directory, math.inf)), options, request)


def _in_memory(table: Features, options: Options, request: Request) -> RowResults:
    found = find_neighbours(*matrix_and_ks(table, options), options.scale, request)
    return ranked(found, table.names, table.source_rows, options)
