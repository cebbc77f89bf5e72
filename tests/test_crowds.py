"""Wrong values are flagged whether they are one row or a tenth of the table, and populations are not."""

import numpy as np
import pytest
from helpers import flagged_rows, rows, store

DAY = np.datetime64("2023-03-06")
SHARES = [0.0002, 0.01, 0.1]
ROWS = 5000


@pytest.fixture
def random():
    return np.random.default_rng(11)


def first(share):
    return list(range(max(int(share * ROWS), 1)))


def findings(con):
    return dict(rows(con, "SELECT finding, row_count FROM outlier_findings('t')"))


@pytest.mark.parametrize("share", SHARES)
@pytest.mark.parametrize("value", [-999, 99999])
def test_a_placeholder_is_one_finding_and_hides_nothing(con, random, share, value):
    pressure = random.normal(1013, 9, ROWS).round(1)
    pressure[first(share)], pressure[-1] = value, 1160
    store(con, pressure=pressure)
    assert flagged_rows(con) == [*first(share), ROWS - 1]
    assert findings(con) == {f"placeholder: pressure = {value}": len(first(share)), "range: pressure too high": 1}


@pytest.mark.parametrize("share", SHARES)
@pytest.mark.parametrize("date", ["1970-01-01", "1900-01-01", "9999-12-31"])
def test_a_placeholder_date(con, random, share, date):
    paid = DAY + random.integers(0, 900, ROWS)
    paid[first(share)] = np.datetime64(date)
    store(con, paid=paid, size=random.normal(size=ROWS))
    assert findings(con) == {f"placeholder: paid = {date}": len(first(share))}


def test_the_epoch_stands_out_among_dates_of_birth(con, random):
    born = np.datetime64("1940-01-01") + random.integers(0, 24_000, ROWS)
    born[:100] = np.datetime64("1970-01-01")
    store(con, born=born, size=random.normal(size=ROWS))
    assert list(findings(con)) == ["placeholder: born = 1970-01-01"]


@pytest.mark.parametrize("share", SHARES)
@pytest.mark.parametrize("factor", [100, 0.01])
def test_a_load_in_another_unit(con, random, share, factor):
    price = random.lognormal(5, 0.35, ROWS)
    price[first(share)] *= factor
    store(con, price=price.round(2), size=random.normal(size=ROWS))
    assert flagged_rows(con) == first(share)


@pytest.mark.parametrize("share", SHARES)
def test_wild_values(con, random, share):
    height = random.normal(170, 8, ROWS)
    height[first(share)] = random.uniform(300, 90_000, len(first(share)))
    store(con, height=height.round(1), size=random.normal(size=ROWS))
    assert flagged_rows(con) == first(share)


@pytest.mark.parametrize("share", [0.003, 0.05, 0.3])
def test_a_minority_that_a_column_explains_is_a_population(con, random, share):
    is_freight = np.arange(ROWS) < share * ROWS
    weight = random.lognormal(1, 0.3, ROWS) * np.where(is_freight, 200, 1)
    weight[-1] = 500
    store(con, service=np.where(is_freight, "freight", "parcel"), weight=weight.round(2))
    assert flagged_rows(con) == [ROWS - 1]


@pytest.mark.parametrize("share", [0.03, 0.2])
def test_refunds_are_fine_without_a_column_that_says_so(con, random, share):
    amount = random.lognormal(4, 0.7, ROWS)
    amount[first(share)] *= -1
    amount[-1] = -4e6
    store(con, amount=amount.round(2), size=random.normal(size=ROWS))
    assert flagged_rows(con) == [ROWS - 1]


@pytest.mark.parametrize("share", [0.01, 0.4, 0.9])
def test_an_open_end_is_no_error_and_hides_none(con, random, share):
    start = DAY + random.integers(0, 2000, ROWS)
    end = start + random.integers(100, 700, ROWS)
    end[first(share)], end[-1] = np.datetime64("9999-12-31"), start[-1] - 5
    store(con, began=start, ended=end)
    assert findings(con) == {"ordering: ended < began": 1}


@pytest.mark.parametrize("share", [0.001, 0.02, 0.3])
def test_the_other_values_of_a_mostly_zero_column_are_fine(con, random, share):
    fee = np.zeros(ROWS)
    fee[first(share)] = random.lognormal(3, 1, len(first(share))).round(2)
    store(con, fee=fee, size=random.normal(size=ROWS))
    assert flagged_rows(con) == []


