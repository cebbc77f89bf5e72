"""The backend that counts cubes with GROUP BY, a batch of column sets to a query."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import combinations, islice

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.cubes.cost import Cost
from oddduck.udfs.cubes.ranges import Ranges
from oddduck.udfs.cubes.sparsity import SPARSITY, Sparsest, records_of
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen import cube_queries
from oddduck.udfs.sqlgen.database import Database, fetch

_STEPS_PER_ROW, _STEPS_PER_CUBE = 100, 1000  # for each column set
_CUBES_PER_QUERY = 1 << 18
_CASES_PER_QUERY = 500
_MOST_CUBES_HELD = 1 << 23
_MOST_CUBES_OF_A_SET = 1 << 25

ColumnSet = tuple[int, ...]


class InDatabase:
    most_steps = 1e14  # hours, as befits a table beyond memory

    def __init__(self, database: Database, ranges: Ranges, store_codes: Callable[[], str]) -> None:
        """Count in a database. `store_codes` makes the table of each row's ranges, once a search is accepted."""
        self.ranges = ranges
        self._database, self._store_codes = database, store_codes
        self._base = max(2, int(ranges.counts.max()))
        self._known: dict[tuple[int, ColumnSet], tuple[Ints, Ints]] = {}  # ascending cells, and their rows
        self._cubes_held = 0

    @cached_property
    def _coded(self) -> str:
        return self._store_codes()

    def extra_steps(self, column_sets: Floats, cost: Cost) -> Floats:
        cubes_per_set = cost.filled_cubes / np.maximum(cost.column_sets, 1)
        return column_sets * (_STEPS_PER_ROW * self.ranges.judged + _STEPS_PER_CUBE * cubes_per_set)

    def count(self, group: int, columns: Ints, ranges: Ints) -> tuple[Ints, Ints]:
        """Count a batch of cubes. A query gives all cubes of a column set, so later batches seldom need one."""
        order = np.argsort(columns, axis=1)
        cells = np.take_along_axis(ranges, order, axis=1) @ self._digits(columns.shape[1])
        sets, set_of_cube = np.unique(np.sort(columns, axis=1), axis=0, return_inverse=True)
        cubes_of_set = np.split(np.argsort(set_of_cube), np.cumsum(np.bincount(set_of_cube))[:-1])
        wanted = dict(zip(map(tuple, sets.tolist()), cubes_of_set, strict=True))
        counts, complete = np.empty_like(cells), np.empty_like(cells)
        for column_set, (filled, rows) in self._cells_of(group, list(wanted)):
            cubes = wanted[column_set]
            places = np.searchsorted(filled, cells[cubes])
            counts[cubes], complete[cubes] = rows[places] * (filled[places] == cells[cubes]), rows.sum()
        return counts, complete

    def exact(self, groups: Ints, dims: int, most: int, cost: Cost) -> Floats:
        is_usable = np.zeros(self.ranges.counts.shape, bool)
        is_usable[:, groups] = self.ranges.counts[:, groups] > 1
        best = Sparsest(dims, most, len(self.ranges.judged))
        all_sets = combinations(np.flatnonzero(is_usable.any(axis=1)).tolist(), dims)
        for sets, group, number, cells, counts in self._counted(all_sets, dims, None):
            _, table = np.unique(group * len(sets) + number, return_inverse=True)
            complete = np.bincount(table, counts)[table].astype(np.int64)
            columns = np.array(sets)[number]
            kept = is_usable[columns, group[:, None]].all(axis=1)
            ranges = cells[kept, None] // self._digits(dims) % self._base
            records = records_of(self.ranges, group[kept], columns[kept], ranges, counts[kept], complete[kept])
            best.add(records[records[:, SPARSITY] < 0])
        return best.records()

    def own_rows(self, groups: Ints, columns: Ints, ranges: Ints) -> Ints:
        counts, firsts = np.zeros(len(groups), np.int64), np.flatnonzero(np.diff(groups, prepend=-1))
        cuts = firsts[np.flatnonzero(np.diff(firsts // _CASES_PER_QUERY)) + 1]  # between groups
        for some in np.split(np.arange(len(groups)), cuts):
            found = fetch(self._database, cube_queries.own_rows(self._coded, groups[some], columns[some], ranges[some]))
            counts[some[found["place"].to_numpy()]] = found["n"].to_numpy()
        return counts

    def _digits(self, dims: int) -> Ints:
        return self._base ** np.arange(dims - 1, -1, -1)

    def _cells_of(self, group: int, sets: list[ColumnSet]) -> Iterator[tuple[ColumnSet, tuple[Ints, Ints]]]:
        unknown = [each for each in sets if (group, each) not in self._known]
        yield from ((each, self._known[group, each]) for each in sets if (group, each) in self._known)
        for batch, _, number, cells, counts in self._counted(unknown, len(sets[0]), group):
            if self._cubes_held > _MOST_CUBES_HELD:
                self._known, self._cubes_held = {}, 0
            self._cubes_held += len(cells) + 32 * len(batch)
            # An empty cell after each set's last spares the look-up a test of bounds.
            number = np.append(number, np.arange(len(batch)))
            cells, counts = np.append(cells, [2**63 - 1] * len(batch)), np.append(counts, [0] * len(batch))
            order, cuts = np.lexsort((cells, number)), np.cumsum(np.bincount(number))[:-1]
            for each, *known in zip(batch, np.split(cells[order], cuts), np.split(counts[order], cuts), strict=True):
                self._known[group, each] = known[0], known[1]
                yield each, self._known[group, each]

    def _counted(
        self, sets: Iterable[ColumnSet], dims: int, group: int | None
    ) -> Iterator[tuple[list[ColumnSet], Ints, Ints, Ints, Ints]]:
        """Batches of sets, with the group, set number, cell and rows of each non-empty cube."""
        cells = self._base**dims
        judged = self.ranges.judged if group is None else self.ranges.judged[group : group + 1]
        filled = int(np.minimum(judged, min(cells, 2**62)).sum())
        if cells >= 2**63 or filled > _MOST_CUBES_OF_A_SET:
            raise OddduckError(
                f"One set of {dims} columns has {float(cells) * len(judged):.2g} cubes, too many to fetch "
                "their counts. Use fewer dims, ranges or groups."
            )
        remaining = iter(sets)
        while batch := list(islice(remaining, max(1, _CUBES_PER_QUERY // filled))):
            columns, places = np.unique(batch, return_inverse=True)
            listed = {f"p{place}": each.astype(np.int32) + 1 for place, each in enumerate(places.T)}
            uploaded = self._database.upload("sets", pa.table({"s": np.arange(len(batch)), **listed}))
            query = cube_queries.cell_counts(self._coded, columns.tolist(), uploaded, dims, self._base, group)
            counted = [each.to_numpy().astype(np.int64) for each in fetch(self._database, query).columns]
            yield batch, counted[0], counted[1], counted[2], counted[3]
