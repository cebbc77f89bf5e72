"""cube_outliers: scores each row by the sparsest of the sparse cubes that hold it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddduck.udfs.bridge.parameters import Top
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import RowResults, looked_up, name_lists
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.functions.cube_options import CubeOptions
from oddduck.udfs.functions.cube_source import search_table


@dataclass(frozen=True)
class Options(CubeOptions):
    top: Top


def run(source: Source, options: Options) -> RowResults:
    table = source.features()
    if not table.rows:
        return RowResults(rank(np.empty(0), table.starts, options.top), None, {})
    backend, cubes, writer = search_table(table, source.selection, options.request(source.memory_limit))
    cut_table = backend.table
    cube_of_row = np.full(table.rows, -1, np.int32)
    backend.own_rows(cubes.groups, cubes.columns, cubes.ranges, cube_of_row)
    scores = np.append(-cubes.sparsities, 0.0)[cube_of_row]
    scores[cut_table.blank_rows], scores[cut_table.infinite_rows] = np.nan, np.inf
    ranking = rank(scores, table.starts, options.top)

    # Only the cubes of the rows that come back are written out.
    is_shown = np.zeros(len(cubes.groups) + 1, bool)
    is_shown[cube_of_row if ranking.rows is None else cube_of_row[ranking.rows]] = True
    is_shown[-1] = False
    shown = cubes.take(np.flatnonzero(is_shown))
    entry_of_row = np.where(is_shown, np.cumsum(is_shown, dtype=np.int32) - 1, -1)[cube_of_row]

    infinite_rows = cut_table.infinite_rows
    entry_of_row[infinite_rows] = len(shown.groups) + np.arange(len(infinite_rows))
    infinite_columns = np.where(cut_table.infinities, np.arange(len(table.uses)), -1)
    columns = [name_lists(table.names, each) for each in (shown.columns, infinite_columns)]
    rules = [writer.rules(shown, options.dialect), pa.nulls(len(infinite_rows), pa.large_string())]
    added = {
        "outlier_columns": looked_up(pa.concat_arrays(columns), entry_of_row),
        "outlier_rule": looked_up(pa.concat_arrays(rules), entry_of_row),
    }
    return RowResults(ranking, table.source_rows, added)
