"""lesod_outliers: each row's relative density, in the columns where it is locally rare."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Ints
from oddduck.udfs.bridge.features import refuse_as_too_small
from oddduck.udfs.bridge.parameters import Explain, FeatureOptions, Top, whole
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import AddedColumn, RowResults
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.errors import OddduckError, size_text
from oddduck.udfs.functions.blame import outlier_columns
from oddduck.udfs.lesod.plan import judge, plan
from oddduck.udfs.lesod.stack import Stack, Verdicts
from oddduck.udfs.runtime.work import threads

_MOST_STEPS = 1e13  # in the order of an hour of one core
_MOST_COLUMNS_NAMED = 5
_CLEAR_SHARE = 0.1  # of the row's largest margin


@dataclass(frozen=True)
class Options(FeatureOptions):
    k: Annotated[int | None, whole(1)]
    top: Top
    sample_size: Annotated[int | None, whole(2)]
    explain: Explain


def run(source: Source, options: Options) -> RowResults:
    if options.k and options.sample_size and options.k >= options.sample_size:
        raise OddduckError(
            f"k = {options.k:,} needs a sample_size above it, not {options.sample_size:,}. "
            "Lower k or raise sample_size."
        )
    table = source.features()
    matrix = table.matrix()
    values, planned = matrix.values, plan(matrix, options.k, options.sample_size, options.seed)
    if planned.stacks:
        _refuse_if_too_large(planned.stacks[0], len(table.uses), source.memory_limit)
    elif not options.per:
        refuse_as_too_small([matrix], table.uses, options.k or 1, is_default=not options.k)
    verdicts = judge(values, planned, options.top)

    ranking = rank(verdicts.scores, table.starts, options.top)
    weigh = verdicts.margins.T.__getitem__
    columns = outlier_columns(table.names, values, ranking, options.explain, weigh, _MOST_COLUMNS_NAMED, _CLEAR_SHARE)
    added = {"outlier_columns": columns, "outlier_subspace": _subspaces(table.names, verdicts)}
    return RowResults(ranking, table.source_rows, added)


def _refuse_if_too_large(stack: Stack, columns: int, memory_limit: int) -> None:
    steps = stack.steps(columns)
    size = 8 * stack.reference.shape[1] * stack.k * threads()  # each thread lists k distances for every reference row
    if steps > _MOST_STEPS:
        need = f"about {steps:.0e} steps, and the limit is {_MOST_STEPS:.0e}"
    elif size > memory_limit:
        need = f"{size_text(size)} on {threads()} threads, and the memory_limit is {size_text(memory_limit)}"
    else:
        return
    raise OddduckError(
        f"An exact search among {stack.reference.shape[1]:,} rows of {columns:,} columns "
        f"with k = {stack.k:,} needs {need}. Use a smaller sample_size, such as 5000, or a smaller k."
    )


def _subspaces(names: list[str], verdicts: Verdicts) -> AddedColumn:
    """The column outlier_subspace. It keeps a bit for each value, and writes names only as SQL asks for rows."""
    masks, is_null = np.packbits(verdicts.margins >= 0, axis=0), np.isnan(verdicts.scores)
    texts = pa.array(names, pa.string())

    def column(rows: Ints) -> pa.Array:
        chosen = np.unpackbits(masks[:, rows].T, axis=1, count=len(names)).view(bool)
        places = np.flatnonzero(chosen)
        offsets = np.searchsorted(places, np.arange(len(rows) + 1) * len(names)).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, texts.take(places % len(names)), mask=pa.array(is_null[rows]))

    return column
