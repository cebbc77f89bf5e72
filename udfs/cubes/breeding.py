"""The operators of the genetic search.

The paper's string has a position for every column, holding a range or "any". Here a string lists only
its set positions, as (column, range) pairs in column order.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, product
from math import prod
from random import Random

import numpy as np

from oddduck.udfs.arrays import Floats

Gene = tuple[int, int]
String = tuple[Gene, ...]
Pair = tuple[String, String]
Judge = Callable[[Sequence[String]], Floats]  # each string's sparsity; infinity for an empty cube
Choices = Mapping[int, int]  # the number of ranges of each column that a cube may use

_AGREEMENT = 0.95
_MOST_MIXES = 256  # beyond 8 disputed positions, a sample of the choices is tried


def random_string(choices: Choices, dims: int, random: Random) -> String:
    return tuple((column, random.randrange(choices[column])) for column in sorted(random.sample([*choices], dims)))


def select(strings: Sequence[String], sparsities: Floats, random: Random) -> list[String]:
    """Draw a new population, each string with a chance in proportion to the number that rank after it."""
    ranked = [strings[index] for index in np.argsort(sparsities, kind="stable")]
    return random.choices(ranked, weights=range(len(ranked) - 1, -1, -1), k=len(ranked))


def two_point_crossover(pairs: Sequence[Pair], choices: Choices, random: Random) -> list[String]:
    """Swap the stretch between two random positions. A child may have too many or too few ranges."""
    children = []
    for pair in pairs:
        low, high = sorted(random.choices([*choices], k=2))
        for outer, inner in (pair, pair[::-1]):
            kept = [gene for gene in outer if not low <= gene[0] <= high]
            children.append(tuple(sorted(kept + [gene for gene in inner if low <= gene[0] <= high])))
    return children


def optimized_crossover(pairs: Sequence[Pair], judge: Judge, random: Random) -> list[String]:
    """Build a sparse child from each pair's ranges, and a second child from those that it leaves."""
    dims = len(pairs[0][0])
    mixes: list[list[String]] = []
    for mother, father in pairs:
        other = dict(father)
        shared = [sorted({(column, own), (column, other[column])}) for column, own in mother if column in other]
        if prod(map(len, shared)) <= _MOST_MIXES:
            mixes.append(list(product(*shared)))
        else:
            mixes.append([tuple(map(random.choice, shared)) for _ in range(_MOST_MIXES)])
    children = _sparsest_of_each(mixes, judge, random)
    while any(len(child) < dims for child in children):
        longer = [
            [tuple(sorted((*child, gene))) for gene in chain(*pair) if gene[0] not in dict(child)]
            if len(child) < dims
            else [child]
            for child, pair in zip(children, pairs, strict=True)
        ]
        children = _sparsest_of_each(longer, judge, random)
    return [each for child, pair in zip(children, pairs, strict=True) for each in (child, _complement(child, pair))]


def _sparsest_of_each(options: Sequence[Sequence[String]], judge: Judge, random: Random) -> list[String]:
    """The sparsest string of each list, all judged in one batch. Ties fall at random."""
    contested = list(dict.fromkeys(string for each in options if len(each) > 1 for string in each))
    sparsity = dict(zip(contested, judge(contested).tolist(), strict=True))
    return [min(each, key=lambda string: (sparsity.get(string, 0), random.random())) for each in options]


def _complement(child: String, pair: Pair) -> String:
    genes = list(chain(*pair))
    for gene in child:
        genes.remove(gene)
    return tuple(sorted(genes))


def mutate(string: String, choices: Choices, move: float, redraw: float, random: Random) -> String:
    """With chance `move` shift a set position to an unset column; with chance `redraw` draw a range anew."""
    genes = dict(string)
    if genes and random.random() < move and len(genes) < len(choices):
        column = random.choice([column for column in choices if column not in genes])
        del genes[random.choice([*genes])]
        genes[column] = random.randrange(choices[column])
    if genes and random.random() < redraw:
        column = random.choice([*genes])
        genes[column] = random.randrange(choices[column])
    return tuple(sorted(genes.items()))


def has_converged(strings: Sequence[String], dims: int) -> bool:
    """De Jong's test: at every position 95% of the strings agree.

    What they agree on must be a cube, or a wide table would pass at once with "any" everywhere.
    """
    enough = _AGREEMENT * len(strings)
    agreed = {gene[0] for gene, count in Counter(chain(*strings)).items() if count >= enough}
    set_counts = Counter(column for column, _ in chain(*strings))
    return len(agreed) == dims and all(
        column in agreed or len(strings) - count >= enough for column, count in set_counts.items()
    )
