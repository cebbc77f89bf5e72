"""Damage of a known kind is named and repaired, and what only looks like it is left alone."""

import numpy as np
import pytest
from helpers import flagged_rows, rows, store

MONDAY = np.datetime64("2024-01-01")
COUNT = 2000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def repairs(con):
    return dict(
        rows(con, "SELECT outlier_row - 1, outlier_suggestion FROM outlier_cells('t', min_severity => 'error')")
    )


def findings(con):
    return [key for (key,) in rows(con, "SELECT finding FROM outlier_findings('t')")]


def words(random, count):
    syllables = [first + second for first in "bdfgklmnprst" for second in "aeiou"]
    return ["".join(random.choice(syllables, 3)).title() for _ in range(count)]


def test_a_wrong_century(con, random):
    born = np.datetime64("1950-01-01") + random.integers(0, 18_000, COUNT)
    wrong = np.flatnonzero((born < np.datetime64("1969-01-01")) & (born.astype("M8[M]").astype(int) % 12 > 1))
    written = [
        each.replace(year=each.year + 100) if place in wrong else each for place, each in enumerate(born.tolist())
    ]
    store(con, born=written, height=random.normal(175, 9, COUNT).round())
    assert repairs(con) == {place: str(born[place]) for place in wrong}


def test_a_load_in_cents(con, random):
    price = random.lognormal(3, 0.3, COUNT).round(2)
    store(con, price=np.r_[(price[:600] * 100).round(), price[600:]], weight=random.normal(size=COUNT))
    assert {place: float(text) for place, text in repairs(con).items()} == dict(enumerate(price[:600]))


def test_day_and_month_swapped_against_the_serial_number(con, random):
    days = (MONDAY + np.sort(random.integers(0, 360, COUNT))).tolist()
    wrong = [place for place, day in enumerate(days) if day.day <= 12 and abs(day.day - day.month) > 2][::40]
    written = [day.replace(month=day.day, day=day.month) if place in wrong else day for place, day in enumerate(days)]
    store(con, invoice_id=np.arange(COUNT), issued=written, amount=random.lognormal(4, 0.5, COUNT).round(2))
    assert repairs(con) == {place: str(days[place]) for place in wrong}


def test_swapped_columns(con, random):
    lat, lon = random.normal(48, 1, COUNT).round(4), random.normal(11, 1, COUNT).round(4)
    store(con, lat=np.r_[lon[:300], lat[300:]], lon=np.r_[lat[:300], lon[300:]])
    assert flagged_rows(con, "outliers('t', min_severity => 'error')") == list(range(300))
    found = rows(con, "SELECT outlier_suggestion::DOUBLE FROM outlier_cells('t') WHERE outlier_column = 'lat'")
    assert [each for (each,) in found] == lat[:300].tolist()


@pytest.mark.parametrize(
    ("written", "meant"),
    [("Smith &amp; Sons", "Smith & Sons"), ("Caf\\u00e9 Noir", "Café Noir"), ("MÃ¼ller Bau", "Müller Bau")],
)
def test_text_that_was_escaped_or_decoded_wrongly(con, random, written, meant):
    names = [f"{first} {last}" for first, last in zip(words(random, 499), words(random, 499), strict=True)]
    store(con, supplier=[written, *names], amount=random.normal(size=500))
    assert repairs(con) == {0: meant}


def test_labels_cut_at_a_width(con, random):
    names = [" ".join(words(random, 4)) for _ in range(30)]
    supplier = random.choice(names, COUNT).tolist()
    store(con, supplier=[name[:18] for name in supplier[:200]] + supplier[200:], amount=random.normal(size=COUNT))
    assert repairs(con) == dict(enumerate(supplier[:200]))


def test_codes_that_a_spreadsheet_made_dates_of(con, random):
    genes = sorted({f"{word[:4].upper()}{random.integers(1, 30)}" for word in words(random, COUNT)})
    store(con, gene=["1-Mar", "2-Sep", *genes], level=random.normal(size=len(genes) + 2))
    assert findings(con) == ["damage: gene was turned into a date"] and flagged_rows(con) == [0, 1]


def test_a_pile_that_stands_apart_is_a_placeholder(con, random):
    store(con, age=np.r_[[118] * 250, random.normal(50, 12, COUNT).clip(18, 90).round()], id=np.arange(COUNT + 250))
    assert findings(con) == ["placeholder: age = 118"]


@pytest.mark.parametrize("pile", ["dry days", "cap"])
def test_a_true_pile_is_ordinary(con, random, pile):
    rain = (random.exponential(4, COUNT) * (random.random(COUNT) < 0.4)).round(1)
    store(
        con, amount=rain if pile == "dry days" else np.minimum(random.exponential(0.4, COUNT), 1), id=np.arange(COUNT)
    )
    assert findings(con) == []