def test_equal_rows_are_not_far_from_each_other_and_fill_no_quota(con):
    store(con, amount=np.append(np.full(50_000, 9.99), -9.99))
    assert flagged_rows(con) == flagged_rows(con, "outliers('t', contamination => 0.01)") == [50_000]
    reasons = rows(con, "SELECT DISTINCT outlier_reason FROM outliers('t') WHERE amount > 0 AND outlier_reason > ''")
    assert all(reason.startswith("Nothing stands out") for (reason,) in reasons)


def test_a_customer_is_judged_by_all_its_orders_though_the_sample_has_few(con, random):
    customer = random.integers(0, 8000, 200_000)
    amount = random.lognormal(4, 1, 8000)[customer] * random.lognormal(0, 0.08, 200_000)
    amount[5] *= 4
    store(con, customer_id=customer, amount=amount.round(2))
    ((details,),) = rows(con, "SELECT outlier_details FROM outliers('t', top => 1) WHERE is_outlier")
    assert details[0]["peer_count"] == np.count_nonzero(customer == customer[5]) - 1
    assert details[0]["peer_group"] == f'"customer_id" = {customer[5]}'


def test_a_good_part_of_one_peer_group_is_its_own_kind(con, random):
    route = random.integers(0, 40, 20_000)
    minutes = 60 + 10 * route + random.normal(0, 2, 20_000)
    minutes[np.flatnonzero(route == 3)[:50]] += 100
    odd = np.flatnonzero(route == 9)[0]
    minutes[odd] += 100
    store(con, route=np.char.add("route ", route.astype(str)), minutes=minutes.round(1))
    assert flagged_rows(con) == [odd]


@pytest.mark.parametrize("name", ["sales_store", "sales_id", "zip", "dep_time", "month"])
def test_values_outweigh_a_name(con, random, name):
    sales = random.normal(400, 50, 3000).astype(int)
    sales[7] *= 100
    store(con, size=random.normal(size=3000), **{name: sales})
    assert flagged_rows(con) == [7]
    assert dict(rows(con, "SELECT column_name, role FROM outlier_profile('t')"))[name] == "number"


def test_roles_outweigh_values(con, random):
    store(con, size=random.normal(size=3000), shelf=np.append(random.normal(400, 50, 2999).astype(int), 40_000))
    ((evidence,),) = rows(con, "SELECT evidence FROM outlier_findings('t')")
    assert evidence == "range"
    assert not rows(con, "FROM outlier_findings('t', roles => {'shelf': 'category'}) WHERE evidence = 'range'")


def test_numbers_that_were_handed_out_are_codes_whatever_their_name(con, random):
    service = random.choice(np.arange(1, 2000), 30_000, p=random.dirichlet(np.full(1999, 0.7)))
    store(con, size=random.normal(size=30_000), service=service)
    assert dict(rows(con, "SELECT column_name, role FROM outlier_profile('t')"))["service"] == "code"


def test_a_mostly_zero_column_is_spared_after_standardising_too(con, random):
    fee = np.where(random.random(ROWS) < 0.05, random.lognormal(3, 0.5, ROWS), 0)
    store(con, fee=(fee - fee.mean()) / fee.std(), weight=random.normal(size=ROWS))
    assert flagged_rows(con) == []


@pytest.mark.parametrize(("size", "share"), [(300, 0.1), (ROWS, 0.05), (60_000, 0.05)])
def test_a_lost_sign_is_flagged_beside_the_returns_that_a_label_explains(con, random, size, share):
    is_return = random.random(size) < share
    value = random.lognormal(3, 0.6, size) * np.where(is_return, -1, 1)
    is_return[0], value[0] = False, -20
    store(con, entry=np.where(is_return, "return", "purchase"), value=value.round(2))
    assert flagged_rows(con) == [0]


def test_amounts_that_repeat_by_chance_are_no_copies_beside_a_few_unrounded_ones(con, random):
    amount = random.uniform(10, 30, 200).round(2)
    amount[:10] /= 1.07
    store(con, order_id=np.arange(200), amount=amount)
    assert len(np.unique(amount)) < 200
    assert flagged_rows(con) == []
