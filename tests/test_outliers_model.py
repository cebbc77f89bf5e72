"""The detector on arrays: scores are finite and depend on the row alone, and damage is refused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddduck.udfs import detector
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.detector.features import UNSEEN, Feature
from oddduck.udfs.explain.reasons import explain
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
    model = detector.fit(features, values, rows, 0)
    judged = np.hstack([values[:, :60], strangers(features, values)])
    scores = detector.score(model, judged)
    assert np.isfinite(scores).all()
    assert (scores > 0).all()
    assert np.array_equal(detector.score(detector.Model.from_arrays(features, model.to_arrays()), judged), scores)
    explanations = explain(model, judged, lambda feature, row: "new", "").to_pydict()
    assert all(reason.endswith(".") for reason in explanations["outlier_reason"])
    assert max(map(len, explanations["outlier_columns"])) <= 3
    assert len(detector.roles(model)) == len(features)


@pytest.fixture(scope="module")
def rich():
    random = np.random.default_rng(1)
    a, b, turn = random.lognormal(size=3000), random.normal(size=3000), random.random(3000)
    label = np.digitize(b, [-1, 0, 1])
    values = np.array([a, b, a + b, label, label // 2, turn, turn * 3 % 1, random.uniform(1e9, 2e9, 3000)])
    values[1, ::50] = np.nan
    features = [Feature(f"c{index}", Kind.NUMBER) for index in range(7)] + [Feature("c7", Kind.TIMESTAMP)]
    features[3] = Feature("c3", Kind.TEXT, tuple("abcd"))
    return features, values, detector.fit(features, values, 3000, 0)


def test_a_score_depends_on_its_row_alone(rich):
    _, values, model = rich
    scores = detector.score(model, values)
    order = np.random.default_rng(0).permutation(3000)[:777]
    assert np.array_equal(detector.score(model, values[:, order]), scores[order])
    assert [detector.score(model, values[:, [row]])[0] for row in range(100)] == scores[:100].tolist()


def test_threads_change_nothing(rich):
    features, values, model = rich
    with working(Work(threads=4)):
        again = detector.fit(features, values, 3000, 0).to_arrays()
    for name, array in model.to_arrays().items():
        assert np.array_equal(again[name], array, equal_nan=True), name


def test_a_damaged_model_is_refused_or_still_scores(rich):
    features, values, model = rich
    random, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        arrays = model.to_arrays()
        name = random.choice(list(arrays))
        array = arrays[name] = arrays[name].copy()
        if random.random() < 0.2:
            arrays[name] = [array[:-1], array[..., :-1], array.ravel(), array[:0]][random.integers(4)]
        else:
            choices = [-1, 0, 1, 2, 3, 5, 16, 1e6, -1e18, 1e18] + [np.nan, np.inf] * (array.dtype.kind == "f")
            array.flat[random.integers(array.size)] = random.choice(choices)
        try:
            damaged = detector.Model.from_arrays(features, arrays)
        except ValueError:
            refused += 1
        else:
            assert np.isfinite(detector.score(damaged, values[:, :64])).all(), name
    assert refused > 300


def test_a_constant_changes_no_score(rich):
    features, values, model = rich
    constants = [Feature("d0", Kind.NUMBER), Feature("d1", Kind.TEXT, ("only",))]
    wider = np.vstack([values, np.full(3000, 2024.0), np.zeros(3000)])
    again = detector.fit([*features, *constants], wider, 3000, 0)
    assert np.array_equal(detector.score(again, wider), detector.score(model, values))
