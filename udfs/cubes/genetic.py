"""Genetic search, over anything that can count a batch of cubes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from random import Random

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.cubes import breeding
from oddduck.udfs.cubes.breeding import String
from oddduck.udfs.cubes.ranges import Ranges
from oddduck.udfs.cubes.sparsity import SPARSITY, Sparsest, columns_and_ranges, records_of
from oddduck.udfs.runtime.work import checkpoint

# From a group and the [cube, position] columns and ranges of a batch, to the rows inside each cube and
# the rows with no NULL in its columns.
Counter = Callable[[int, Ints, Ints], tuple[Ints, Ints]]

_CLIMBERS_PER_RUN = 4
_FINAL_CLIMBERS = 40
_CUBES_PER_BATCH = 1 << 17


@dataclass(frozen=True)
class Settings:
    population: int
    generations: int
    restarts: int
    crossover: str
    column_mutation: float
    range_mutation: float
    local_search: bool
    seed: int

    def cubes_counted(self, dims: Ints, ranges: Ints) -> tuple[Floats, Floats]:
        """Roughly how many cubes breeding and local search count, given all columns' ranges together."""
        runs = self.restarts + 1.0
        bred = runs * (self.generations + 1) * self.population * dims**2 / 2
        climbers = self.local_search * (runs * _CLIMBERS_PER_RUN + _FINAL_CLIMBERS)
        return bred, climbers * dims**2 * ranges


def genetic_search(
    counter: Counter, ranges: Ranges, group: int, dims: int, most: int, settings: Settings
) -> Floats:
    """The records of the `most` sparsest cubes met in one group, in order."""
    search = _Search(counter, ranges, group, dims, max(most, _FINAL_CLIMBERS))
    random = Random(settings.seed)
    for _ in range(settings.restarts + 1):
        search.best_of_run = Sparsest(dims, _CLIMBERS_PER_RUN, group + 1)
        search.evolve(settings, random)
        if settings.local_search:
            search.climb(search.best_of_run, _CLIMBERS_PER_RUN)
    if settings.local_search:
        search.climb(search.best, _FINAL_CLIMBERS)
    records = search.best.records()[:most]
    return records[records[:, SPARSITY] < 0]


class _Search:
    def __init__(self, counter: Counter, ranges: Ranges, group: int, dims: int, most: int) -> None:
        self._counter, self._ranges, self._group, self._dims = counter, ranges, group, dims
        counts = ranges.counts[:, group].tolist()
        self._choices = {column: count for column, count in enumerate(counts) if count > 1}
        self._genes = np.array([(c, r) for c, count in self._choices.items() for r in range(count)])
        self._extended: set[String] = set()
        self.best, self.best_of_run = (
            Sparsest(dims, most, group + 1),
            Sparsest(dims, _CLIMBERS_PER_RUN, group + 1),
        )

    def evolve(self, settings: Settings, random: Random) -> None:
        choices, dims = self._choices, self._dims
        strings = [breeding.random_string(choices, dims, random) for _ in range(settings.population)]
        fitness = self._fitness(strings)
        for _ in range(settings.generations):
            parents = breeding.select(
                strings, fitness, random
            )  # drawn one by one, so neighbours pair at random
            if breeding.has_converged(parents, dims):
                return
            pairs = list(zip(parents[::2], parents[1::2], strict=False))
            if settings.crossover == "optimized":
                children = breeding.optimized_crossover(pairs, self._judge, random)
            else:
                children = breeding.two_point_crossover(pairs, choices, random)
            strings = [
                breeding.mutate(string, choices, settings.column_mutation, settings.range_mutation, random)
                for string in children + parents[len(children) :]
            ]
            fitness = self._fitness(strings)

    def climb(self, best: Sparsest, climbers: int) -> None:
        """Try every way to swap one range of the first cubes of `best`, until that brings no new ones."""
        while True:
            columns, ranges = columns_and_ranges(best.records()[:climbers])
            cubes = (zip(*cube, strict=True) for cube in zip(columns.tolist(), ranges.tolist(), strict=True))
            stems = sorted(
                {stem for cube in cubes for stem in combinations(cube, self._dims - 1)} - self._extended
            )
            if not stems:
                return
            self._extended.update(stems)
            step = max(1, _CUBES_PER_BATCH // len(self._genes))
            for first in range(0, len(stems), step):
                self._measure(self._extensions(np.array(stems[first : first + step])))

    def _extensions(self, stems: Ints) -> Ints:
        """Every cube made of a stem and a range of another column."""
        is_other = (stems[:, :, 0, None] != self._genes[:, 0]).all(axis=1)
        stem, gene = np.nonzero(is_other)
        return np.concatenate([stems[stem], self._genes[gene, None]], axis=1)

    def _fitness(self, strings: Sequence[String]) -> Floats:
        """Sparsity, with strings of the wrong size ranked last."""
        return self._judge([string if len(string) == self._dims else () for string in strings])

    def _judge(self, strings: Sequence[String]) -> Floats:
        sizes = np.array([len(string) for string in strings])
        sparsities = np.where(sizes == 1, 0.0, np.inf)  # a lone range holds just what it should
        for size in np.unique(sizes[sizes > 1]):
            chosen = np.flatnonzero(sizes == size)
            numbers = [number for index in chosen.tolist() for gene in strings[index] for number in gene]
            sparsities[chosen] = self._measure(np.array(numbers).reshape(len(chosen), size, 2))
        return sparsities

    def _measure(self, cubes: Ints) -> Floats:
        """The sparsity of each of a [cube, position, column or range] batch. Keeps the best of full size."""
        checkpoint()
        columns, ranges = cubes[..., 0], cubes[..., 1]
        counts, complete = self._counter(self._group, columns, ranges)
        records = records_of(
            self._ranges, np.full(len(cubes), self._group), columns, ranges, counts, complete
        )
        if cubes.shape[1] == self._dims:
            self.best.add(records)
            self.best_of_run.add(records)
        return records[:, SPARSITY]
