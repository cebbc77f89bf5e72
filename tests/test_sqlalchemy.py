import pytest
import sqlalchemy as sa

from oddduck import OddduckError
from oddduck.adapters.sqlalchemy import register

ODDEST = sa.text("SELECT x FROM knn_outliers('t', top => :top, columns => ['x'])").bindparams(top=1)


def fill(engine):
    with engine.begin() as connection:
        connection.execute(sa.text("CREATE TABLE t AS SELECT unnest([1, 2, 3, 4, 1000]) AS x"))


def test_the_url_alone_gives_every_connection_the_functions(tmp_path):
    engine = sa.create_engine(f"duckdb:///{tmp_path}/shop.duckdb?plugin=oddduck")
    fill(engine)
    with engine.connect() as first, engine.connect() as second:
        assert first.scalar(ODDEST) == second.scalar(ODDEST) == 1000
        first.rollback()
        assert first.scalar(ODDEST) == 1000
        first.invalidate()  # closes the connection that made the UDFs
        assert second.scalar(ODDEST) == 1000
    engine.dispose()
    with engine.connect() as reopened:
        assert reopened.scalar(ODDEST) == 1000
    engine.dispose()


def test_an_engine_already_in_use_gets_them_too():
    engine = sa.create_engine("duckdb:///:memory:")
    fill(engine)
    assert register(register(engine)) is engine
    with engine.connect() as connection:
        assert connection.scalar(ODDEST) == 1000


def test_the_extra_installs_versions_that_reflect_columns():
    engine = sa.create_engine("duckdb:///:memory:?plugin=oddduck")
    fill(engine)
    assert sa.Table("t", sa.MetaData(), autoload_with=engine).columns.keys() == ["x"]


def test_another_database_is_refused():
    with pytest.raises(OddduckError, match="'sqlite'"):
        register(sa.create_engine("sqlite://"))
