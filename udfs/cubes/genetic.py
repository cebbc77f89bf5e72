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
from oddduck.udfs.cubes.sparsity import GROUP, SPARSITY, Sparsest, columns_and_ranges, records_of
from oddduck.udfs.runtime.work import checkpoint, spans

# From a group and the [cube, position] columns and ranges of a batch, to the rows inside each cube and
# the rows with no NULL in its columns.
Counter = Callable[[int, Ints, Ints], tuple[Ints, Ints]]
Populations = dict[int, list[String]]  # by the number of their run

_STRINGS_PER_BATCH = 2000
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
        return bred, np.multiply(climbers, dims**2 * ranges, dtype=float)


def genetic_search(counter: Counter, ranges: Ranges, group: int, dims: int, most: int, settings: Settings) -> Floats:
    """The records of the `most` sparsest cubes met in one group, in order."""
    search = _Search(counter, ranges, group, dims, max(most, _FINAL_CLIMBERS))
    random = Random(settings.seed)
    # Runs go side by side and share their batches, as each batch may be a scan of the whole table.
    for first, stop in spans(settings.restarts + 1, max(1, _STRINGS_PER_BATCH // settings.population)):
        best_of_runs = search.evolve(stop - first, settings, random)
        if settings.local_search:
            search.climb(best_of_runs)
    if settings.local_search:
        leaders = Sparsest(dims, _FINAL_CLIMBERS, 1)
        leaders.add(_of_runs(search.best.records(), 0))
        search.climb(leaders)
    records = search.best.records()[:most]
    return records[records[:, SPARSITY] < 0]


def _of_runs(records: Floats, runs: Ints | int) -> Floats:
    """The records with a run's number as their group, so that each run keeps its own best."""
    relabelled = records.copy()
    relabelled[:, GROUP] = runs
    return relabelled


class _Search:
    def __init__(self, counter: Counter, ranges: Ranges, group: int, dims: int, most: int) -> None:
        self._counter, self._ranges, self._group, self._dims = counter, ranges, group, dims
        counts = ranges.counts[:, group].tolist()
        self._choices = {column: count for column, count in enumerate(counts) if count > 1}
        self._genes = np.array([(c, r) for c, count in self._choices.items() for r in range(count)])
        self._extended: set[String] = set()
        self.best = Sparsest(dims, most, group + 1)

    def evolve(self, runs: int, settings: Settings, random: Random) -> Sparsest:
        """Breed a population for each run, and return the best cubes of each."""
        choices, dims, size = self._choices, self._dims, settings.population
        best = Sparsest(dims, _CLIMBERS_PER_RUN, runs)
        populations = {run: [breeding.random_string(choices, dims, random) for _ in range(size)] for run in range(runs)}
        for generation in range(settings.generations + 1):
            fitness = self._fitness(populations, best)
            parents = {run: breeding.select(populations[run], fitness[run], random) for run in populations}
            parents = {run: each for run, each in parents.items() if not breeding.has_converged(each, dims)}
            if not parents or generation == settings.generations:
                break
            populations = self._offspring(parents, settings, random)
        return best

    def _offspring(self, parents: Populations, settings: Settings, random: Random) -> Populations:
        # Parents were drawn one by one, so neighbours are random pairs.
        pairs = [pair for each in parents.values() for pair in zip(each[::2], each[1::2], strict=False)]
        if settings.crossover == "optimized":
            children = breeding.optimized_crossover(pairs, self._judge, random)
        else:
            children = breeding.two_point_crossover(pairs, self._choices, random)
        paired, chances = len(children) // len(parents), (settings.column_mutation, settings.range_mutation)
        return {
            run: [
                breeding.mutate(string, self._choices, *chances, random)
                for string in children[place * paired : (place + 1) * paired] + each[paired:]
            ]
            for place, (run, each) in enumerate(parents.items())
        }

    def climb(self, best: Sparsest) -> None:
        """Try every way to swap one range of each run's best cubes, until that brings no new ones."""
        while True:
            records = best.records()
            run_of_stem = {
                stem: int(run)
                for run, columns, ranges in zip(records[:, GROUP], *columns_and_ranges(records), strict=True)
                for stem in combinations(zip(columns.tolist(), ranges.tolist(), strict=True), self._dims - 1)
                if stem not in self._extended
            }
            if not run_of_stem:
                return
            self._extended.update(run_of_stem)
            stems, runs = np.array([*run_of_stem]), np.array([*run_of_stem.values()])
            for first, stop in spans(len(stems), max(1, _CUBES_PER_BATCH // len(self._genes))):
                is_other_column = (stems[first:stop, :, 0, None] != self._genes[:, 0]).all(axis=1)
                stem, gene = np.nonzero(is_other_column)
                cubes = np.concatenate([stems[first + stem], self._genes[gene, None]], axis=1)
                best.add(_of_runs(self._measure(cubes), runs[first + stem]))

    def _fitness(self, populations: Populations, best: Sparsest) -> dict[int, Floats]:
        """Sparsity, with strings of the wrong size ranked last."""
        strings = [string for each in populations.values() for string in each]
        fitness = np.full((len(populations), len(strings) // len(populations)), np.inf)
        whole = [index for index, string in enumerate(strings) if len(string) == self._dims]
        if whole:
            records = self._measure(_as_array([strings[index] for index in whole]))
            fitness.flat[whole] = records[:, SPARSITY]
            best.add(_of_runs(records, np.repeat([*populations], fitness.shape[1])[whole]))
        return dict(zip(populations, fitness, strict=True))

    def _judge(self, strings: Sequence[String]) -> Floats:
        sizes = np.array([len(string) for string in strings])
        sparsities = np.zeros(len(strings))  # a lone range holds just what it should
        for size in np.unique(sizes[sizes > 1]):
            chosen = np.flatnonzero(sizes == size).tolist()
            sparsities[chosen] = self._measure(_as_array([strings[index] for index in chosen]))[:, SPARSITY]
        return sparsities

    def _measure(self, cubes: Ints) -> Floats:
        """The records of a [cube, position, column or range] batch. Keeps the best of full size."""
        checkpoint()
        columns, ranges, groups = cubes[..., 0], cubes[..., 1], np.full(len(cubes), self._group)
        records = records_of(self._ranges, groups, columns, ranges, *self._counter(self._group, columns, ranges))
        if cubes.shape[1] == self._dims:
            self.best.add(records)
        return records


def _as_array(strings: Sequence[String]) -> Ints:
    return np.array([number for string in strings for gene in string for number in gene]).reshape(len(strings), -1, 2)
