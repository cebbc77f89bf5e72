import io

import numpy as np
import pyarrow as pa
import pytest

import oddduck
from oddduck import OddduckError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=2000)
TABLE = pa.table({"n": np.arange(2000), "x": np.append(X[1:], 25), "y": np.append(X[1:], 0) + RANDOM.normal(size=2000)})


def drawn(picture):
    picture.savefig(io.BytesIO(), format="png", dpi=40)
    return picture.axes[0]


def marker(axes):
    [line] = [line for line in axes.lines if line.get_label() == "this row"]
    return tuple(line.get_xydata()[0])


def legend(axes):
    return [text.get_text() for text in axes.figure.legends[0].get_texts()]


def bars(axes):
    return [patch.get_data() for patch in axes.patches]


@pytest.fixture(scope="module")
def result():
    return oddduck.outliers(TABLE, contamination=0.01).to_arrow_table()


def test_scores_show_every_row_and_the_threshold(result):
    axes = drawn(oddduck.plot_scores(result))
    flagged = result.filter(result["is_outlier"])["outlier_score"].to_pylist()
    usual, odd = bars(axes)
    assert (usual.values.sum(), odd.values.sum()) == (2000 - len(flagged), len(flagged))
    assert legend(axes)[-1] == f"lowest flagged score {min(flagged):.4g}"
    assert list(odd.values) == list(np.histogram(flagged, odd.edges + np.r_[-1e-9, np.zeros(69), 1e-9])[0])


def test_the_line_is_drawn_where_flagging_starts():
    axes = drawn(oddduck.plot_scores(oddduck.outliers(TABLE)))
    assert legend(axes)[-1] == "flagged above 4"
    assert list(axes.lines[0].get_xdata()) == [4, 4]


def test_long_names_stay_apart(con):
    names = [f"{'temperature_' * 9}{end}" for end in ("in", "out")]
    result = judged(con, "i").project(f"*, i AS {names[0]}, -i AS {names[1]}")
    axes = drawn(oddduck.plot_row(result, columns=names, connection=con))
    assert (axes.get_ylabel()[-3:], axes.get_xlabel()[-3:]) == ("_in", "out")


def test_a_picture_shows_itself_in_a_notebook(result):
    assert oddduck.plot_scores(result)._repr_png_()[0].startswith(b"\x89PNG")


def test_the_oddest_row_is_drawn_in_its_own_columns(result):
    axes = drawn(oddduck.plot_row(result))
    assert "x" in (axes.get_xlabel(), axes.get_ylabel())
    assert 25 in marker(axes)


def test_any_row_can_be_drawn_in_any_columns(result):
    axes = drawn(oddduck.plot_row(result, where="n = 7", columns=["y", "X"]))
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x", "y")
    assert marker(axes) == (TABLE["x"][7].as_py(), TABLE["y"][7].as_py())


def judged(con, value, peer_group="NULL"):
    """A result of 200 rows whose last is the oddest."""
    return con.sql(
        f"""SELECT i, i % 4 AS "$g$", {value} AS v, i::DOUBLE AS outlier_score, ['v'] AS outlier_columns,
            [{{"column": 'v', peer_group: {peer_group}::VARCHAR}}] AS outlier_details
        FROM range(200) AS t(i)"""
    )


def test_peers_are_set_apart(con):
    axes = drawn(oddduck.plot_row(judged(con, "i * 1.5", """'"$g$" = 3'""")))
    assert [each.values.sum() for each in bars(axes)] == [150, 50]
    assert legend(axes) == ["other rows", "rows with $g$ = 3", "this row"]


@pytest.mark.parametrize("predicate", ["i IN (SELECT 199)", "true); SELECT (true"])
def test_a_peer_group_that_is_more_than_a_test_of_the_row_is_not_run(con, predicate):
    assert legend(drawn(oddduck.plot_row(judged(con, "i", f"'{predicate}'")))) == ["all rows", "this row"]


@pytest.mark.parametrize(
    "value",
    [
        "(i - 100) * 1e306",
        "i * 1e-300",
        "if(i = 199, 1e300, i * 1e-300)",
        "if(i = 199, -1e9, i)",
        "if(i = 199, 'inf'::DOUBLE, i)",
        "if(i = 199, NULL, i)",
        "if(i = 0, 'nan'::DOUBLE, 7)",
        "1700000000000000000 + i",
        "DATE '2024-01-01' + i::INTEGER",
        "if(i = 199, DATE '9999-12-31', DATE '2024-01-01')",
        "TIME '00:00' + to_minutes(i)",
        "to_days(i::INTEGER)",
        "i > 198",
        "'$\\frac{' || (i % 30) || chr(0) || repeat('long', 99)",
        "i || ',5'",
    ],
)
def test_any_kind_of_value_has_a_place_on_the_picture(con, value):
    for columns in (["v"], ["v", "$g$"]):
        axes = drawn(oddduck.plot_row(judged(con, value), columns=columns, connection=con))
        across, up = axes.transAxes.inverted().transform(axes.transData.transform(marker(axes)))
        assert -0.01 <= across <= 1.01
        assert -0.01 <= up <= 1.01


def test_the_cube_grid_has_the_true_counts():
    axes = drawn(oddduck.plot_cubes(TABLE, ["x", "y"], ranges=4))
    x, y = (np.argsort(np.argsort(TABLE[name].to_numpy())) // 500 for name in "xy")
    counts = np.histogram2d(x, y, 4)[0].astype(int)
    shown = {
        text.xy: text.get_text().replace("empty", "0") for text in axes.texts if not text.get_text().startswith("(")
    }
    assert shown == {cell: str(count) for cell, count in np.ndenumerate(counts)}
    sparsity = (counts - 125) / np.sqrt(125 * 15 / 16)
    assert len(axes.patches) == ((sparsity <= -3) & (counts > 0)).sum() > 0


def test_the_cube_grid_finds_the_sparsest_pair():
    axes = drawn(oddduck.plot_cubes(TABLE.append_column("a", pa.array(RANDOM.normal(size=2000)))))
    assert {axes.get_xlabel(), axes.get_ylabel()} == {"x", "y"}


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda result: oddduck.plot_scores(TABLE), "no outlier_score"),
        (lambda result: oddduck.plot_row(result, 2000), "Raise explain"),
        (lambda result: oddduck.plot_row(result, where="n < 0"), "no row 1 where n < 0"),
        (lambda result: oddduck.plot_row(result, columns=["xx"]), "Did you mean 'x'"),
        (lambda result: oddduck.plot_cubes(TABLE, ["x"]), "two columns"),
    ],
)
def test_what_cannot_be_drawn_is_said(result, draw, words):
    with pytest.raises(OddduckError, match=words):
        draw(result)
