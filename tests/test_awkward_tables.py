"""Whatever the values and their names suggest, every row is scored and explained."""

import numpy as np
import pyarrow as pa
import pytest
from helpers import rows
from hypothesis import given, settings
from hypothesis import strategies as st

NAMES = ("x", "month", "dep_time", "wind_dir", "year", "zip", "hour", "id")
SHAPES = (
    lambda random, base: base + random.normal(0, 0.2, len(base)),
    lambda random, base: np.exp(base * random.choice([1, 100])),
    lambda random, base: np.round(base + 3),
    lambda random, base: base * (random.random(len(base)) < 0.05),
    lambda random, base: np.full(len(base), random.choice([0, 5.0])),
    lambda random, base: base * 90 % 360,
    lambda random, base: base * random.choice([1e-300, 1e300]),
    lambda random, base: np.where(random.random(len(base)) < 0.1, -999, base * 3e6),
    lambda random, base: random.choice([-1e308, -1e-300, 0, 5e-324, 1, 1e308, np.inf], len(base)),
)


def typed(random, values, is_null):
    whole = np.round(values.clip(-1e9, 9e9)).astype(np.int64)
    choices = (
        lambda: pa.array(values, mask=is_null),
        lambda: pa.array(values, mask=is_null),
        lambda: pa.array(whole, mask=is_null),
        lambda: pa.array(values > 0.5, mask=is_null),
        lambda: pa.array(whole, pa.timestamp("s"), mask=is_null),
        lambda: pa.array(whole % 86_400 * 10**6, pa.time64("us"), mask=is_null),
        lambda: pa.array(whole % 10**9, pa.duration("s"), mask=is_null),
        lambda: pa.array(np.array(["a", "b", "c"])[np.digitize(values, [0, 1])], mask=is_null),
    )
    return choices[random.integers(len(choices))]()


def awkward_table(seed, count):
    random = np.random.default_rng(seed)
    base, columns = random.normal(size=count), {}
    for index in range(random.integers(1, 9)):
        values = SHAPES[random.integers(len(SHAPES))](random, base)
        is_null = random.random(count) < random.choice([0, 0, 0.01, 0.5, 1]) * (index > 0)
        columns[f"c{index}_{random.choice(NAMES)}"] = typed(random, values, is_null)
    return pa.table(columns | {"part": random.integers(0, random.choice([2, 100]), count)})


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 9, 40, 120, 700]), st.booleans())
def test_any_table_is_scored_and_explained(con, seed, count, is_grouped):
    con.register("old_and_new", awkward_table(seed, 2 * count))
    con.execute(f"CREATE OR REPLACE TABLE t AS FROM old_and_new LIMIT {count}")
    per = "['part']" if is_grouped else "NULL"
    con.execute(f"CREATE OR REPLACE TABLE m AS FROM fit_outliers('t', per => {per})")
    for call in (f"outliers('t', per => {per})", "score_outliers('old_and_new', 'm')"):
        for score, is_outlier, reason in rows(con, f"SELECT outlier_score, is_outlier, outlier_reason FROM {call}"):
            assert score is None or score > 0
            assert reason.endswith(".") and "nan" not in reason if is_outlier or reason else True
    for count, rule in rows(con, f"SELECT row_count, rule FROM outlier_findings('t', per => {per})"):
        assert rule is None or rows(con, f"SELECT count(*) FROM t WHERE {rule}") == [(count,)]