def test_a_prompt_among_labels(con, random):
    store(con, city=["Select"] * 400 + random.choice(["Paris", "Lyon", "Nice"], COUNT).tolist(), id=np.arange(2400))
    assert findings(con) == ["placeholder: city = 'Select'"]


def test_rows_loaded_again_under_new_keys(con, random):
    order = np.r_[:COUNT, 500:540]
    paid = MONDAY.astype("M8[s]") + np.sort(random.integers(0, 300 * 86400, COUNT))
    payee, amount = random.choice(words(random, 90), COUNT), random.lognormal(4, 1, COUNT).round(2)
    store(con, payment_id=np.arange(len(order)), paid=paid[order], payee=payee[order], amount=amount[order])
    assert flagged_rows(con) == [*range(500, 540), *range(COUNT, COUNT + 40)]


def test_rows_that_are_alike_by_chance_are_no_copies(con, random):
    store(con, **{f"answer_{each}": random.integers(1, 5, COUNT) for each in "abcdefg"})
    assert findings(con) == []


def test_a_day_that_repeats_the_day_before(con, random):
    revenue = (random.lognormal(7, 0.5, 20) * random.normal(1, 0.1, (60, 20))).round(2)
    revenue[40] = revenue[39]
    store(con, day=np.repeat(MONDAY + np.arange(60), 20), shop=np.tile(words(random, 20), 60), revenue=revenue.ravel())
    assert findings(con) == ["keys: copied day"] and flagged_rows(con) == list(range(800, 820))


def test_one_value_in_several_columns_makes_no_day_a_copy(con, random):
    close = (20 + random.normal(0, 0.3, 3000).cumsum()).round(2)
    high = close + random.uniform(0, 1, 3000).round(2) * (np.arange(3000) > 300)
    store(con, day=MONDAY + np.arange(3000), open=close, close=close, high=high, low=2 * close - high, mid=close)
    assert "keys: copied day" not in findings(con)


@pytest.mark.parametrize(("names", "suggested"), [(("city", "country"), 200), (("from_port", "to_port"), 0)])
def test_swapped_labels_are_repaired_unless_they_may_run_either_way(con, random, names, suggested):
    one, other = random.choice(words(random, 8), COUNT), random.choice(words(random, 8), COUNT)
    store(con, **{names[0]: np.r_[other[:100], one[100:]], names[1]: np.r_[one[:100], other[100:]]})
    assert flagged_rows(con) == list(range(100))
    assert rows(con, "SELECT count(outlier_suggestion) FROM outlier_cells('t')") == [(suggested,)]


def test_a_running_total_that_falls(con, random):
    steps = random.poisson(50 * np.exp(2 * np.sin(np.arange(300) / 25)))
    steps[170] = -3
    store(con, day=MONDAY + np.arange(300), total_cases=steps.cumsum())
    assert findings(con) == ["sequence: total_cases falls"] and flagged_rows(con) == [170]


def test_periods_of_one_key_that_overlap(con, random):
    lengths = random.integers(60, 240, (100, 6))
    ends = MONDAY + random.integers(0, 300, (100, 1)) + lengths.cumsum(1)
    starts = ends - lengths + 1
    ends[7, 2] += 30
    store(con, product_id=np.repeat(np.arange(100), 6), valid_from=starts.ravel(), valid_to=ends.ravel())
    assert findings(con) == ["sequence: valid_from to valid_to overlaps"] and flagged_rows(con) == [7 * 6 + 2]


def test_a_clock_that_is_six_hours_out(con, random):
    hours, stretch = np.arange(120 * 24), np.arange(60 * 24, 67 * 24)
    sun = np.sin((hours % 24 - 6) / 12 * np.pi).clip(0)
    sun[stretch] = sun[stretch - 6]
    store(con, seen=MONDAY.astype("M8[s]") + 3600 * hours, power=(50 * sun * random.normal(1, 0.05, len(sun))).round(2))
    assert findings(con) == ["damage: seen is shifted"] and set(flagged_rows(con)) <= set(stretch)


@pytest.mark.parametrize(("common", "rare"), [("Energy", "Entergy"), ("gbr", "bgr"), ("Ireland", "Iceland")])
def test_a_real_word_or_code_is_never_corrected(con, random, common, rare):
    others = words(random, 40) if common.istitle() else sorted({word[:3].lower() for word in words(random, 60)})
    store(con, label=[rare, *[common] * 500, *random.choice(others, 1500)], amount=random.normal(size=2001))
    assert rows(con, "FROM outlier_cells('t') WHERE outlier_suggestion IS NOT NULL") == []
