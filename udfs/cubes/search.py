"""Chooses the search for each group, refuses those that cannot finish, and runs the rest."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints
from oddduck.udfs.columns.groups import places_in_groups
from oddduck.udfs.cubes import pruning, sparsity
from oddduck.udfs.cubes.cost import Cost, exact_cost
from oddduck.udfs.cubes.genetic import Settings, genetic_search
from oddduck.udfs.cubes.ranges import WORD, Ranges
from oddduck.udfs.cubes.sparsity import EXPECTED, GROUP, ROW_COUNT, SPARSITY, columns_and_ranges, record_width
from oddduck.udfs.errors import OddduckError, size_text

_MOST_STEPS_TO_BE_EXACT = 2e10  # steps that `auto` spends on a group to be exact
_MOST_DATABASE_STEPS_TO_BE_EXACT = 1e12
_STEPS_PER_BRED_CUBE, _STEPS_PER_TRIED_CUBE = 10_000, 300
_BYTES_PER_RESULT_COLUMN = 120
_TOO_LONG = (
    "An exact search over {} would not finish. Use method => 'genetic', or fewer dims, ranges or columns.",
    "A genetic search among {} would not finish. "
    "Lower population, generations, restarts or dims, or use fewer columns, groups or rows.",
)


class Backend(Protocol):
    """Where the rows are counted."""

    most_steps: float  # a longer search is refused
    ranges: Ranges

    def count(self, group: int, columns: Ints, ranges: Ints) -> tuple[Ints, Ints]:
        """A `genetic.Counter`."""

    def exact(self, groups: Ints, dims: int, most: int, cost: Cost) -> Floats:
        """The records of each group's sparsest cubes, adjacent and in order."""

    def own_rows(self, groups: Ints, columns: Ints, ranges: Ints) -> Ints:
        """For each cube, its rows that lie in no earlier one. A group's cubes are adjacent."""

    def extra_steps(self, column_sets: Floats, cost: Cost) -> Floats:
        """What it costs in each group to count so many column sets, beyond doing it on bitsets."""


@dataclass(frozen=True)
class Request:
    dims: int | None
    ranges: int
    cubes: int | None
    prune: bool
    method: str
    genetic: Settings
    memory_limit: int


class Cubes(NamedTuple):
    """The cubes found. A group's are adjacent, sparsest first. Column -1 pads one that is narrower than others."""

    groups: Ints
    columns: Ints
    ranges: Ints
    row_counts: Ints
    expected: Floats
    sparsities: Floats

    def take(self, chosen: Ints | Bools) -> "Cubes":
        return Cubes._make(each[chosen] for each in self)

    def leading(self, count: int) -> "Cubes":
        """Each group's first `count`."""
        return self.take(places_in_groups(np.cumsum(np.diff(self.groups, prepend=-1) != 0)) < count)


def find_cubes(backend: Backend, request: Request) -> Cubes:
    ranges = backend.ranges
    if request.dims and request.dims > len(ranges.depths):
        raise OddduckError(f"dims => {request.dims} needs that many columns, and there are {len(ranges.depths)}.")
    dims = sparsity.default_dims(ranges.judged, request.ranges, (ranges.counts > 1).sum(axis=0))
    if request.dims:
        dims[:] = request.dims
    if not (request.prune and request.cubes):
        return _unpacked(_search(backend, request, dims, np.full_like(dims, request.cubes or 2**62)), int(dims.max()))
    found, wanted = [], min(request.cubes, 2**53)
    for size in range(dims.max(), 1, -1):
        found += _search(backend, request, np.where(dims >= size, size, 1), pruning.search_depths(ranges, wanted, size))
        request = replace(request, method="auto")  # cubes of fewer columns are far fewer
    return _pruned(backend, _unpacked(found, int(dims.max())), wanted)


