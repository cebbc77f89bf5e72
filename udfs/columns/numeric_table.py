"""A whole source in memory as numbers: the input of the three paper methods."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.batch import Batch, concatenated
from oddduck.udfs.columns.column import Column
from oddduck.udfs.columns.groups import Groups, Key, by_group
from oddduck.udfs.columns.roles import Use
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.columns.survey import Survey
from oddduck.udfs.errors import OddduckError, listed
from oddduck.udfs.runtime.work import each

_WORTH_RETURNING = 1 << 27  # bytes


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

    def refuse_as_too_small(self, k: int, is_default: bool) -> None:
        """Say why there are no k complete rows to judge a row by. A lone row under the default k just scores NULL."""
        is_finite = np.isfinite(self.values)
        rows = int((is_finite.any(axis=0) & ~np.isinf(self.values).any(axis=0)).sum())
        if rows > k:
            nulls = np.isnan(self.values).sum(axis=1)
            worst = [self.names[index] for index in np.argsort(-nulls, kind="stable") if nulls[index]]
            raise OddduckError(
                f"Only {is_finite.all(axis=0).sum():,} of {self.rows:,} rows have no NULL, and k = {k} needs {k + 1}. "
                f"Leave out the columns with the most NULLs, first to last: exclude => {listed(worst)}."
            )
        if self.rows and not is_default:
            raise OddduckError(
                f"k = {k:,} needs {k + 1:,} rows with finite values, and there are {rows:,}. Lower k or leave it out."
            )


def numeric_table(source: Iterable[Batch], selection: Selection, keep_originals: bool = False) -> NumericTable:
    survey, groups = Survey(selection), Groups()
    batches: list[Batch] = []
    for batch in source:
        survey.add(batch)
        batches.append(batch)
    batches.sort(key=lambda batch: batch.first_row)
    uses = survey.numeric_uses()
    is_finite = all(survey.is_finite_throughout(use.field) for use in uses)
    del survey
    rows = sum(batch.rows for batch in batches)

    order, starts = None, np.array([0, rows] if rows else [0])
    keys: list[Key] = [()] if rows else []
    if selection.per and rows:
        group = np.concatenate([groups.of(batch.keys, batch.rows) for batch in batches])
        order, starts = by_group(group, len(groups.numbers))
        keys = groups.keys
    values = np.empty((len(uses), rows))

    def fill(index: int) -> Column | None:
        use, target = uses[index], values[index]
        parts = [batch.columns.pop(use.field) for batch in batches]
        np.concatenate([use.numbers(part) for part in parts], out=target)
        if order is not None:
            target[:] = target[order]
        original = concatenated(parts) if keep_originals else None
        del parts
        if values.nbytes > _WORTH_RETURNING:
            pa.default_memory_pool().release_unused()
        return original

    originals = [column for column in each(fill, range(len(uses))) if column]
    return NumericTable(uses, values, starts, keys, order, is_finite, originals)
