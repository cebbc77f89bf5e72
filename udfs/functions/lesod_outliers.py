"""lesod_outliers: each row's relative density, in the columns where it is locally rare."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Ints, Singles
from oddduck.udfs.bridge.parameters import Explain, FeatureOptions, Top, Whole
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import AddedColumn, RowResults, name_lists, only_for
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.numeric_table import NumericTable
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.errors import OddduckError, size_text
from oddduck.udfs.lesod import cost
from oddduck.udfs.lesod.plan import judge, plan
from oddduck.udfs.lesod.stack import Stack, Verdicts
from oddduck.udfs.runtime.work import threads

_MOST_COLUMNS_NAMED = 5
_CLEAR_SHARE = 0.1  # of the row's largest margin


@dataclass(frozen=True)
class Options(FeatureOptions):
    k: Annotated[int | None, Whole(1)]
    top: Top
    sample_size: Annotated[int | None, Whole(2)]
    explain: Explain


def run(source: Source, options: Options) -> RowResults:
    if options.k and options.sample_size and options.k >= options.sample_size:
        raise OddduckError(
            f"k = {options.k:,} needs a sample_size above it, not {options.sample_size:,}. "
            "Lower k or raise sample_size."
        )
    table = source.numeric_table()
    planned = plan(table.values, table.starts, options.k, options.sample_size, options.seed)
    if planned.stacks:
        _refuse_if_too_large(planned.stacks[0], len(table.uses), source.memory_limit)
    elif table.rows and not options.per:
        _refuse_if_too_small(table, options.k)
    verdicts = judge(table.values, planned, options.top)

    ranking = rank(verdicts.scores, table.starts, options.top)
    explained = ranking.to_explain(
        options.explain, lambda rows: row_hashes(table.values[:, rows], options.seed)
    )
    strongest = name_lists(table.names, _strongest(verdicts.margins[:, explained].T))
    added = {
        "outlier_columns": only_for(explained, strongest, table.rows),
        "outlier_subspace": _subspaces(table.names, verdicts),
    }
    return RowResults(ranking, table.source_rows, added)


def _refuse_if_too_large(stack: Stack, columns: int, memory_limit: int) -> None:
    steps, size = cost.steps(stack, columns), cost.list_bytes(stack) * threads()
    if steps > cost.MOST_STEPS:
        need = f"about {steps:.0e} steps, and the limit is {cost.MOST_STEPS:.0e}"
    elif size > memory_limit:
        need = f"{size_text(size)} on {threads()} threads, and the memory_limit is {size_text(memory_limit)}"
    else:
        return
    raise OddduckError(
        f"An exact search among {stack.reference.shape[1]:,} rows of {columns:,} columns "
        f"with k = {stack.k:,} needs {need}. Use a smaller sample_size, such as 5000, or a smaller k."
    )


def _refuse_if_too_small(table: NumericTable, k: int | None) -> None:
    """Under the default k, a row with no other to compare it to scores NULL."""
    finite = np.isfinite(table.values)
    complete = int(finite.all(axis=0).sum())
    with_values = int((finite.any(axis=0) & ~np.isinf(table.values).any(axis=0)).sum())
    if with_values > (k or 1):
        raise table.too_few_complete_rows(complete, k or 1)
    if k:
        raise OddduckError(
            f"k = {k:,} needs {k + 1:,} rows with finite values, and there are {with_values:,}. "
            "Lower k or leave it out."
        )


def _strongest(margins: Singles) -> Ints:
    """For [row, feature] margins, the features with a clear one, largest first, then -1."""
    order = np.argsort(-margins, axis=1, kind="stable")[:, :_MOST_COLUMNS_NAMED]
    largest = np.take_along_axis(margins, order, axis=1)
    return np.where((largest > 0) & (largest >= _CLEAR_SHARE * largest[:, :1]), order, -1)


def _subspaces(names: list[str], verdicts: Verdicts) -> AddedColumn:
    """Keeps a bit for each value, and writes the names out only as SQL asks for rows."""
    masks, is_null = np.packbits(verdicts.margins >= 0, axis=0), np.isnan(verdicts.scores)
    texts = pa.array(names, pa.string())

    def column(rows: Ints) -> pa.Array:
        chosen = np.unpackbits(masks[:, rows].T, axis=1, count=len(names)).view(bool)
        places = np.flatnonzero(chosen)
        offsets = np.searchsorted(places, np.arange(len(rows) + 1) * len(names)).astype(np.int32)
        return pa.ListArray.from_arrays(
            offsets, texts.take(places % len(names)), mask=pa.array(is_null[rows])
        )

    return column