def _search(backend: Backend, request: Request, dims: Ints, most: Ints) -> list[Floats]:
    """The records of each group's `most` sparsest cubes of `dims` columns."""
    cost = exact_cost(backend.ranges, dims)
    is_exact, is_genetic = _choose_methods(backend, request, dims, most, cost)
    exact = [
        backend.exact(np.flatnonzero(is_exact & (dims == size) & (most == depth)), size, depth, cost)
        for size, depth in set(zip(dims[is_exact].tolist(), most[is_exact].tolist(), strict=True))
    ]
    return exact + [
        genetic_search(backend.count, backend.ranges, group, int(dims[group]), int(most[group]), request.genetic)
        for group in np.flatnonzero(is_genetic).tolist()
    ]


def _pruned(backend: Backend, cubes: Cubes, wanted: int) -> Cubes:
    if (cubes.columns < 0).any():  # of several sizes, of which the smaller wins a tie
        cubes = cubes.take(np.lexsort(((cubes.columns >= 0).sum(axis=1), cubes.sparsities, cubes.groups)))
        cubes = cubes.take(~pruning.narrows_an_earlier_cube(cubes.groups, cubes.columns, cubes.ranges))
    cubes = cubes.leading(pruning.CANDIDATES_PER_CUBE * wanted)
    if len(cubes.groups):
        cubes = cubes.take(2 * backend.own_rows(cubes.groups, cubes.columns, cubes.ranges) > cubes.row_counts)
    return cubes.leading(wanted)


def _choose_methods(backend: Backend, request: Request, dims: Ints, most: Ints, cost: Cost) -> tuple[Bools, Bools]:
    ranges = backend.ranges
    bred, tried = request.genetic.cubes_counted(dims, ranges.counts.sum(axis=0))
    genetic_steps = (
        bred * _STEPS_PER_BRED_CUBE + tried * _STEPS_PER_TRIED_CUBE + (bred * dims + tried) * ranges.judged / WORD
    )
    exact_extra = backend.extra_steps(cost.column_sets, cost)
    genetic_extra = backend.extra_steps(np.minimum(cost.column_sets, bred + tried / request.ranges), cost)
    if request.method == "auto":
        # A slower backend chooses as the bitsets would, and so finds the same cubes, for as long as it can.
        is_exact = (cost.steps <= np.maximum(_MOST_STEPS_TO_BE_EXACT, genetic_steps)) & (
            exact_extra <= np.maximum(_MOST_DATABASE_STEPS_TO_BE_EXACT, genetic_extra)
        )
    else:
        is_exact = np.full(len(dims), request.method == "exact")
    has_cubes = cost.column_sets > 0
    steps = np.where(is_exact, cost.steps + exact_extra, genetic_steps + genetic_extra)[has_cubes]
    is_exact, is_genetic = is_exact & has_cubes, ~is_exact & has_cubes
    if steps.sum() > backend.most_steps:
        groups = f" in {has_cubes.sum():,} groups" if has_cubes.sum() > 1 else ""
        raise OddduckError(_TOO_LONG[bool(is_genetic.any())].format(f"{cost.cubes.sum():.2g} cubes{groups}"))
    results = np.minimum(np.where(is_exact, cost.filled_cubes, bred + tried) / 2, most)[has_cubes].sum()
    size = results * _BYTES_PER_RESULT_COLUMN * (dims.max() + 1)
    if size > request.memory_limit:
        raise OddduckError(
            f"This search could return {results:,.0f} cubes, which need {size_text(size)}; "
            f"the memory_limit is {size_text(request.memory_limit)}. Ask for fewer with cubes => n."
        )
    return is_exact, is_genetic


def _unpacked(found: list[Floats], dims: int) -> Cubes:
    parts = []
    for records in [np.empty((0, record_width(dims))), *found]:
        columns, ranges = columns_and_ranges(records)
        padding = (0, 0), (0, dims - columns.shape[1])
        groups, row_counts = records[:, GROUP].astype(np.int64), records[:, ROW_COUNT].astype(np.int64)
        columns, ranges = np.pad(columns, padding, constant_values=-1), np.pad(ranges, padding)
        parts.append(Cubes(groups, columns, ranges, row_counts, records[:, EXPECTED], records[:, SPARSITY]))
    return Cubes(*map(np.concatenate, zip(*parts, strict=True)))
