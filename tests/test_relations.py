"""Relations that people check by hand: sums, orderings, durations and rates."""

import numpy as np
import pytest
from helpers import flagged_rows, rows, store

NOON = np.datetime64("2023-03-06T12:00:00")
ROWS = 4000


@pytest.fixture
def random():
    return np.random.default_rng(5)


def cells(con):
    return rows(con, "SELECT outlier_row - 1, outlier_column, outlier_suggestion FROM outlier_cells('t')")


def reason(con):
    ((text,),) = rows(con, "SELECT outlier_reason FROM outliers('t') WHERE is_outlier")
    return text


@pytest.mark.parametrize("absent", [0.0, np.nan])
@pytest.mark.parametrize("used", [3, 40, 800])
def test_a_sum_has_a_term_that_is_seldom_used(con, random, used, absent):
    goods, postage, credit = random.lognormal([[4], [2], [2]], 0.5, (3, ROWS)).round(2)
    credit[used:] = 0
    due = (goods + postage - credit).round(2)
    right, due[-1] = due[-1], due[-1] + 6
    store(con, goods=goods, postage=postage, credit=np.where(credit > 0, credit, absent), due=due)
    assert cells(con) == [(ROWS - 1, "due", f"{right:g}")]
    assert rows(con, "SELECT finding FROM outlier_findings('t')") == [("formula: due = goods + postage - credit",)]


def test_a_tenth_of_the_totals_may_be_wrong(con, random):
    men, women = random.integers(20, 900, (2, ROWS))
    people = men + women
    people[:400] += random.choice([-1, 1], 400) * random.integers(10, 60, 400)
    store(con, men=men, women=women, people=people)
    assert flagged_rows(con) == list(range(400))


def test_parts_that_were_rounded_are_a_digit_off_and_fine(con, random):
    parts = random.lognormal(3, 0.5, (3, ROWS))
    total = parts.sum(axis=0)
    total[0] += 2
    store(con, total=total.round(2), **{f"part_{name}": each.round(2) for name, each in zip("abc", parts, strict=True)})
    assert flagged_rows(con) == [0]


def test_a_column_that_mostly_copies_another_may_differ(con, random):
    built = random.integers(1900, 2020, ROWS)
    extended = built + (np.arange(ROWS) < 500) * random.integers(1, 40, ROWS)
    store(con, built=built, extended=extended)
    assert flagged_rows(con) == []


def test_the_wrong_part_is_blamed_and_solved_for(con, random):
    units, price = random.integers(1, 10, ROWS), random.uniform(10, 50, ROWS).round(2)
    total, right = (units * price).round(2), price[0]
    price[0] *= 100
    store(con, units=units, price=price, total=total)
    assert cells(con) == [(0, "price", f"{right:g}")]
    assert rows(con, "SELECT outlier_columns[1] FROM outliers('t', top => 1)") == [("price",)]


@pytest.mark.parametrize("wrong", [1, 40, 400])
def test_an_event_before_its_cause(con, random, wrong):
    placed = NOON + random.integers(0, 200 * 86_400, ROWS)
    shipped = placed + random.exponential(2 * 86_400, ROWS).astype(int) + 1
    shipped[:wrong] = placed[:wrong] - random.integers(3600, 9 * 86_400, wrong)
    store(con, placed=placed, shipped=shipped)
    assert rows(con, "SELECT finding, row_count, rule FROM outlier_findings('t')") == [
        ("ordering: shipped < placed", wrong, '"shipped" < "placed"')
    ]


def test_a_part_above_its_whole(con, random):
    stock = random.integers(100, 5000, ROWS)
    reserved = (stock * random.random(ROWS)).astype(int)
    reserved[0] = stock[0] + 20
    store(con, stock=stock, reserved=reserved)
    assert flagged_rows(con) == [0]


def test_columns_that_cross_now_and_then_have_no_order(con, random):
    promised = NOON + random.integers(0, 200 * 86_400, ROWS)
    store(con, promised=promised, arrived=promised + random.normal(2e5, 1.1e5, ROWS).astype(int))
    assert flagged_rows(con) == []


def trips(random):
    start, seconds = NOON + random.integers(0, 30 * 86_400, ROWS), random.lognormal(6.6, 0.5, ROWS).astype(int)
    return start, seconds, (seconds / 3600 * random.lognormal(2.5, 0.2, ROWS)).round(2)


def test_a_duration_is_told_as_one(con, random):
    start, seconds, miles = trips(random)
    seconds[0] = 24 * 3600
    store(con, start=start, end=start + seconds, miles=miles)
    assert reason(con).startswith("end is ")
    assert "start to end lasts 24 hours; the other 3,999 rows last" in reason(con)


def test_a_rate_is_odd_though_both_its_parts_are_usual(con, random):
    start, seconds, miles = trips(random)
    seconds[0], miles[0] = 300, 7.5
    store(con, start=start, end=start + seconds, miles=miles)
    assert "miles is 7.5 in 5 minutes, or 90 an hour" in reason(con)


def test_rows_that_miss_a_formula_where_it_wraps_around_are_no_crowd(con, random):
    phase = random.random(ROWS)
    echo = (phase + random.normal(0, 0.03, ROWS)) % 1
    phase[0], echo[0] = 0.25, 0.75
    store(con, phase=phase, echo=echo)
    assert 0 in flagged_rows(con)
    assert np.count_nonzero(np.abs(phase - echo) > 0.8) > 80
    assert len(flagged_rows(con)) <= 15


@pytest.mark.parametrize("seed", range(3))
def test_a_long_tail_is_never_put_in_an_exponent(con, random, seed):
    late = (random.lognormal(2.2, 1.3, 50_000) - 12).round()
    store(con, departure=late, arrival=(late + random.normal(-5, 15, 50_000)).round())
    assert flagged_rows(con, f"outliers('t', seed => {seed})") == []


def test_a_value_that_its_best_peers_vouch_for_is_not_judged_by_far_worse_ones(con, random):
    van = random.integers(0, 200, 20_000)
    route = np.where(van < 100, random.integers(0, 4, 20_000), random.integers(4, 12, 20_000))
    van[0], route[0] = 0, 11
    miles = np.array([50, 52, 54, 56, 300, 450, 600, 750, 900, 1000, 1100, 2500.0])[route]
    store(con, van=[f"V{each}" for each in van], route=[f"R{each}" for each in route], miles=miles)
    assert (0, "miles") not in [each[:2] for each in cells(con)]


def test_a_relation_that_does_not_give_the_last_digit_suggests_nothing(con, random):
    east = random.uniform(1.1e6, 1.2e6, ROWS).round()
    longitude = (-91.8 + 3.66e-6 * east + random.uniform(-2e-5, 2e-5, ROWS)).round(6)
    longitude[0] += 0.05
    store(con, east=east, longitude=longitude)
    assert [(row, suggestion) for row, _, suggestion in cells(con)] == [(0, None)]
