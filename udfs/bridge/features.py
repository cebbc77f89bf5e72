"""A whole source as numeric features, read a column at a time: the input of the three published methods."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.batch import Batch, concatenated
from oddduck.udfs.columns.column import Column, Field
from oddduck.udfs.columns.groups import Groups, by_group
from oddduck.udfs.errors import OddduckError, listed
from oddduck.udfs.profile.survey import Survey
from oddduck.udfs.profile.uses import Use
from oddduck.udfs.runtime.spool import Spool
from oddduck.udfs.runtime.work import each, spans

_BYTES_PER_VALUE, _BYTES_PER_ROW = 16, 40
_MOST_BYTES_HELD = 1 << 28  # DuckDB keeps the rows too, and a method makes its own working copy
_LEAST_VALUES_AT_ONCE = 1 << 17  # worth a thread


class Features:
    """The feature columns, ordered by group and then as in the source. Group g is rows starts[g]:starts[g + 1]."""

    def __init__(self, batches: Iterable[Batch], survey: Survey, temp_directory: str | None) -> None:
        """Take the columns out of batches that `survey` sees too. Those of a large source go to `temp_directory`."""
        pieces: dict[Field, list[Column | int]] = defaultdict(list)  # or a piece's number in the spool
        self._spool: Spool[Column] | None = None
        groups, held = Groups(), 0
        positions, numbers = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for batch in batches:
            positions.append(batch.positions)
            if batch.keys:
                numbers.append(groups.of(batch.keys, batch.rows))
            for field, column in batch.columns.items():
                pieces[field].append(column)
            if temp_directory is not None and (held := held + batch.nbytes) > _MOST_BYTES_HELD:
                self._spill(pieces.values(), temp_directory)
            batch.columns.clear()

        self.uses, self.rows = survey.numeric_uses(), survey.rows  # in name order
        self._pieces = [pieces[use.field] for use in self.uses]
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
        column = concatenated(list(self._read(index)))
        if self._order is not None:
            rows = self._order if rows is None else self._order[rows]
        return column if rows is None else column.take(rows)

    def matrix(self) -> Floats:
        """[feature, row], with NaN for NULL. It takes the place of the columns."""
        values = np.empty((len(self.uses), self.rows))

        def fill(span: tuple[int, int]) -> None:
            for index in range(*span):
                stop = 0
                for piece in self._read(index):
                    start, stop = stop, stop + len(piece.values)
                    values[index, start:stop] = self.uses[index].numbers(piece)
                if self._order is not None:
                    values[index] = values[index].take(self._order)
                self._pieces[index].clear()

        each(fill, spans(len(values), _LEAST_VALUES_AT_ONCE // max(self.rows, 1) + 1))
        self._spool = None
        return values

    def _read(self, index: int) -> Iterator[Column]:
        for piece in self._pieces[index]:
            yield piece if isinstance(piece, Column) else cast(Spool[Column], self._spool)[piece]

    def _spill(self, columns: Iterable[list[Any]], temp_directory: str) -> None:
        """Replace the pieces that are still in memory, which are the last, by their numbers in the spool."""
        first = -1
        if self._spool is None:
            self._spool, first = Spool(temp_directory), 0
        for pieces in columns:
            pieces[first:] = [self._spool.append(piece, piece.values.nbytes) for piece in pieces[first:]]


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
