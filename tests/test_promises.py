"""What holds on any table: gross values, any share of known damage, notes for what is left out, and the seed."""

import numpy as np
import pytest
from helpers import column, flagged_rows, rows, store
from hypothesis import given, settings
from hypothesis import strategies as st

import oddduck

MONDAY = np.datetime64("2024-01-01")
SHAPES = {
    "bell": lambda random, count: random.normal(50, 10, count).round(2),
    "long tail": lambda random, count: random.lognormal(3, 2, count).round(2),
    "counts": lambda random, count: random.poisson(random.gamma(2, 40, count)).astype(float),
    "trend": lambda random, count: (np.arange(count) * 3 + random.normal(100, 5, count)).round(2),
    "mostly zero": lambda random, count: (random.lognormal(2, 1, count) * (random.random(count) < 0.4)).round(2),
}
NEIGHBOURS = {
    "day": lambda random, amount: MONDAY + np.arange(len(amount)),
    "day or NULL": lambda random, amount: np.where(amount % 1 < 0.1, None, (MONDAY + np.arange(len(amount))).tolist()),
    "shop": lambda random, amount: random.choice(["north", "south", "west"], len(amount)),
    "customer_id": lambda random, amount: random.integers(0, len(amount) // 3, len(amount)),
    "tax": lambda random, amount: (amount * 0.2).round(2),
}
SHARES = st.sampled_from([0.01, 0.1, 0.3, 0.5])
SEEDS = st.integers(0, 1000)
slow = settings(max_examples=15)


@pytest.fixture(scope="module")
def con():
    with oddduck.connect() as connection:
        yield connection


def orders(random, count=1000):
    return {
        "placed": MONDAY + random.integers(0, 300, count),
        "shop": random.choice(["north", "south", "west"], count),
        "units": random.integers(1, 30, count),
        "price": random.lognormal(3, 0.4, count).round(2),
        "weight": random.normal(70, 8, count).round(1),
        "rating": random.integers(1, 6, count),
    }


@slow
@given(SEEDS, st.sampled_from(sorted(SHAPES)), st.sets(st.sampled_from(sorted(NEIGHBOURS))), st.integers(60, 1500))
def test_a_gross_value_is_an_error_whatever_the_other_columns(con, seed, shape, names, count):
    random = np.random.default_rng(seed)
    amount, place = SHAPES[shape](random, count), random.integers(count)
    others = {name: NEIGHBOURS[name](random, amount) for name in sorted(names)}
    store(con, "history", amount=amount, **others)
    amount[place] = 100 * amount.max()
    store(con, amount=amount, **others)
    con.execute("CREATE OR REPLACE TABLE model AS FROM fit_outliers('history')")
    for call in ("outliers('t')", "score_outliers('t', 'model')"):
        assert column(con, f"FROM {call}", "outlier_severity")[place] == "error"


@slow
@given(SEEDS, SHARES)
def test_copies_are_found_in_any_share(con, seed, share):
    random = np.random.default_rng(seed)
    copied = random.choice(1000, int(1000 * share), replace=False)
    store(con, **{name: np.r_[values, values[copied]] for name, values in orders(random).items()})
    assert flagged_rows(con, "outliers('t', min_severity => 'error')") == [
        *sorted(copied),
        *range(1000, 1000 + len(copied)),
    ]


@slow
@given(SEEDS, SHARES, st.sampled_from([-999.0, -1.0, 0.0, 9999.0]))
def test_placeholders_are_found_in_any_share(con, seed, share, placeholder):
    table, count = orders(np.random.default_rng(seed)), int(1000 * share)
    table["weight"][:count] = placeholder
    store(con, **table)
    assert flagged_rows(con, "outliers('t', min_severity => 'error')") == list(range(count))


@slow
@given(SEEDS, SHARES)
def test_lost_zeros_are_found_and_repaired_in_any_share(con, seed, share):
    random = np.random.default_rng(seed)
    codes = [f"{each:05}" for each in random.choice(random.integers(1001, 20_000, 200), 1000)]
    lost = [place for place in range(int(1000 * share)) if codes[place][0] == "0"]
    store(con, county=[str(int(code)) if place in lost else code for place, code in enumerate(codes)], **orders(random))
    cells = "SELECT outlier_row - 1, outlier_suggestion FROM outlier_cells('t', min_severity => 'error')"
    assert rows(con, cells) == [(place, codes[place]) for place in lost]


def test_the_seed_changes_no_finding(con):
    table = orders(np.random.default_rng(0), 50_000)
    table["weight"][:3], table["price"][3] = -999, 5000
    store(con, **table)
    [first, second] = (rows(con, f"FROM outlier_findings('t', seed => {seed})") for seed in (0, 1))
    assert first == second and len(first) == 2


def test_a_price_that_is_gross_for_its_product_is_found_though_other_products_range_widely(con):
    random = np.random.default_rng(0)
    product = random.integers(0, 300, 20_000)
    price = random.lognormal(2, 1, 300)[product] * np.exp(random.normal(0, np.where(product < 10, 3.5, 0.1)))
    store(con, "history", product_id=product, price=price.round(2))
    con.execute("CREATE OR REPLACE TABLE model AS FROM fit_outliers('history')")
    con.execute(
        "CREATE OR REPLACE TABLE t AS SELECT product_id, price * 1000 AS price FROM history WHERE product_id >= 10"
    )
    assert rows(con, "SELECT bool_and(is_outlier) FROM score_outliers('t', 'model')") == [(True,)]


@pytest.mark.parametrize("groups", [64, 65])
def test_one_more_group_removes_no_check(con, groups):
    con.execute(f"""CREATE OR REPLACE TABLE t AS
        SELECT i % {groups} AS shop, hash(i) % 1000 / 10 AS net, 2 * net + 3 + if(i = 70, 30, 0) AS total
        FROM range(13000) AS r(i)""")
    assert flagged_rows(con, "outliers('t', per => ['shop'])") == [70]


@pytest.mark.parametrize(
    ("count", "per", "note"),
    [(10, None, "unchecked: rules among few rows"), (2000, ["shop"], "unchecked: relations of single groups")],
)
def test_what_is_left_out_is_a_note(con, count, per, note):
    con.execute(f"CREATE OR REPLACE TABLE t AS SELECT i % 70 AS shop, hash(i) % 999 AS a FROM range({count}) AS r(i)")
    query = "SELECT finding, severity FROM outlier_findings('t', per => $per, min_severity => $least)"
    assert (note, "note") in rows(con, query, {"per": per, "least": "note"})
    assert rows(con, query, {"per": per, "least": "warning"}) == []


def test_an_infinity_in_a_group_of_one_row_has_a_finding(con):
    store(con, shop=["a"] * 50 + ["b"], amount=[*np.random.default_rng(0).normal(size=50), np.inf])
    assert rows(con, "SELECT finding FROM outlier_findings('t', per => ['shop'])") == [("range: amount is infinite",)]
