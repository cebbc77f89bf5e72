"""A whole source in memory as numbers: the input of the three paper methods."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.batch import Batch, concatenated, in_source_order
from oddduck.udfs.columns.column import Column
from oddduck.udfs.columns.groups import Groups, Key, by_group
from oddduck.udfs.errors import OddduckError, listed
from oddduck.udfs.profile.survey import Survey
from oddduck.udfs.profile.uses import Use
from oddduck.udfs.runtime.work import each, spans

_BATCHES_AT_ONCE = 24
_BYTES_PER_VALUE, _BYTES_PER_ROW = 16, 40


@dataclass(frozen=True)
class NumericTable:
    """Rows are ordered by group, and within a group as in the source."""

    uses: Sequence[Use]  # in name order
    values: Floats  # [feature, row], NaN for NULL
    starts: Ints  # group g is rows starts[g]:starts[g + 1]
    keys: Sequence[Key]
    source_rows: Ints | None  # each row's position in the source; None when that is its own
    is_finite_throughout: bool
    originals: Sequence[Column]  # each feature in its own type and in source order, if asked for

    @property
    def names(self) -> list[str]:
        return [use.field.name for use in self.uses]

    @property
    def rows(self) -> int:
        return self.values.shape[1]


def working_bytes(batch: Batch) -> int:
    """What an in-memory method needs for these rows: their features, a working copy and its results."""
    return max(batch.nbytes, _BYTES_PER_VALUE * batch.rows * len(batch.columns)) + _BYTES_PER_ROW * batch.rows


def refuse_as_too_small(parts: Iterable[Floats], uses: Sequence[Use], k: int, is_default: bool) -> None:
    """Say why there are no k complete rows to judge a row by. A lone row under the default k just scores NULL."""
    rows = judged = complete = 0
    nulls = np.zeros(len(uses), np.int64)
    for values in parts:
        is_finite = np.isfinite(values)
        rows += values.shape[1]
        judged += (is_finite.any(axis=0) & ~np.isinf(values).any(axis=0)).sum()
        complete += is_finite.all(axis=0).sum()
        nulls += np.isnan(values).sum(axis=1)
    if judged > k:
        worst = [uses[index].field.name for index in np.argsort(-nulls, kind="stable") if nulls[index]]
        raise OddduckError(
            f"Only {complete:,} of {rows:,} rows have no NULL, and k = {k} needs {k + 1}. "
            f"Leave out the columns with the most NULLs, first to last: exclude => {listed(worst)}."
        )
    if rows and not is_default:
        raise OddduckError(
            f"k = {k:,} needs {k + 1:,} rows with finite values, and there are {judged:,}. Lower k or leave it out."
        )


def numeric_table(batches: list[Batch], survey: Survey, keep_originals: bool = False) -> NumericTable:
    """Of all the surveyed batches, which it empties."""
    selection, groups = survey.selection, Groups()
    batches[:] = in_source_order(batches)
    uses = survey.numeric_uses()
    is_finite = all(survey.is_finite_throughout(use.field) for use in uses)
    rows = survey.rows

    order, starts = None, np.array([0, rows] if rows else [0])
    keys: list[Key] = [()] if rows else []
    if selection.per and rows:
        group = np.concatenate([groups.of(batch.keys, batch.rows) for batch in batches])
        order, starts = by_group(group, len(groups.numbers))
        keys = groups.keys
    needs_original = [use for use in uses if keep_originals and (order is not None or use.field.sql_type != "DOUBLE")]
    originals = {use.field: concatenated([batch.columns[use.field] for batch in batches]) for use in needs_original}
    values = _drained(batches, uses, rows)
    if order is not None:
        each(lambda feature: np.copyto(feature, feature[order]), list(values))
    kept = [
        originals.get(use.field) or Column(use.field, pa.array(feature))  # doubles are their own originals
        for use, feature in zip(uses, values, strict=True)
        if keep_originals
    ]
    return NumericTable(uses, values, starts, keys, order, is_finite, kept)


def _drained(batches: Sequence[Batch], uses: Sequence[Use], rows: int) -> Floats:
    """Move the batches' values into one matrix, so that the table is never held twice."""
    values = np.empty((len(uses), rows))
    starts = np.cumulative_sum([batch.rows for batch in batches], dtype=np.int64, include_initial=True)

    def move(number: int) -> None:
        batch = batches[number]
        for use, feature in zip(uses, values, strict=True):
            feature[starts[number] : starts[number + 1]] = use.numbers(batch.columns[use.field])
        batch.columns.clear()

    for first, stop in spans(len(batches), _BATCHES_AT_ONCE):
        each(move, range(first, stop))
        if len(batches) > _BATCHES_AT_ONCE:
            pa.default_memory_pool().release_unused()
    return values
