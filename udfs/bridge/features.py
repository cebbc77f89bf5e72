"""A whole source as numeric features, read a column at a time: the input of the three published methods."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from oddduck.udfs.arrays import Ints
from oddduck.udfs.columns.batch import Batch, concatenated
from oddduck.udfs.columns.column import Column, Field
from oddduck.udfs.columns.groups import Groups, by_group
from oddduck.udfs.columns.matrix import Matrix, matrix_of
from oddduck.udfs.errors import OddduckError, listed
from oddduck.udfs.profile.survey import Survey
from oddduck.udfs.profile.uses import Use
from oddduck.udfs.runtime.spool import Spool
from oddduck.udfs.runtime.work import each, spans

_BYTES_PER_VALUE, _BYTES_PER_ROW = 16, 40
_LEAST_VALUES_AT_ONCE = 1 << 17  # worth a thread


class Features:
    """The feature columns, ordered by group and then as in the source. Group g is rows starts[g]:starts[g + 1]."""

    def __init__(self, batches: Iterable[Batch], survey: Survey, spool: Spool[Column]) -> None:
        """Move the columns of batches that `survey` sees too into `spool`."""
        pieces: dict[Field, list[int]] = defaultdict(list)
        groups = Groups()
        positions, numbers = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for batch in batches:
            positions.append(batch.positions)
            if batch.keys:
                numbers.append(groups.of(batch.keys, batch.rows))
            for field, column in batch.columns.items():
                pieces[field].append(spool.append(column, column.values.get_total_buffer_size()))
            batch.columns.clear()

        self.uses, self.rows = survey.numeric_uses(), survey.rows  # in name order
        self._pieces = [spool.at(pieces[use.field]) for use in self.uses]
        self.names = [use.field.name for use in self.uses]
        self.is_finite_throughout = all(survey.is_finite_throughout(use.field) for use in self.uses)
        self.keys = groups.keys or [()]
        self.starts = np.array([0, self.rows] if self.rows else [0])
        self.source_rows: Ints | None = None  # each row's position in the source; None when that is its own
        arrived = np.concatenate(positions)
        self._order = None if (arrived[1:] > arrived[:-1]).all() else np.argsort(arrived)  # where each row arrived
        if groups.numbers:
            group = np.concatenate(numbers)
            group = group if self._order is None else group[self._order]
            self.source_rows, self.starts = by_group(group, len(self.keys))
            self._order = self.source_rows if self._order is None else self._order[self.source_rows]

    def column(self, index: int, rows: Ints | None = None) -> Column:
        """A feature in its own type, perhaps of only some rows."""
        column = concatenated(list(self._pieces[index]))
        if self._order is not None:
            rows = self._order if rows is None else self._order[rows]
        return column if rows is None else column.take(rows)

    def matrix(self) -> Matrix:
        """The features as doubles. They take the place of the columns."""
        values = np.empty((len(self.uses), self.rows))

        def fill(span: tuple[int, int]) -> None:
            for index in range(*span):
                stop = 0
                for piece in self._pieces[index]:
                    start, stop = stop, stop + len(piece.values)
                    values[index, start:stop] = self.uses[index].numbers(piece)
                if self._order is not None:
                    values[index] = values[index].take(self._order)

        each(fill, spans(len(values), _LEAST_VALUES_AT_ONCE // max(self.rows, 1) + 1))
        self._pieces.clear()
        return matrix_of(values, self.starts, self.is_finite_throughout)


def working_bytes(batch: Batch) -> int:
    """What an in-memory method needs for these rows: their features, a working copy and its results."""
    return max(batch.nbytes, _BYTES_PER_VALUE * batch.rows * len(batch.columns)) + _BYTES_PER_ROW * batch.rows


def refuse_as_too_small(parts: Iterable[Matrix], uses: Sequence[Use], k: int, is_default: bool) -> None:
    """Say why there are no k complete rows to judge a row by. A lone row under the default k just scores NULL."""
    rows = judged = complete = 0
    nulls = np.zeros(len(uses), np.int64)
    for part in parts:
        rows += len(part.is_judged)
        judged += part.is_judged.sum()
        complete += part.is_complete.sum()
        nulls += np.isnan(part.values).sum(axis=1)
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
