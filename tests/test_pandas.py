"""A pandas index keeps naming its rows, and its times are used."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import oddduck

PRICES = np.where(np.arange(600) == 402, 9000, np.random.default_rng(0).normal(50, 5, 600))
ORDERS = pd.DataFrame({"price": PRICES, 7: pd.Categorical(["a", "b"] * 300), "note": [{"n": 1}] * 600})
INDEXES = {
    "filtered": ORDERS[::3],
    "shuffled": ORDERS.sample(frac=1, random_state=0),
    "repeated labels": ORDERS.set_axis(["x", "y", "z"] * 200),
    "two levels": ORDERS.set_axis(pd.MultiIndex.from_product([range(20), range(30)])),
    "times": ORDERS.set_axis(pd.date_range("2024-01-01", periods=600, freq="h", tz="Europe/Oslo")),
}


@pytest.mark.parametrize("name", INDEXES)
def test_annotate_keeps_the_index_and_the_frames_own_columns(con, name):
    frame = INDEXES[name]
    before = frame.copy()
    con.execute("SET preserve_insertion_order = false")
    judged = oddduck.annotate(frame, connection=con)
    pd.testing.assert_frame_equal(judged.iloc[:, :3], before)
    pd.testing.assert_frame_equal(frame, before)
    assert judged["is_outlier"].tolist() == (frame["price"] == 9000).tolist()
    assert judged["outlier_score"].tolist() == oddduck.outliers(frame).df()["outlier_score"].tolist()


def test_annotate_takes_other_functions_and_their_parameters():
    frame = ORDERS[::3]
    assert oddduck.annotate(frame, top=1, exclude="note").index.tolist() == [402]
    nearest = oddduck.annotate(frame, oddduck.knn_outliers, top=2, columns=["price"])
    assert (nearest.index[0], nearest["outlier_rank"].tolist()) == (402, [1, 2])
    scored = oddduck.annotate(frame, oddduck.score_outliers, model=oddduck.fit_outliers(ORDERS[:400]))
    assert scored.index[scored["is_outlier"]].tolist() == [402]
    assert list(oddduck.annotate(oddduck.annotate(frame)).columns) == list(oddduck.annotate(frame).columns)
    with pytest.raises(oddduck.OddduckError, match="call it directly"):
        oddduck.annotate(frame, oddduck.outlier_profile)


def test_the_index_is_the_time_in_which_rows_are_judged():
    hours = pd.date_range("2024-01-01", periods=2400, freq="h")
    random = np.random.default_rng(0)
    load = 100 + 50 * np.sin(np.arange(2400) / 30) + random.normal(size=2400)
    load[1000] = 200 - load[1000]  # a usual value, at the wrong time
    frame = pd.DataFrame({"edited": random.permutation(hours), "load": load}, hours).sample(frac=1, random_state=0)
    judged = oddduck.annotate(frame)
    assert judged.index[judged["is_outlier"]].tolist() == [hours[1000]]


@pytest.mark.parametrize("series", [pd.Series(PRICES), pl.Series(PRICES)])
def test_a_series_is_a_table_of_one_column(series):
    assert oddduck.outliers(series, top=1).project("value").fetchall() == [(9000,)]


HOURS = pd.date_range("2024-01-01", periods=600, freq="h")


@pytest.mark.parametrize(
    ("frame", "columns"),
    [
        (pd.Series(PRICES, HOURS, name="price"), ["price", "time"]),
        (pd.DataFrame({"price": PRICES}, HOURS.to_period().rename("at")), ["price", "at"]),
        (pd.DataFrame({"price": PRICES, "at": HOURS}).set_index("at", drop=False), ["price", "at"]),
        (pd.DataFrame({"price": PRICES, "Time": 1}, HOURS), ["price", "Time", "time_index"]),
        (pd.DataFrame({"price": PRICES, "shop": "a", "at": HOURS}).set_index(["shop", "at"]), ["price", "shop", "at"]),
    ],
)
def test_an_index_of_times_becomes_a_column(frame, columns):
    found = oddduck.outliers(frame, top=1).df()
    assert list(found.columns[: len(columns) + 1]) == [*columns, "outlier_score"]
    assert found[columns[-1]].tolist() == [HOURS[402]]
    assert columns[-1] in frame or columns[-1] not in oddduck.knn_outliers(frame).columns


@pytest.mark.parametrize(
    ("frame", "parameters"),
    [
        (pd.DataFrame({"price": PRICES}, HOURS), {"columns": ["price"]}),
        (pd.DataFrame({"price": PRICES}, HOURS), {"exclude": ["TIME"]}),
        (pd.DataFrame({"price": PRICES}, HOURS[:1].repeat(600)), {}),
        (pd.DataFrame({"price": PRICES}, pd.DatetimeIndex([None] * 600)), {}),
        (pd.DataFrame({("price", "net"): PRICES}, HOURS), {}),
    ],
)
def test_no_index_of_times_is_in_the_way(frame, parameters):
    assert np.flatnonzero(oddduck.annotate(frame, **parameters)["is_outlier"]).tolist() == [402]


@pytest.mark.parametrize("form", [lambda frame: frame, pl.DataFrame.lazy], ids=["eager", "lazy"])
def test_annotate_gives_polars_its_own_rows_and_types(con, form):
    frame = pl.DataFrame({"price": PRICES, "kind": pl.Series(["a", "b"] * 300, dtype=pl.Enum(["b", "a"]))})
    con.execute("SET preserve_insertion_order = false")
    judged = oddduck.annotate(form(frame), connection=con)
    assert judged[:, :2].equals(frame) and judged[:, :2].schema == frame.schema
    assert judged["is_outlier"].arg_true().to_list() == [402]
    assert oddduck.annotate(judged).columns == judged.columns
    assert oddduck.annotate(frame["price"], oddduck.knn_outliers, top=2)["price"][0] == 9000


@pytest.mark.parametrize(
    ("array", "name"),
    [
        (PRICES, "value"),
        (PRICES.astype(">f8"), "value"),
        (PRICES.astype(np.float16), "value"),
        (np.ma.masked_array(np.where(np.arange(600) == 7, 1e9, PRICES), np.arange(600) == 7), "value"),
        (np.column_stack([np.arange(600) % 7, PRICES]), "x1"),
        (np.column_stack([np.array(["a", "b"] * 300, object), PRICES]), "x1"),
        (np.rec.fromarrays([["a", "b"] * 300, PRICES], names="kind,price"), "price"),
    ],
)
def test_a_numpy_array_is_a_table(array, name):
    assert oddduck.outliers(array, top=1).project(f"{name}, outlier_columns").fetchall() == [(9000, [name])]


@pytest.mark.parametrize(
    "array", [np.zeros((2, 2, 2)), np.zeros((5, 0)), np.array([1j, 2j]), np.array([1, "a"], object)]
)
def test_an_array_that_is_no_table_is_refused(array):
    with pytest.raises(oddduck.OddduckError, match="array"):
        oddduck.outliers(array)
