"""A newcomer's wrong call gets a message that names the cause."""

import duckdb
import pytest

import oddduck

FUNCTIONS = [name for name in oddduck.__all__ if (oddduck.connection.registration.SQL_FOLDER / f"{name}.sql").exists()]


@pytest.fixture
def taxis(con):
    return con.execute("CREATE TABLE taxis AS SELECT range % 20 AS fare, DATE '2024-01-01' AS day FROM range(90)")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("outliers('taxis', 'Fare')", r"top must be .* write columns => \['Fare'\]\."),
        ("knn_outliers('taxis', ['fare', 'day'])", r"write columns => \['fare', 'day'\]\."),
        ("outliers('taxis', 'ten')", r"top must be a whole number from 1 up, not 'ten'\.$"),
        ("outliers('taxis', threshold => 3)", r"(?s)does not support the supplied arguments.*contamination"),
        ("period_outliers('taxis', every => INTERVAL 1 DAY)", r"every must be one of .*'day'.*, not an INTERVAL\."),
        ("outliers('FROM taxis', top => 3)", "must be a name, not a query"),
    ],
)
def test_in_sql(taxis, call, message):
    with pytest.raises(duckdb.Error, match=message):
        taxis.execute(f"FROM {call}").fetchall()


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_query_is_no_source(taxis, function):
    second = {"score_outliers": ", 'taxis'", "cube_counts": ", ['fare']", "outlier_changes": ", 'taxis'"}
    with pytest.raises(duckdb.Error, match="must be a name, not a query"):
        taxis.execute(f"FROM {function}('select * from taxis'{second.get(function, '')})").fetchall()


def test_a_file_may_be_named_like_a_query(taxis, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    taxis.execute("COPY taxis TO 'from the depot.csv'")
    assert len(taxis.sql("FROM outliers('from the depot.csv')").fetchall()) == 90


def test_python_lists_the_parameters_when_none_is_near(taxis):
    with pytest.raises(oddduck.OddduckError, match=r"no parameter 'threshold'\. It takes top, contamination"):
        oddduck.outliers("taxis", connection=taxis, threshold=3)
