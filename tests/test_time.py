"""Rows that are judged in time, by `outliers` and by a stored model."""

import re

import duckdb
import numpy as np
import pytest
from helpers import column, rows, store
from hypothesis import given, settings
from hypothesis import strategies as st

import oddduck

MONDAY = np.datetime64("2022-01-03")
HOUR = np.timedelta64(3600, "s")


@pytest.fixture(scope="module")
def con():
    with oddduck.connect() as connection:
        yield connection


@pytest.fixture
def random():
    return np.random.default_rng(0)


def reasons(con, columns, options=""):
    """Those of the flagged rows, by their place."""
    store(con, **columns)
    found = rows(con, f"SELECT is_outlier, outlier_reason FROM outliers('t'{options})")
    return {place: reason for place, (is_outlier, reason) in enumerate(found) if is_outlier}


def ahead(con, columns, history, options=""):
    """The reasons, flagged or not, that a model of the first rows gives the others."""
    store(con, "history", **{name: values[:history] for name, values in columns.items()})
    store(con, "later", **{name: values[history:] for name, values in columns.items()})
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM fit_outliers('history'{options})")
    found = column(con, "FROM score_outliers('later', 'model')", "outlier_reason")
    return {history + place: reason for place, reason in enumerate(found) if reason}


def orders(random, days, growth=1.0, noise=0.04):
    day = np.arange(days)
    counts = np.where(day % 7 < 5, 2000, 400) * (1 + growth * day / days) * random.normal(1, noise, days)
    return {"day": MONDAY + day, "orders": counts.round().astype(int)}


def sensor(random, count=3000):
    hours = np.arange(count)
    temp = 15 + 6 * np.sin(hours / 24 * 2 * np.pi) + 8 * np.sin(hours / 700) + random.normal(0, 0.5, count)
    return {"seen": MONDAY + HOUR * hours, "temp": temp.round(2)}


@pytest.mark.parametrize("days", [35, 70, 400])
@pytest.mark.parametrize("growth", [0, 2])
def test_a_wednesday_at_the_weekends_level(con, random, days, growth):
    table = orders(random, days, growth)
    usual = table["orders"][16]
    table["orders"][16] = 400
    [(place, reason)] = reasons(con, table).items()
    band = re.fullmatch(r"orders is 400; ([\d,]+) to ([\d,]+) is expected of Wednesdays around 2022-01-19\.", reason)
    low, high = (int(each.replace(",", "")) for each in band.groups())
    assert place == 16
    assert 0.75 * usual < low <= usual <= high < 1.25 * usual


@pytest.mark.parametrize("length", [1, 10, 30])
def test_every_day_of_a_dip_in_a_trend(con, random, length):
    users = (500 + 5 * np.arange(600)) * random.normal(1, 0.01, 600)
    users[400 : 400 + length] *= 0.6
    assert list(reasons(con, {"day": MONDAY + np.arange(600), "users": users})) == list(range(400, 400 + length))


@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize("start", [150, 370])
def test_a_lasting_shift_is_flagged_where_it_happens(con, random, factor, start):
    table = orders(random, 400, growth=0.3)
    table["orders"][start:] = table["orders"][start:] * factor
    found = reasons(con, table)
    assert list(found) == [start]
    assert "going by the level before" in found[start]


@pytest.mark.parametrize("factor", [0.01, 10, 1000])
@pytest.mark.parametrize("is_even", [False, True])
def test_a_long_stretch_in_another_unit_is_no_shift(con, random, factor, is_even):
    seconds = 600 * np.arange(5000) if is_even else np.sort(random.integers(0, 10**7, 5000))
    amount = random.lognormal(3, 0.2, 5000)
    amount[2000:2500] *= factor
    table = {"placed": MONDAY + seconds.astype("m8[s]"), "amount": amount, "channel": random.choice(["a", "b"], 5000)}
    assert list(reasons(con, table)) == list(range(2000, 2500))


def test_the_latest_day_is_judged(con, random):
    table = orders(random, 101)
    table["orders"][-1] //= 2
    assert list(reasons(con, table)) == [100]


def test_a_spike_in_a_random_walk(con, random):
    level = 500 + random.normal(size=5000).cumsum()
    level[2000] += 15
    assert list(reasons(con, {"seen": MONDAY + HOUR * np.arange(5000), "level": level})) == [2000]


