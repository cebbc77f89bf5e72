"""What a function hands back for its rows, served to SQL a chunk at a time."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Array, Ints
from oddduck.udfs.bridge.ranking import Ranking
from oddduck.udfs.runtime.work import threads

AddedColumn = Callable[[Ints], pa.Array]  # gives the values of the rows asked for

_LEAST_RUN = 1024
_BLOCK_ROWS = 1 << 15


class PickedRows:
    """Row i of the result is the source's row at `positions[i]`, with row i of `added`. A position may repeat."""

    def __init__(self, positions: Ints, added: pa.Table) -> None:
        self.positions = positions
        self.unserved = len(positions)
        self._added = added.to_struct_array().combine_chunks() if len(positions) else None

    def serve(self, places: Ints) -> pa.StructArray:
        assert self._added is not None
        self.unserved -= len(places)
        return self._added.take(places)


class RowResults:
    """Scores and ranks with further columns: of every row in source order, or under `top` of the best, best first."""

    def __init__(self, ranking: Ranking, source_rows: Ints | None, added: Mapping[str, AddedColumn]) -> None:
        """`source_rows` gives the source position of each of the function's rows, unless that is its own."""
        self._ranking = ranking
        self._added = added
        self._has_nulls = not ranking.ranks.all()
        self._blocks: deque[tuple[int, pa.StructArray]] = deque(maxlen=2 * threads())  # each thread reads its own
        self.unserved = len(ranking.scores)
        self.positions = np.empty(0, np.int64)  # under `top`, those of the rows that come back, best first
        self._slots: Ints | None = None  # for each place in the output, the index into the ranking
        if ranking.rows is not None:
            positions = ranking.rows if source_rows is None else source_rows[ranking.rows]
            self._slots = np.lexsort((positions, -ranking.scores, ranking.ranks))
            self.positions = positions[self._slots]
        elif source_rows is not None:
            self._slots = np.empty_like(source_rows)
            self._slots[source_rows] = np.arange(len(source_rows))

    def serve(self, places: Ints) -> pa.StructArray:
        """The added columns at these places. Consecutive ones are cut from a block, since small arrays are slow."""
        self.unserved -= len(places)
        first, count = int(places[0]), len(places)
        start = first - first % _BLOCK_ROWS
        stop = min(start + _BLOCK_ROWS, len(self._ranking.scores))
        if not _LEAST_RUN <= count <= stop - first or not np.array_equal(places, np.arange(first, first + count)):
            return self._at(places)
        if (block := dict(self._blocks).get(start)) is None:
            block = self._at(np.arange(start, stop))
            self._blocks.append((start, block))
        return block.slice(first - start, count)

    def _at(self, places: Ints) -> pa.StructArray:
        slots = places if self._slots is None else self._slots[places]
        rows = slots if self._ranking.rows is None else self._ranking.rows[slots]
        ranks = self._ranking.ranks[slots]
        is_null = ranks == 0 if self._has_nulls else None
        columns = {
            "outlier_score": pa.array(self._ranking.scores[slots], mask=is_null),
            "outlier_rank": pa.array(ranks, mask=is_null),
            **{name: column(rows) for name, column in self._added.items()},
        }
        return pa.StructArray.from_arrays(list(columns.values()), list(columns))


def only_for(rows: Ints, values: pa.Array, count: int) -> AddedColumn:
    """A column of `count` rows that is NULL except in `rows`."""
    entry_of_row = np.full(count, -1, np.int32)
    entry_of_row[rows] = np.arange(len(rows))
    return looked_up(values, entry_of_row)


def looked_up(entries: pa.Array, entry_of_row: Array) -> AddedColumn:
    """A column whose rows are entries, or NULL where the index is -1."""

    def column(rows: Ints) -> pa.Array:
        chosen = entry_of_row[rows]
        is_null = chosen < 0
        return pa.nulls(len(rows), entries.type) if is_null.all() else entries.take(pa.array(chosen, mask=is_null))

    return column


def name_lists(names: Sequence[str], chosen: Array) -> pa.Array:
    """A VARCHAR[] for each row of `chosen`, which holds indices into `names`, and -1 for no name."""
    is_name = chosen >= 0
    offsets = np.cumulative_sum(is_name.sum(axis=1), include_initial=True).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(names, pa.string()).take(chosen[is_name]))
