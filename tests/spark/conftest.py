import pytest
from local_cluster import local_cluster

QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def spark():
    with local_cluster(workers=2, java_options=QUICK_START) as session:
        session.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")  # no result may depend on it
        yield session


@pytest.fixture
def both(con, spark, tmp_path):
    """Makes a query's rows a table in DuckDB, and returns them as a DataFrame of several partitions."""

    def load(query, name="t"):
        con.execute(f"CREATE OR REPLACE TABLE {name} AS {query}")
        path = tmp_path / f"{name}.parquet"
        con.table(name).write_parquet(str(path))
        return spark.read.parquet(str(path)).repartition(3)

    return load