@pytest.mark.parametrize("offset", [0, 1], ids=["first", "last"])
def test_a_billing_day_is_normal_and_a_missed_one_is_not(con, random, offset):
    day = MONDAY + np.arange(500)
    is_billed = day + offset == (day + offset).astype("M8[M]")
    invoices = np.where(is_billed, 2400, 300) * random.normal(1, 0.05, 500)
    missed = np.flatnonzero(is_billed)[8]
    invoices[missed] /= 8
    assert list(reasons(con, {"day": day, "invoices": invoices})) == [missed]


def test_a_december_without_its_peak(con, random):
    month = np.arange(72)
    sales = np.where(month % 12 == 11, 300, 100) * (1 + month / 100) * random.normal(1, 0.03, 72)
    sales[47] /= 3
    found = reasons(con, {"month": (np.datetime64("2015-01") + month).astype("M8[D]"), "sales": sales})
    assert list(found) == [47]
    assert "at this time of year" in found[47]


def test_a_zero_is_wrong_on_an_open_day_and_right_on_a_closed_one(con, random):
    day = np.arange(120)
    loaded = (random.lognormal(8, 0.4, 120) * (day % 7 < 6)).round()
    loaded[51] = 0
    assert list(reasons(con, {"day": MONDAY + day, "loaded": loaded})) == [51]


def test_a_stuck_sensor_is_one_finding_that_can_be_accepted(con, random):
    table = sensor(random)
    table["temp"][1000:1040] = table["temp"][1000]
    found = reasons(con, table)
    assert list(found) == list(range(1001, 1040))
    assert "stuck there for 40 readings in a row" in found[1001]
    assert rows(con, "SELECT finding, evidence, row_count FROM outlier_findings('t')") == [("stuck: temp", "time", 39)]
    assert reasons(con, table, ", accept => ['stuck: temp']") == {}


@pytest.mark.parametrize("share", [0.01, 0.1])
def test_glitches_are_flagged_however_many(con, random, share):
    table = sensor(random)
    wrong = np.flatnonzero(random.random(3000) < share)
    table["temp"][wrong] += random.uniform(30, 300, len(wrong))
    assert list(reasons(con, table)) == wrong.tolist()


def test_twenty_incidents_at_odd_times_are_no_habit(con, random):
    table = sensor(random)
    starts = 10 * np.sort(random.choice(np.arange(1, 299), 20, replace=False))
    wrong = (starts[:, None] + np.arange(3)).ravel()
    table["temp"][wrong] += random.uniform(20, 40, 60)
    assert list(reasons(con, table)) == wrong.tolist()


