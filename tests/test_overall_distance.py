"""The parts of the overall distance against plain brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, rankdata

from oddduck.udfs.detector.evidence.overall import distance, mahalanobis, references
from oddduck.udfs.detector.evidence.overall.coordinates import fit_scales

seeds = st.integers(0, 2**32 - 1)
both_settings = pytest.mark.parametrize("settings", [distance.OWN_ROWS, distance.NEW_ROWS], ids=["own", "new"])


@pytest.fixture
def random():
    return np.random.default_rng(7)


def correlated(random, columns, rows, null_share=0.0):
    values = random.normal(size=(columns, columns)) @ random.normal(size=(columns, rows))
    values[random.random(values.shape) < null_share] = np.nan
    return values


@pytest.mark.parametrize("shape", ["normal", "lognormal", "poisson", "mostly zero"])
def test_normal_scores_follow_the_ranks(random, shape):
    values = {
        "normal": random.normal(size=2000),
        "lognormal": random.lognormal(0, 2, 2000),
        "poisson": random.poisson(2, 2000).astype(float),
        "mostly zero": random.exponential(size=2000) * (random.random(2000) < 0.1),
    }[shape]
    found = fit_scales(values[None], np.arange(1)).coordinates(values[None])[1][0]
    exact = norm.ppf(rankdata(values) / 2001)
    assert np.quantile(abs(found - exact), 0.99) < 0.1
    assert (np.diff(found[np.argsort(values)]) >= 0).all()


def test_a_value_just_past_a_common_limit_has_an_extreme_normal_score(random):
    scales = fit_scales(random.poisson(0.5, (1, 2000)).astype(float), np.arange(1))
    at_limit, past_limit = scales.coordinates(np.array([[0, -0.01]]))[1][0]
    assert abs(at_limit) < 0.6 and past_limit < -3


@given(seeds, st.integers(1, 9), st.integers(5, 150), st.sampled_from([0, 0.3]))
def test_the_distance_to_the_core_is_the_least_with_its_penalty(seed, columns, rows, null_share):
    normal = correlated(np.random.default_rng(seed), columns, rows, null_share).astype(np.float32)
    core, _ = references.fit_references(normal, 20, 0.7)
    squares = np.nansum((core.points[:, :, None] - normal) ** 2, axis=1)
    exact = (squares + core.penalties[:, None]).min(axis=0)
    assert core.squared_distances(normal) == pytest.approx(exact, rel=1e-4, abs=1e-6)


@given(seeds, st.integers(5, 200))
def test_reference_points_are_means_of_five_rows_that_no_other_has(seed, rows):
    normal = correlated(np.random.default_rng(seed), 3, rows).astype(np.float32)
    core, owners = references.fit_references(normal, 1000, 0.0)
    assert np.bincount(owners[owners >= 0]).tolist() == [5] * (rows // 5)
    for index, point in enumerate(core.points):
        assert point == pytest.approx(normal[:, owners == index].mean(axis=1), abs=1e-5)


@given(seeds, st.integers(1, 8), st.integers(0, 3), st.sampled_from([0, 0.3]))
def test_mahalanobis_distances_are_marginal_over_nulls(seed, together, apart, null_share):
    random = np.random.default_rng(seed)
    standard = correlated(random, together + apart, 100, null_share).astype(np.float32)
    ellipsoid = mahalanobis.fit_ellipsoid(standard, together)
    covariance = np.diag(np.concatenate([np.zeros(together), 1 / ellipsoid.weights]))
    covariance[:together, :together] = np.linalg.inv(ellipsoid.precision.astype(float))
    exact = []
    for gaps in standard.T - ellipsoid.centre:
        has = ~np.isnan(gaps)
        exact.append(gaps[has] @ np.linalg.solve(covariance[has][:, has], gaps[has]))
    assert ellipsoid.squared_distances(standard) == pytest.approx(exact, rel=2e-3, abs=2e-3)


@both_settings
@given(seeds, st.integers(5, 300))
def test_a_surprise_depends_on_its_row_alone(settings, seed, rows):
    random = np.random.default_rng(seed)
    values = correlated(random, 6, rows)
    values[:3][random.random((3, rows)) < 0.02] = np.nan
    fitted, some = distance.fit(values, settings), random.permutation(rows)[: rows // 3]
    assert (distance.surprises(fitted, values[:, some]) == distance.surprises(fitted, values)[some]).all()


@both_settings
@given(seeds, st.integers(5, 60))
def test_any_values_give_finite_surprises(settings, seed, rows):
    random = np.random.default_rng(seed)
    awkward = [0, 0, 0, 1, 1, 5e-324, 1e308, -1e308, np.inf, -np.inf, np.nan]
    values = np.vstack([random.choice(awkward, (4, 2 * rows)), np.zeros(2 * rows)])
    found = distance.surprises(distance.fit(values[:, :rows], settings), values)
    assert np.isfinite(found).all() and (found >= 0).all()


@both_settings
def test_a_typical_row_has_a_surprise_of_a_third_and_one_in_a_hundred_of_two(random, settings):
    values = np.exp(correlated(random, 30, 23_000) / 5)
    found = distance.surprises(distance.fit(values[:, :3000], settings), values[:, 3000:])
    median, farthest_hundredth = np.quantile(found, [0.5, 0.99])
    assert 0.2 < median < 0.45 and 1.7 < farthest_hundredth < 2.3
    assert found.max() < 4


def test_a_null_makes_a_row_neither_near_nor_far(random):
    values = random.normal(size=4000) + 0.1 * random.normal(size=(6, 4000))
    fitted, holed = distance.fit(values, distance.OWN_ROWS), values.copy()
    holed[2] = np.nan
    whole, partial = distance.surprises(fitted, values), distance.surprises(fitted, holed)
    assert np.median(partial) == pytest.approx(np.median(whole), abs=0.1)
    assert (partial > 2).mean() < 0.015
