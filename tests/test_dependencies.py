"""Cells that disagree with what another column fixes."""

import numpy as np
import pytest
from helpers import store
from text_tables import cells, new_cells, suggestions

TOWNS = [
    f"{first}{second}ville"
    for first in ("Ash", "Brook", "Clay", "Dun", "Elm")
    for second in ("", "wood", "ford", "mere")
]


def addresses(rows=4000, codes=200, seed=0):
    code = np.random.default_rng(seed).integers(0, codes, rows)
    return {
        "postcode": [f"P{each:05}" for each in code],
        "city": [TOWNS[each % 20] for each in code],
        "tax_rate": (code * 7 % 11 / 4).tolist(),
    }


def other_town(town):
    return TOWNS[TOWNS.index(town) - 1]


def test_every_cell_that_disagrees_is_named_with_what_it_should_be(con):
    table, clean = addresses(), addresses()
    table["route"] = [f"R{int(each[1:]) * 37 % 1000:03}" for each in table["postcode"]]
    table["route"][9] = None
    table["city"][5], table["tax_rate"][5] = other_town(clean["city"][5]), (clean["tax_rate"][5] + 1) % 2.5
    table["city"][9] = None
    found = cells(con, table)
    assert set(found) == {(5, "city"), (5, "tax_rate"), (9, "city"), (9, "route")}
    assert [found[each, "city"].suggestion for each in (5, 9)] == [clean["city"][5], clean["city"][9]]
    assert float(found[5, "tax_rate"].suggestion) == clean["tax_rate"][5]
    peers, postcode = clean["postcode"].count(clean["postcode"][9]) - 1, clean["postcode"][9]
    assert f"the other {peers} rows with postcode = '{postcode}' have '{clean['city'][9]}'" in found[9, "city"].reason


@pytest.mark.parametrize(("rows", "codes", "errors"), [(4000, 200, 400), (200_000, 20_000, 200)])
def test_many_errors_and_many_keys(con, rows, codes, errors):
    table, clean = addresses(rows, codes), addresses(rows, codes)
    shifts = np.random.default_rng(1).integers(1, 20, errors)
    table["city"][:errors] = [
        TOWNS[TOWNS.index(each) - shift] for each, shift in zip(clean["city"], shifts, strict=False)
    ]
    found = suggestions(cells(con, table))
    assert all(
        place < errors and name == "city" and city in (None, clean["city"][place])
        for (place, name), city in found.items()
    )
    assert len(found) >= 0.97 * errors


def test_a_true_second_value_is_no_error(con):
    table = addresses()
    shared = [place for place, each in enumerate(table["postcode"]) if each == "P00007"]
    for place in shared[: len(shared) // 3]:
        table["city"][place] = "Farville"
    assert cells(con, table) == {}


def test_a_tendency_is_no_dependency(con):
    random = np.random.default_rng(0)
    segment = random.choice(["home", "office", "school"], 4000)
    usual = np.select([segment == "home", segment == "office"], ["card", "invoice"], "grant")
    assert cells(con, {"segment": segment, "payment": np.where(random.random(4000) < 0.04, "cash", usual)}) == {}


def test_a_finer_key_bears_a_cell_out(con):
    table = addresses()
    table["state"] = [["Oregon", "Texas", "Ohio"][TOWNS.index(each) % 3] for each in table["city"]]
    for column, value in (("postcode", "P99999"), ("city", TOWNS[0]), ("tax_rate", 1.0), ("state", "Maine")):
        table[column] += [value] * 3
    assert cells(con, table) == {}


def test_exceptions_that_a_label_explains_are_no_errors(con):
    product = np.arange(4000) % 100
    currency = np.where(np.arange(4000) // 100 == 7, "GBP", "EUR")
    tag = [f"{TOWNS[each % 20]} {unit}" for each, unit in zip(product, currency, strict=True)]
    clean, tag[3] = tag[3], tag[4]
    table = {"product": [f"P{each:03}" for each in product], "currency": currency, "tag": tag}
    found = cells(con, table)
    assert set(found) == {(3, "tag")}
    assert f"have '{clean}'" in found[3, "tag"].reason


def test_a_number_that_is_all_but_constant(con):
    table = {"firmware": [4] * 1000, "quantity": [1] * 1000, "year": [2023] * 1000, "n": np.sin(np.arange(1000))}
    table["firmware"][:10], table["quantity"][10:20], table["year"][20:30] = [5, 3] * 5, [2] * 10, [2024] * 10
    found = {place: cell for place, cell in cells(con, table).items() if cell.evidence == "dependency"}
    assert suggestions(found) == {(place, "firmware"): None for place in range(10)}
    assert found[0, "firmware"].reason == "firmware is 5, but it is 4 in 990 other rows."


def test_columns_that_fix_each_other_give_one_wrong_cell(con):
    number = np.arange(2000) % 20
    town = [TOWNS[each] for each in number]
    town[3] = TOWNS[8]
    # Nothing tells which of the two is wrong, so no value is suggested.
    assert suggestions(cells(con, {"town_id": number, "town": town})) == {(3, "town"): None}


@pytest.mark.parametrize(
    "value",
    [
        "to_hours(30 * n)",
        "TIMESTAMPTZ '2024-01-01 00:00:00+00' + to_hours(n)",
        "DATE '2024-01-01' + n",
        "n / 8",
        "n > 20",
    ],
)
def test_a_suggestion_casts_to_the_value_that_was_lost(con, value):
    con.execute("SET TimeZone = 'Asia/Tokyo'")
    numbers = "SELECT (range % 50)::INT AS n FROM range(2000)"
    con.execute(f"CREATE TABLE t AS SELECT 'P' || n AS product, {value} AS v FROM ({numbers})")
    con.execute("UPDATE t SET v = NULL WHERE rowid = 33")
    query = "SELECT outlier_column, cast_to_type(outlier_suggestion, v) = (SELECT max(v) FROM t WHERE product = 'P33')"
    assert con.sql(f"{query} FROM outlier_cells('t')").fetchall() == [("v", True)]


def test_a_label_fixes_whether_there_is_a_value(con):
    status = np.array(["shipped", "open"] * 2000)
    days = [place % 7 + 1.5 if each == "shipped" else None for place, each in enumerate(status)]
    days[0], days[1] = None, 2.5
    found = cells(con, {"status": status, "days": days})
    assert set(found) == {(0, "days"), (1, "days")}
    assert "days is NULL; the other 1,999 rows with status = 'shipped' have a value" in found[0, "days"].reason


def test_the_order_of_the_rows_changes_nothing(con):
    table = addresses(100_000, 5000)
    table["city"][:50] = map(other_town, table["city"][:50])
    store(con, **table, n=range(100_000))
    query = "SELECT n, outlier_column, outlier_reason FROM outlier_cells('{}', exclude => ['n']) ORDER BY ALL"
    con.execute("CREATE TABLE shuffled AS FROM t ORDER BY hash(n)")
    found = con.sql(query.format("t")).fetchall()
    assert len(found) == 50
    assert found == con.sql(query.format("shuffled")).fetchall()


def test_a_model_knows_keys_of_five_rows_or_more(con):
    history = addresses()
    for column, value in (("postcode", "P99999"), ("city", "Tinyhamlet"), ("tax_rate", 1.0)):
        history[column] += [value] * 4
    new = {column: values[:10] for column, values in history.items()}
    new["city"][2] = other_town(history["city"][2])
    assert suggestions(new_cells(con, history, new)) == {(2, "city"): None}
    assert "Tinyhamlet" not in str(con.sql("FROM model").fetchall())
