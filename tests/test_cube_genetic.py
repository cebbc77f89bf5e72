"""The genetic search and its operators."""

from collections import Counter
from random import Random

import cube_reference as reference
import numpy as np
import pytest
from cube_reference import call, messy_matrix, selected
from helpers import column, load, rows

from oddduck.udfs.cubes import breeding

CHOICES = dict.fromkeys(range(8), 5)


def test_selection_is_in_proportion_to_the_strings_that_rank_after():
    random, strings = Random(0), ["middle", "empty", "best", "poor"]
    drawn = Counter(
        each for _ in range(3000) for each in breeding.select(strings, np.array([-2, np.inf, -3, 1]), random)
    )
    assert [drawn[each] / 12_000 for each in strings] == pytest.approx([2 / 6, 0, 3 / 6, 1 / 6], abs=0.02)


def test_optimized_crossover_builds_the_sparsest_child_and_its_complement():
    worth = {(0, 1): -1, (0, 2): -2, (1, 0): -1, (2, 4): -5, (3, 3): -3, (5, 1): 0}
    parents = ((0, 1), (1, 0), (3, 3)), ((0, 2), (2, 4), (5, 1))
    children = breeding.optimized_crossover(
        [parents], lambda strings: np.array([sum(map(worth.get, each)) for each in strings]), Random(0)
    )
    assert children == [((0, 2), (2, 4), (3, 3)), ((0, 1), (1, 0), (5, 1))]


def test_two_point_crossover_swaps_one_stretch():
    random, parents = Random(0), tuple(tuple((column, code) for column in CHOICES) for code in (0, 1))
    for _ in range(20):
        first, second = breeding.two_point_crossover([parents], CHOICES, random)
        assert set("".join(str(code) for _, code in first).strip("0")) == {"1"}
        assert [1 - code for _, code in first] == [code for _, code in second]


def test_the_two_mutations():
    random, string = Random(0), ((0, 1), (3, 2), (4, 0))
    assert breeding.mutate(string, CHOICES, 0, 0, random) == string
    moved = [breeding.mutate(string, CHOICES, 1, 0, random) for _ in range(50)]
    assert all(len(each) == 3 and len(dict(each).keys() - {0, 3, 4}) == 1 for each in moved)
    redrawn = [breeding.mutate(string, CHOICES, 0, 1, random) for _ in range(50)]
    assert all(list(dict(each)) == [0, 3, 4] for each in redrawn)
    assert {len(set(each) - set(string)) for each in redrawn} == {0, 1}


def test_convergence_needs_95_percent_to_agree_on_a_cube():
    common, other = ((0, 1), (1, 1)), ((0, 1), (2, 1))
    assert breeding.has_converged([common] * 95 + [other] * 5, 2)
    assert not breeding.has_converged([common] * 94 + [other] * 6, 2)
    assert not breeding.has_converged([((index, 0), (index + 100, 0)) for index in range(100)], 2)


@pytest.mark.parametrize("crossover", ["optimized", "two_point"])
@pytest.mark.parametrize("local_search", [True, False])
def test_what_is_found_is_true(con, crossover, local_search):
    matrix = messy_matrix(0, 400, 7, infinities=0.002)
    names = load(con, matrix)
    true = {(each[0], tuple(each[1])): each[3] for each in reference.sparse_cubes(matrix, 3, 5, None)}
    settings = {"crossover": crossover, "local_search": local_search, "population": 21, "restarts": 1}
    found = rows(con, call("sparse_cubes", columns=names, dims=3, method="genetic", **settings))
    assert len({each[1] for each in found}) == 20
    for columns, rule, _, _, sparsity in found:
        assert sparsity == pytest.approx(true[tuple(map(names.index, columns)), tuple(selected(con, rule))])


def test_the_seed_decides_the_search(con):
    load(con, messy_matrix(1, 500, 20))
    weak = {"dims": 3, "method": "genetic", "restarts": 0, "generations": 1, "local_search": False}
    first, again, other = (rows(con, call("sparse_cubes", seed=seed, **weak)) for seed in (1, 1, 2))
    assert first == again != other


def mean_sparsity(con, path, **parameters):
    return np.mean(column(con, call("sparse_cubes", path, exclude=["label"], **parameters), "sparsity"))


@pytest.mark.parametrize("name", ["lesod/ionosphere", "lesod/arrhythmia", "adbench/satellite"])
def test_within_two_percent_of_exact(con, shared, name):
    path = shared / f"data/{name}.parquet"
    found, best = (mean_sparsity(con, path, dims=3, method=method) for method in ("genetic", "exact"))
    assert 0.98 <= found / best <= 1


def test_auto_answers_five_dims_of_arrhythmia(con, shared):
    con.execute(f"CREATE TABLE t AS FROM '{shared}/data/lesod/arrhythmia.parquet'")
    found = rows(con, call("sparse_cubes", exclude=["label"], dims=5))
    assert len(found) == 20
    assert all(len(each[0]) == 5 and len(selected(con, each[1])) == each[2] and each[4] < -1 for each in found)
