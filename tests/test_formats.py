"""Values that break their column's form."""

import uuid

import numpy as np
import pytest
from text_tables import assert_rules_select_their_rows, cells, new_cells, orders, suggestions

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "phone": [
        f"({each // 10**7}) {each // 10**4 % 1000:03}-{each % 10**4:04}" for each in RANDOM.integers(2e9, 9e9, 500)
    ],
    "uuid": [str(uuid.UUID(bytes=RANDOM.bytes(16))) for _ in range(500)],
    "day": [str(np.datetime64("2022-01-01") + each) for each in RANDOM.integers(0, 700, 500)],
    "amount": [str(each) for each in RANDOM.uniform(10, 90, 500).round(2)],
    "zip": [f"{each:05}" for each in RANDOM.integers(0, 99999, 500)],
    "city": ["München", "Köln", "Berlin", "Hamburg"] * 125,
    **{name: orders(500)[name] for name in ("sku", "email")},
}


@pytest.mark.parametrize(
    ("name", "value", "words", "suggestion"),
    [
        ("sku", "00123", "not shaped like AA-99999, unlike 499 other values", None),
        ("sku", "SK-1", "not shaped like AA-99999", None),
        ("sku", "sk-99123 ", "not shaped like AA-99999", "SK-99123"),
        ("email", "5551234", "not an e-mail address", None),
        ("email", "ann@example", "not an e-mail address", None),
        ("email", "n/a", "stands for no value", None),
        ("email", "unknown", "stands for no value", None),
        ("phone", "555-0123", "not shaped like (999) 999-9999", None),
        ("uuid", "8bf32e33-b96q-4ada-94af-aae0bd58005a", "not shaped like XXXXXXXX-XXXX", None),
        ("day", "2022-02-30", "not a date", None),
        ("amount", "twelve", "not a number", None),
        ("amount", "12 oz", "not a number", None),
        ("amount", "12 million", "not a number", None),
        ("amount", "45%", "without a percent sign", None),
        ("zip", "21-34", "not shaped like 99999", None),
        ("city", "MÃ¼nster", "wrong encoding", "Münster"),
        ("city", "M\ufffdnster", "wrong encoding", None),
        ("city", "#N/A", "stands for no value", None),
    ],
)
def test_a_broken_value_is_quoted_and_explained(con, name, value, words, suggestion):
    found = cells(con, {name: [value, *COLUMNS[name][1:]], "n": list(range(500))})
    assert suggestions(found) == {(0, name): suggestion}
    assert found[0, name].evidence == "format"
    assert found[0, name].reason.startswith(f"{name} is '{value}'")
    assert words in found[0, name].reason
    assert_rules_select_their_rows(con)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([f"C{each}" for each in range(1, 1003)], id="a counter that gains a digit"),
        pytest.param(["C" * (each % 50 == 0) + str(536000 + each) for each in range(1000)], id="a prefix"),
        pytest.param([f"{22000 + each}" for each in range(50)] * 20 + ["POST"] * 20, id="a code in ordinary use"),
        pytest.param([*COLUMNS["email"], "ann.o'neil+x@mail.example.org"], id="another kind of address"),
        pytest.param(
            ["".join(RANDOM.choice(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ1"), 3)) for _ in range(900)],
            id="codes with some digits",
        ),
        pytest.param(["Spain", "Italy"] * 200 + ["United Kingdom", "USA"], id="few labels"),
        pytest.param(["Minor", "Major"] * 200 + ["None", "Unknown"], id="none as a label"),
        pytest.param(["yes", "no", "n/a"] * 100, id="the column's way to write NULL"),
        pytest.param(["SÃO PAULO", "ÅRE", "CHÂTEAU"] * 100, id="real accents"),
    ],
)
def test_real_variety_is_no_flaw(con, values):
    assert cells(con, {"value": values}) == {}


def test_a_tenth_of_the_codes_may_lose_their_prefix(con):
    table = orders()
    table["sku"][:300] = [each[3:] for each in table["sku"][:300]]
    found = cells(con, table)
    assert sorted(found) == [(place, "sku") for place in range(300)]
    assert {each.finding for each in found.values()} == {"format: sku"}


def test_an_unrounded_number_stands_out_but_a_sum_or_a_mean_does_not(con):
    table = orders()
    table["amount"][3:6] = 10 * np.pi, 20.1 + 10.2, 100 / 3
    found = cells(con, table)
    assert set(found) == {(3, "amount")}
    assert "it has at most 2 decimals in 2,998 other rows" in found[3, "amount"].reason


def test_each_cause_has_its_own_finding_and_rule(con):
    table = orders()
    table["email"][:4] = "n/a", "none", "nobody", "mÃ¼ller@example.com"
    found = cells(con, table)
    assert [found[place, "email"].finding for place in range(4)] == [
        *["format: email has no value"] * 2,
        "format: email",
        "format: email is garbled",
    ]
    assert_rules_select_their_rows(con)


def test_a_model_knows_the_formats(con):
    new = orders(20, seed=1)
    new["sku"][3], new["email"][4] = "SK-1", "n/a"
    found = new_cells(con, orders(), new)
    assert {place for place, cell in found.items() if cell.evidence == "format"} == {(3, "sku"), (4, "email")}
