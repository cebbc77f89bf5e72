"""Misspelt labels are found and corrected; labels that are merely rare or alike are left alone."""

import string

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from text_tables import assert_rules_select_their_rows, cells, new_cells, orders, suggestions

import oddduck


def labelled(common, *rare, copies=200):
    return {"label": [*rare, *common * copies]}


@pytest.mark.parametrize(
    ("label", "meant"),
    [
        *(
            (each, "Germany")
            for each in ("Germny", "Germnay", "Gernany", "Geermany", "GERMANY", "Germany ", "Germany**")
        ),
        ("Cote d'Ivoire", "Côte d'Ivoire"),
        ("France\u00a0", "France"),
    ],
)
def test_a_misspelling_gets_the_common_label(con, label, meant):
    table = orders()
    table["country"][7] = label
    found = cells(con, table)
    assert suggestions(found) == {(7, "country"): meant}
    assert found[7, "country"].evidence == "spelling"
    assert f"the label of {table['country'].count(meant)} rows" in found[7, "country"].reason


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        (["Australia", "Germany"], "Austria"),
        (["Australia", "Germany"], "Portugal"),
        (["Slovakia", "Germany"], "Slovenia"),
        (["Iraq", "Peru"], "Iran"),
        (["Zambia", "Kenya"], "Gambia"),
        (["A1", "B1"], "A2"),
        (["Room 12", "Room 14"], "Room 13"),
        (["S", "M", "L"], "XL"),
        (["A", "B"], "A+"),
        (["Type I", "Type X"], "Type II"),
        (["Plan A", "Plan B"], "Plan C"),
        (["Northern Region", "Capital"], "Southern Region"),
        (["male", "other"], "female"),
    ],
)
def test_a_different_label_is_no_misspelling(con, common, rare):
    assert cells(con, labelled(common, rare)) == {}


def test_a_tenth_of_the_table_may_be_misspelt_and_makes_one_finding(con):
    table = orders()
    wrong = [place for place, each in enumerate(table["country"]) if each != "Côte d'Ivoire"][:300]
    for place in wrong:
        table["country"][place] = {"Germany": "Germnay", "France": "FRANCE", "Australia": "Austrlia"}[
            table["country"][place]
        ]
    found = cells(con, table)
    assert sorted(found) == [(place, "country") for place in wrong]
    assert {each.finding for each in found.values()} == {"spelling: country"}
    assert_rules_select_their_rows(con)


def test_a_word_that_many_labels_share_is_corrected(con):
    names = [f"{first}{second}ton Regional Airport" for first in "BCDFGH" for second in "aeiou"]
    found = cells(con, {"name": ["Monroe Reqional Airport", *names]})
    assert suggestions(found) == {(0, "name"): "Monroe Regional Airport"}
    assert "30 labels have the word 'Regional'" in found[0, "name"].reason


def test_style_is_free_where_labels_are_typed_by_hand(con):
    titles = ["teacher", "manager", "engineer", "driver", "cashier"]
    one_offs = ["".join(each) for each in np.random.default_rng(0).choice(list(string.ascii_lowercase), (200, 9))]
    found = cells(con, labelled(titles, "enginer", *(each.title() for each in titles), *one_offs, copies=50))
    assert suggestions(found) == {(0, "label"): "engineer"}


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(0, 11))
def test_a_dropped_letter_is_found_among_thousands_of_labels(seed, place):
    labels = ["".join(each) for each in np.random.default_rng(seed).choice(list("abcdefghijklmnop"), (2000, 12))]
    typo = labels[0][:place] + labels[0][place + 1 :]
    found = cells(oddduck.connect(), labelled(labels, typo, copies=5))
    assert set(found) == {(0, "label")}
    assert f"a misspelling of '{labels[0]}'" in found[0, "label"].reason


def test_a_model_corrects_labels_that_it_never_saw_and_holds_no_rare_one(con):
    history, new = orders(), orders(50, seed=1)
    history["country"][3] = "Frnace"
    new["country"][:2] = "Germny", "Frnace"
    found = {place: cell for place, cell in new_cells(con, history, new).items() if place[1] == "country"}
    assert suggestions(found) == {(0, "country"): "Germany", (1, "country"): "France"}
    assert "Frnace" not in str(con.sql("FROM model").fetchall())