def test_a_job_that_runs_twice_an_hour_is_a_habit(con, random):
    load = random.normal(100, 3, 3000) + 900 * np.isin(np.arange(3000) % 12, [0, 2]) * (np.arange(3000) < 900)
    assert reasons(con, {"seen": MONDAY + HOUR // 12 * np.arange(3000), "load": load}) == {}


def test_a_nightly_job_is_a_habit(con, random):
    load = random.normal(10, 1, 4000)
    load[np.arange(100, 4000, 288) + random.integers(-2, 3, 14)] += 100
    assert reasons(con, {"seen": MONDAY + HOUR // 12 * np.arange(4000), "load": load}) == {}


@pytest.mark.parametrize("share", [0.02, 0.15])
def test_a_promotion_accounts_for_its_spikes(con, random, share):
    table = {"is_promoted": random.random(500) < share} | orders(random, 500)
    table["is_promoted"][[480, 490]] = True, False
    table["orders"][table["is_promoted"]] *= 3
    table["orders"][490] *= 3
    assert list(reasons(con, table)) == list(ahead(con, table, 470)) == [490]


def test_a_batch_does_not_excuse_its_one_incident(con, random):
    table = orders(random, 200)
    table["batch"] = np.char.add("b", (np.arange(200) // 10).astype(str))
    table["orders"][100:110] *= 100
    assert list(reasons(con, table)) == list(range(100, 110))


def test_busy_days_and_growth_are_normal_in_every_measure(con, random):
    day = MONDAY + np.arange(800)
    invoices = np.where(day == day.astype("M8[M]"), 2400, 300) * 1.004 ** np.arange(800) * random.normal(1, 0.04, 800)
    table = {
        "day": day,
        "invoices": invoices.round(),
        "calls": random.poisson(50, 800),
        "amount": invoices * random.normal(40, 2, 800),
    }
    assert reasons(con, table) == ahead(con, table, 730) == {}


def test_a_value_too_large_to_fit_is_flagged_all_the_same(con, random):
    table = sensor(random)
    table["temp"][77] = 1e200
    assert list(reasons(con, table)) == [77]


@pytest.mark.parametrize(("copied", "flagged"), [(range(0, 1000, 70), 0), (range(500, 515), 30), ([500, 700], 4)])
def test_readings_that_are_sent_twice_are_flagged_unless_that_is_a_habit(con, random, copied, flagged):
    table = {name: np.append(values, values[copied]) for name, values in sensor(random, 1000).items()}
    assert len(reasons(con, table)) == flagged


def test_gaps_and_uneven_steps(con, random):
    table = sensor(random)
    table["seen"] = table["seen"] + random.integers(0, 300, 3000)
    table["temp"][2000] += 8
    table["temp"][random.choice(1900, 50)] = np.nan
    is_kept = (random.random(3000) < 0.8) & (np.arange(3000) // 200 != 4)
    is_kept[2000] = True
    found = reasons(con, {name: values[is_kept] for name, values in table.items()})
    assert list(found) == [is_kept[:2000].sum()]


def shops(random, count, days=90):
    parts = [orders(random, days) for _ in range(count)]
    return {
        "day": np.concatenate([part["day"] for part in parts]),
        "shop": np.repeat([f"shop {number}" for number in range(count)], days),
        "orders": np.concatenate([part["orders"] * random.uniform(1, 3) for part in parts]).round(),
    }


@pytest.mark.parametrize(
    ("count", "options"), [(3, ""), (3, ", per => ['shop']"), (400, ""), (100, ", per => ['shop']")]
)
def test_each_shop_is_a_series(con, random, count, options):
    table = shops(random, count)
    table["orders"][90 + 44] /= 2
    found = reasons(con, table, options)
    assert re.search("Wednesdays around 2022-02-16 with .?shop.? = 'shop 1'", found[134])
    assert len(found) <= 1 + count // 100


def test_a_large_price_list_keeps_its_other_checks(con, random):
    product = np.repeat([f"item {number}" for number in range(400)], 100)
    price = np.repeat(random.uniform(5, 9, 400).round(2), 100)
    price[77] = 900
    assert list(reasons(con, {"day": np.tile(MONDAY + np.arange(100), 400), "product": product, "price": price})) == [
        77
    ]


def test_sensors_that_take_turns_are_told_apart(con, random):
    table = sensor(random)
    table["sensor"] = np.tile(["roof", "cellar", "oven"], 1000)
    table["temp"] += np.tile([0, -5, 100], 1000)
    table["temp"][1500] += 8
    found = reasons(con, table)
    assert list(found) == [1500]
    assert "with sensor = 'roof'" in found[1500]


def test_it_may_take_two_labels_to_tell_series_apart(con, random):
    table = shops(random, 12)
    table["shop"], table["product"] = np.repeat(list("ABC"), 360), np.tile(np.repeat(list("wxyz"), 90), 3)
    table["orders"][90 + 44] /= 2
    found = reasons(con, table)
    assert list(found) == [134]
    assert "shop = 'A' and product = 'x'" in found[134]


def test_the_order_of_rows_plays_no_part(con, random):
    table = shops(random, 5)
    table = {name: np.append(values, values[:9]) for name, values in table.items()}
    table["orders"][[200, -1]] *= 2
    store(con, **table)
    judged = "WITH u AS (FROM t ORDER BY {}) FROM outliers('u') ORDER BY day, shop, orders"
    assert rows(con, judged.format("day")) == rows(con, judged.format("hash(orders)"))


def test_time_column_picks_among_several(con, random):
    table = orders(random, 100)
    table["orders"][44] //= 2
    table["audited"] = random.permutation(table["day"])
    assert list(reasons(con, table, ", time_column => 'day'")) == list(reasons(con, table)) == [44]
    assert 44 not in reasons(con, table, ", time_column => 'audited'")


@pytest.mark.parametrize("is_even", [False, True])
def test_events_without_a_pattern_are_judged_as_if_they_had_no_time(con, random, is_even):
    is_wholesale = random.random(4000) < 0.002
    amount = (random.lognormal(3, 0.4, 4000) * np.where(is_wholesale, 50, 1)).round(2)
    amount[random.choice(4000, 120)] *= 1000
    table = {"channel": np.where(is_wholesale, "wholesale", "retail"), "amount": amount}
    seconds = 600 * np.arange(4000) if is_even else random.integers(0, 10**7, 4000)
    without = reasons(con, table)
    assert len(without) > 100
    assert reasons(con, table | {"placed": MONDAY + seconds.astype("m8[s]")}).keys() == without.keys()


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([0.0, 1.0, -1.0, 1e-300, 1e99, -1e300, 2.5, np.nan]), min_size=12, max_size=60),
    st.sampled_from([1, 3600, 86_400, 40 * 86_400]),
)
def test_any_series_gets_scores(con, values, step):
    table = {"seen": MONDAY + (step * np.arange(len(values))).astype("m8[s]"), "value": np.array(values)}
    reasons(con, table)
    ahead(con, {name: np.tile(each, 2) for name, each in table.items()}, len(values))
    for call in ("outliers('t')", "score_outliers('later', 'model')"):
        assert rows(con, f"FROM {call} WHERE value IS NOT NULL AND NOT coalesce(isfinite(outlier_score), false)") == []


@pytest.mark.parametrize("history", [42, 364])
def test_a_model_carries_growth_and_the_week(con, random, history):
    table = orders(random, history + 21, growth=history / 200)
    table["orders"][history + 9] //= 2
    found = ahead(con, table, history)
    assert list(found) == [history + 9]
    assert "is expected of Wednesdays around" in found[history + 9]


def test_a_model_knows_each_shop_and_its_latest_level(con, random):
    table = shops(random, 4, 200)
    table["orders"][160:200] *= 2
    table["orders"][200 + 191] *= 2
    order = np.argsort(table["day"], kind="stable")
    found = ahead(con, {name: values[order] for name, values in table.items()}, 4 * 185)
    assert order[list(found)].tolist() == [391]


def test_a_model_grows_less_sure_with_distance(con, random):
    level = 500 + random.normal(size=400).cumsum()
    day = MONDAY + np.append(np.arange(400), [401, 2000])
    assert list(ahead(con, {"day": day, "level": np.append(level, [level[-1] + 60] * 2)}, 400)) == [400]


def test_a_model_allows_for_a_slow_swing_that_follows_no_calendar(con, random):
    assert ahead(con, sensor(random, 60_000), 58_950) == {}


def test_a_model_holds_no_reading(con, random):
    table = sensor(random)
    table["temp"] += 20 + random.random(3000)
    ahead(con, table, 2900)
    held = np.array(column(con, "SELECT unnest(numbers) AS x FROM model WHERE part LIKE 'evidence/time/%'", "x"))
    assert 0 < len(held) < 2900 / 5
    assert not np.isclose(held[:, None], table["temp"], rtol=1e-9).any()


def test_a_damaged_forecast_is_refused(con, random):
    ahead(con, orders(random, 100), 90)
    con.execute("UPDATE model SET numbers = [1e6] WHERE part LIKE '%knot_counts%'")
    with pytest.raises(duckdb.Error, match="damaged"):
        rows(con, "FROM score_outliers('later', 'model')")


@pytest.mark.parametrize("unit", ["D", "M", "Y"])
def test_what_is_bound_to_be_new_gets_no_reason(con, random, unit):
    day = np.sort(MONDAY + random.integers(0, 394, 6000))
    table = {
        "day": day,
        "period": np.char.add("p", day.astype(f"M8[{unit}]").astype(str)),
        "year": day.astype("M8[Y]").astype(int) + 1970,
        "booked": [int(each[:7].replace("-", "")) for each in day.astype(str)],
        "month": day.astype("M8[M]").astype(int) % 12 + 1,
        "invoice": [f"INV-{number:06}" for number in range(6000)],
        "order_id": np.arange(6000) // 3,
        "country": random.choice(["Spain", "Italy"], 6000).astype(object),
    }
    table["country"][-1] = "Narnia"
    found = ahead(con, table, int((day < np.datetime64("2023")).sum()))
    assert list(found) == [5999]
    assert "period" not in found[5999]


def test_real_sensors(con, shared):
    def share(table, where):
        source = f"outliers('{shared}/data/tables/{table}.parquet')"
        is_in_time = "is_outlier AND list_contains([each.evidence FOR each IN outlier_details], 'time')"
        return rows(con, f"SELECT avg(({is_in_time})::INT) FILTER ({where}), avg(({is_in_time})::INT) FROM {source}")[0]

    of_wrong, of_all = share("weather", "month = 5 AND temp < 20")
    assert of_wrong == 1
    assert of_all < 0.006
