"""The detector on arrays: scores are finite and depend on the row alone, and damage is refused."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddduck.udfs import detector
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.detector import stored
from oddduck.udfs.detector.features import UNSEEN, Feature
from oddduck.udfs.explain.reasons import Explainers
from oddduck.udfs.runtime.work import Work, working

NAMES = ("x", "month", "dep_time", "wind_dir", "year", "zip", "hour")
KINDS = (
    Kind.NUMBER,
    Kind.NUMBER,
    Kind.INTEGER,
    Kind.BOOLEAN,
    Kind.TIMESTAMP,
    Kind.TIME,
    Kind.INTERVAL,
    Kind.TEXT,
)
SHAPES = (
    lambda random, base: base + random.normal(0, 0.2, len(base)),
    lambda random, base: np.exp(base * random.choice([1, 100])),
    lambda random, base: np.round(base + 3),
    lambda random, base: base * (random.random(len(base)) < 0.05),
    lambda random, base: np.full(len(base), random.choice([0, 5.0])),
    lambda random, base: base * 90 % 360,
    lambda random, base: base * random.choice([1e-300, 1e300]),
    lambda random, base: random.choice([-1e308, -1e-300, 0, 5e-324, 1, 1e308], len(base)),
)


def fit(features, *samples):
    return detector.fit(features, np.array(samples), np.full(len(samples), samples[0].shape[1]), 0)


def score(models, values):
    return detector.score(models, values, np.zeros(values.shape[1], int))


def assert_same(one, other):
    for (name, found), wanted in zip(stored.flattened(one).items(), stored.flattened(other).values(), strict=True):
        assert all(map(partial(np.array_equal, equal_nan=True), found, wanted)), name


def awkward_table(seed, rows):
    random = np.random.default_rng(seed)
    base, features, values = random.normal(size=rows), [], []
    for index in range(random.integers(1, 9)):
        kind, labels = KINDS[random.integers(len(KINDS))], None
        column = SHAPES[random.integers(len(SHAPES))](random, base)
        if kind is Kind.TEXT:
            labels, column = ("a", "b", "c"), np.digitize(base, [0, 1]).astype(float)
        elif kind is Kind.BOOLEAN:
            column = (column > 0.5).astype(float)
        elif kind is not Kind.NUMBER:
            column = (
                np.round(column.clip(-1e18, 1e18)) % 86_400 if kind is Kind.TIME else np.round(column.clip(-1e18, 1e18))
            )
        column[random.random(rows) < random.choice([0, 0, 0.01, 0.5, 1]) * (index > 0)] = np.nan
        features.append(Feature(f"c{index}_{random.choice(NAMES)}", kind, labels))
        values.append(column)
    return features, np.array(values)


def strangers(features, values):
    """Rows with values far outside the sample."""
    changed = values[:, np.arange(12) % values.shape[1]]
    for row, value in enumerate([1e308, -1e308, 0, np.nan] * 3):
        index = row % len(features)
        changed[index, row] = UNSEEN if features[index].labels else value
    return changed


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 9, 40, 120, 700]))
def test_any_table_is_scored_and_explained(seed, rows):
    features, values = awkward_table(seed, rows)
    model = fit(features, values)
    judged = np.hstack([values[:, :60], strangers(features, values)])
    scores = score(model, judged)
    assert np.isfinite(scores).all()
    assert (scores > 0).all()
    assert np.array_equal(score(stored.restored(features, stored.flattened(model)), judged), scores)
    explanations = list(Explainers(model).of(0, "").explain(judged, lambda row, feature: "new"))
    assert len(explanations) == len(scores)
    assert all(reason.endswith(".") and len(columns) <= 3 for columns, reason, _ in explanations)
    assert len(detector.roles(model[0])) == len(features)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([1, 3, 40, 120, 700]))
def test_a_model_does_not_depend_on_the_samples_beside_it(seed, rows):
    features, values = awkward_table(seed, 5 * rows)
    samples, random = np.split(values, 5, axis=1), np.random.default_rng(seed)
    samples[0] = random.permuted(samples[0], axis=1)
    samples[1][-1], samples[2][0] = samples[1][-1, 0], np.nan
    together, alone = fit(features, *samples), [fit(features, sample) for sample in samples]
    assert_same(together, detector.Models.joined(features, alone))
    numbers = random.integers(5, size=5 * rows)
    wanted = np.choose(numbers, [score(each, values) for each in alone])
    assert np.array_equal(detector.score(together, values, numbers), wanted)


@pytest.fixture(scope="module")
def rich():
    random = np.random.default_rng(1)
    a, b, turn = random.lognormal(size=3000), random.normal(size=3000), random.random(3000)
    label = np.digitize(b, [-1, 0, 1])
    values = np.array([a, b, a + b, label, label // 2, turn, turn * 3 % 1, random.uniform(1e9, 2e9, 3000)])
    values[1, ::50] = np.nan
    features = [Feature(f"c{index}", Kind.NUMBER) for index in range(7)] + [Feature("c7", Kind.TIMESTAMP)]
    features[3] = Feature("c3", Kind.TEXT, tuple("abcd"))
    return features, values, fit(features, values)


def test_a_score_depends_on_its_row_alone(rich):
    _, values, model = rich
    scores = score(model, values)
    order = np.random.default_rng(0).permutation(3000)[:777]
    assert np.array_equal(score(model, values[:, order]), scores[order])
    assert [score(model, values[:, [row]])[0] for row in range(100)] == scores[:100].tolist()


def test_threads_change_nothing(rich):
    features, values, model = rich
    with working(Work(threads=4)):
        assert_same(fit(features, values), model)


def test_a_damaged_model_is_refused_or_still_scores(rich):
    features, values, model = rich
    random, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        flats = stored.flattened(model)
        name = random.choice(list(flats))
        numbers, lengths = flats[name]
        if random.random() < 0.2:
            flats[name] = (numbers[:-1], lengths - 1) if random.random() < 0.5 else (numbers[:0], lengths * 0)
        else:
            choices = [-1, 0, 1, 2, 3, 5, 16, 1e6, -1e18, 1e18, np.nan, np.inf]
            numbers[random.integers(len(numbers))] = random.choice(choices)
        try:
            damaged = stored.restored(features, flats)
        except ValueError:
            refused += 1
        else:
            assert np.isfinite(score(damaged, values[:, :64])).all(), name
    assert refused > 300


def test_a_constant_changes_no_score(rich):
    features, values, model = rich
    constants = [Feature("d0", Kind.NUMBER), Feature("d1", Kind.TEXT, ("only",))]
    wider = np.vstack([values, np.full(3000, 2024.0), np.zeros(3000)])
    again = fit([*features, *constants], wider)
    assert np.array_equal(score(again, wider), score(model, values))
