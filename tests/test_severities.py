"""Look-alikes of which one is wrong and the other is fine, as real tables have them."""

import numpy as np
import pytest
from helpers import rows, store

DAYS = np.datetime64("2022-01-03") + np.arange(300)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def findings(con, **columns):
    store(con, **columns)
    return dict(rows(con, "SELECT finding, severity FROM outlier_findings('t')"))


def test_a_percentage_above_100(con, random):
    rate = np.minimum(random.normal(85, 12, 800).round(), 100)
    rate[3] = 108
    assert findings(con, graduation_rate=rate) == {"ordering: graduation_rate > 100": "warning"}
    assert rows(con, "SELECT rule FROM outlier_findings('t')") == [('"graduation_rate" > 100',)]


def test_a_measure_that_merely_passes_100(con, random):
    assert findings(con, speed=random.normal(80, 8, 800).round()) == {}


def test_a_surveys_codes_for_no_answer(con, random):
    children = random.poisson(2.5, 2000)
    children[:60], children[60:90] = -8, -9
    assert set(findings(con, children=children)) == {"placeholder: children = -8", "placeholder: children = -9"}


@pytest.mark.parametrize(("zeros", "severity"), [(2, "warning"), (40, "error")])
def test_a_price_of_0_is_surer_to_be_missing_in_a_pile(con, random, zeros, severity):
    price = random.lognormal(4, 0.5, 2000).round(2)
    price[:zeros] = 0
    assert findings(con, price=price) == {"placeholder: price = 0": severity}


def test_a_pile_at_the_top_of_a_scale_is_no_placeholder(con, random):
    warmth = random.choice([0, 15, 30, 40, 50, 60, 70, 85, 97], 5000).astype(float)
    warmth[:200] = random.integers(0, 380, 200) / 4
    assert findings(con, warmth=warmth) == {}


def test_remarks_among_numbers_are_a_custom_once_they_are_common(con, random):
    staff = random.integers(1, 300, 1000).astype(str).astype(object)
    staff[0] = "300+"
    assert findings(con, staff=staff) == {"format: staff": "error"}
    staff[:50] = "300+"
    assert findings(con, staff=staff) == {}


def test_identifiers_made_of_names_are_not_corrected(con):
    initials = ("ha", "jo", "pe", "al", "bo", "cy", "ed")
    players = [f"{name}{each}01" for name in ("davis", "baker", "young") for each in initials]
    assert findings(con, player=[*players * 30, "davisma01"]) == {}


@pytest.mark.parametrize(("has_key", "severity"), [(True, "error"), (False, "warning")])
def test_a_few_copies_are_certain_only_where_rows_have_an_identity(con, random, has_key, severity):
    order = np.arange(3000) // (1 if has_key else 3)
    lines = {f"c{each}": random.integers(0, 100, 3000) for each in range(6)}
    lines |= {
        "invoice": np.char.add("A", order.astype(str)),
        "customer": np.char.add("name ", (order % 400).astype(str)),
    }
    copied = {name: np.r_[values, values[:20]] for name, values in lines.items()}
    assert findings(con, **copied) == {"keys: repeated row": severity}


def test_times_of_several_processes_need_not_keep_an_order(con, random):
    first = DAYS[random.integers(0, 300, 2000)]
    gaps = np.where(random.random(2000) < 0.05, -1, 1) * random.geometric(0.2, 2000)
    times = {"opened": first, "heard": first + gaps}
    assert list(findings(con, **times)) == ["ordering: heard < opened"]
    others = {f"other_{each}": DAYS[random.integers(0, 300, 2000)] for each in range(5)}
    assert findings(con, **times, **others) == {}


def test_a_wave_in_one_of_several_series_is_no_incident_but_a_jump_is(con, random):
    cases = random.normal([[200], [500], [800]], 3, (3, 300))
    cases[0] += 600 * np.exp(-(((np.arange(300) - 150) / 5) ** 2))
    cases[1, 200] *= 3
    store(con, day=np.tile(DAYS, 3), ward=np.repeat(["north", "south", "west"], 300), cases=cases.ravel().round())
    assert rows(con, "SELECT ward, day - DATE '2022-01-03' FROM outliers('t') WHERE is_outlier") == [("south", 200)]


def test_a_large_amount_a_little_off_its_prediction_is_fine(con, random):
    last_year = random.lognormal(14, 2, 400).round()
    this_year = (last_year * random.normal(1.01, 0.001, 400)).round()
    this_year[last_year.argmax()] *= 1.03
    assert findings(con, last_year=last_year, this_year=this_year) == {}
    this_year[last_year.argmax()] *= 2
    assert len(findings(con, last_year=last_year, this_year=this_year)) == 1


@pytest.mark.parametrize(("factor", "severity"), [(1.005, "warning"), (1.2, "error")])
def test_a_total_that_is_slightly_off_fails_no_build(con, random, factor, severity):
    net, tax = random.lognormal([[6], [4]], 0.5, (2, 2000)).round(2)
    total = net + tax
    total[3] *= factor
    assert findings(con, net=net, tax=tax, total=total.round(2)) == {"formula: total = net + tax": severity}
    assert rows(con, "SELECT outlier_suggestion IS NOT NULL FROM outlier_cells('t')") == [(severity == "error",)]


@pytest.mark.parametrize(("is_mixed", "least", "most"), [(False, 170, 180), (True, 0, 30)])
def test_misses_in_many_rows_and_columns_are_errors_unless_all_rows_scatter(con, random, is_mixed, least, most):
    kind = random.integers(0, 10, 3000)
    noise = random.standard_t(2 if is_mixed else 100, (6, 3000)).clip(-14, 14) * 0.2
    sizes = {f"size_{each}": 100 + 10.0 * random.permutation(10)[kind] + noise[each] for each in range(6)}
    for place, values in enumerate(sizes.values()):
        odd = slice(place * 30, (place + 1) * 30)
        values[odd] += np.where(values[odd] < 145, 1, -1) * random.uniform(20, 45, 30)
    store(con, kind=np.char.add("kind ", kind.astype(str)), **sizes)
    [(flagged,)] = rows(con, "SELECT count(*) FROM outliers('t') WHERE is_outlier")
    assert least <= flagged <= most


def test_a_code_without_its_optional_part_is_not_cut(con, random):
    zips = [f"{each // 10**4:05}-{each % 10**4:04}" for each in random.integers(10**8, 10**9, 1000)]
    assert findings(con, postcode=[each[:5] for each in zips[:150]] + zips[150:]) == {}
