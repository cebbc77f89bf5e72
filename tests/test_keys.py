"""Repeated and missing keys, repeated rows and repeated times."""

import uuid
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from text_tables import cells, new_cells, orders

import oddduck

RANDOM = np.random.default_rng(0)
KEYS = {
    "serial": list(range(1, 501)),
    "double": [float(each) for each in range(1, 501)],
    "sparse": list(range(10**6, 10**6 + 500 * 1000, 1000)),
    "huge": list(range(2**62, 2**62 + 500)),
    "code": [f"ORD-{each:05}" for each in range(500)],
    "uuid": [str(uuid.UUID(bytes=RANDOM.bytes(16))) for _ in range(500)],
}
HOURS = np.datetime64("2024-01-01T00", "s") + 3600 * np.arange(500)


@pytest.mark.parametrize("kind", KEYS)
def test_both_holders_of_a_key_are_flagged_and_so_is_a_missing_one(con, kind):
    keys = list(KEYS[kind])
    keys[90], keys[150] = keys[5], None
    found = cells(con, {"order_id": keys, "amount": orders(500)["amount"]})
    assert {place: cell.finding for place, cell in found.items()} == {
        (5, "order_id"): "keys: repeated order_id",
        (90, "order_id"): "keys: repeated order_id",
        (150, "order_id"): "keys: missing order_id",
    }
    assert "as in 1 other row; it is unique in 497 of the 499 rows" in found[5, "order_id"].reason


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(sorted(KEYS)), st.dictionaries(st.integers(0, 499), st.integers(0, 499), max_size=20))
def test_the_flagged_rows_are_those_that_group_by_finds(kind, copies):
    keys = [KEYS[kind][copies.get(place, place)] for place in range(500)]
    holders = Counter(keys)
    found = cells(oddduck.connect(), {"id": keys, "n": np.arange(500) ** 2 / 7})
    assert {place for place, name in found if name == "id"} == {
        place for place, key in enumerate(keys) if holders[key] > 1
    }


def test_a_table_of_identifiers_is_judged(con):
    codes = list(KEYS["code"])
    codes[9] = codes[8]
    assert set(cells(con, {"id": KEYS["serial"], "code": codes})) == {(8, "code"), (9, "code")}


def test_repeats_that_chance_explains_are_no_error(con):
    random = np.random.default_rng(0)
    table = orders(5000) | {"customer_id": random.integers(0, 200_000, 5000), "cents": random.integers(0, 10**6, 5000)}
    table["email"] = [f"u{each}@example.com" for each in random.integers(0, 2 * 10**6, 5000)]
    assert all(len(set(table[name])) < 5000 for name in ("email", "customer_id", "cents"))
    assert cells(con, table) == {}


def test_a_sparse_foreign_key_may_repeat(con):
    customers = np.random.default_rng(0).integers(0, 10_000, 300)
    assert len(set(customers)) < 300
    assert cells(con, {"customer_id": customers, "amount": orders(300)["amount"]}) == {}


def test_a_load_that_ran_twice_is_one_finding(con):
    found = cells(con, {name: values + values[:300] for name, values in orders().items()})
    assert set(found) == {(place, None) for place in (*range(300), *range(3000, 3300))}
    assert {each.finding for each in found.values()} == {"keys: repeated row"}


def test_rows_that_often_coincide_are_no_copies(con):
    random = np.random.default_rng(0)
    assert cells(con, {name: random.integers(0, 60, 300) for name in "abc"} | {"d": ["x", "y"] * 150}) == {}


@pytest.mark.parametrize("sensors", [["north"], ["north", "south", "east"]])
def test_a_series_has_each_time_once(con, sensors):
    times = np.tile(HOURS, len(sensors))
    times[41] = times[40]
    table = {
        "at": times,
        "sensor": np.repeat(sensors, 500),
        "level": np.random.default_rng(0).uniform(0, 1, len(times)),
    }
    assert set(cells(con, table)) == {(40, "at"), (41, "at")}


def test_a_key_is_unique_within_its_per_group(con):
    numbers = list(range(200)) * 3
    numbers[7] = 6
    table = {"shop": np.repeat(list("abc"), 200), "id": numbers, "amount": orders(600)["amount"]}
    assert set(cells(con, table, ", per => ['shop']")) == {(6, "id"), (7, "id")}


def test_a_model_sees_a_missing_key_but_no_repeat(con):
    new = {name: values[:10] for name, values in orders().items()}
    new["order_id"][3:5] = None, new["order_id"][5]
    assert set(new_cells(con, orders(), new)) == {(3, "order_id")}
