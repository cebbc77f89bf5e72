"""Real clients list the tables and query them."""

import os
import shutil
import subprocess
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from helpers import require
from serving import PASSWORD

JDBC_DRIVER = Path(os.environ.get("POSTGRES_JDBC_JAR", "/usr/share/java/postgresql.jar"))


@pytest.fixture
def psql(server):
    require(shutil.which("psql"), "psql")

    def run(command):
        arguments = [
            "psql",
            "-XAt",
            "-h",
            "127.0.0.1",
            "-p",
            str(server.port),
            "-U",
            "oddduck",
            "-c",
            command,
        ]
        done = subprocess.run(arguments, env=os.environ | {"PGPASSWORD": PASSWORD}, capture_output=True, text=True)
        assert not done.stderr
        return done.stdout.splitlines()

    return run


def test_psql_lists(psql):
    assert psql(r"\dt") == ["public|customers|table|oddduck", "public|sales|table|oddduck"]
    assert "public|odd_sales|view|oddduck" in psql(r"\d")
    assert psql(r"\dt archive.*") == ["archive|Old Sales|table|oddduck"]
    assert psql(r"\dn") == ["archive|oddduck", "public|oddduck"]
    assert psql(r"\dt+ sales")[0].endswith("One row a sale")
    assert psql(r"\l")[0].startswith("oddduck|")
    assert psql(r"\df outliers")[0].startswith("public|outliers|SETOF record|source, top")


def test_psql_describes_and_queries(psql):
    assert psql(r"\d sales")[:3] == [
        "id|integer||not null|",
        "customer|integer|||",
        "amount|numeric(10,2)|||",
    ]
    assert psql(r"\d+ customers")[1].startswith("name|text||not null|")
    assert "outlier_columns|text[]|||" in psql(r"\d odd_sales")
    assert psql("SELECT id, outlier_columns FROM outliers('sales', top => 1)") == ["77|{amount}"]


def test_sqlalchemy_reflects(server):
    engine = sa.create_engine("postgresql+psycopg://", creator=lambda: server.connect(autocommit=False))
    inspector = sa.inspect(engine)
    assert inspector.default_schema_name == "public"
    assert inspector.get_view_names() == ["odd_sales"]
    assert "knn_outliers" in inspector.get_view_definition("odd_sales")
    assert [each["name"] for each in inspector.get_columns("Old Sales", "archive")] == ["id", 'Total "net" é']
    assert [each["column_names"] for each in inspector.get_unique_constraints("customers")] == [["name"]]
    assert not inspector.has_table("nothing")

    metadata = sa.MetaData()
    metadata.reflect(engine, views=True)
    assert sorted(metadata.tables) == ["customers", "odd_sales", "sales"]
    sales, odd = metadata.tables["sales"], metadata.tables["odd_sales"]
    types = [
        "INTEGER",
        "INTEGER",
        "NUMERIC(10, 2)",
        "DOUBLE PRECISION",
        "TIMESTAMP WITHOUT TIME ZONE",
        "TEXT[]",
    ]
    assert [column.type.compile(engine.dialect) for column in sales.columns] == types
    assert (sales.comment, sales.c.amount.comment) == ("One row a sale", "In euros")
    assert sales.primary_key.columns.keys() == ["id"]
    assert [key.target_fullname for key in sales.foreign_keys] == ["customers.id"]
    with engine.connect() as connection:
        query = sa.select(odd.c.id).where(odd.c.outlier_score > 1.5).order_by(odd.c.outlier_rank).limit(1)
        assert connection.scalar(query) == 77
    engine.dispose()


def test_jdbc(server):
    require(shutil.which("java") and JDBC_DRIVER.exists(), "java and the PostgreSQL JDBC driver")
    program = Path(__file__).with_name("JdbcClient.java")
    url = f"jdbc:postgresql://127.0.0.1:{server.port}/oddduck"
    command = ["java", "-Duser.timezone=GMT+02:00", "-cp", JDBC_DRIVER, program, url, PASSWORD]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        "schemas: archive; information_schema; pg_catalog; public",
        "tables: customers TABLE null; sales TABLE One row a sale; odd_sales VIEW null",
        "columns: id int4 10 NO; customer int4 10 YES; amount numeric 10 YES; weight float8 17 YES; "
        "sold timestamp 29 YES; tags _text 2147483647 YES",
        "view: outlier_score 8; outlier_rank -5; outlier_columns 2003",
        "primary key: id 1",
        "foreign key: customer customers id",
        "indexes: customers_id_pkey id; customers_name_key name",
        "types: float8 8, numeric 2, timestamp 93, _text 2003",
        "result: numeric(10,2)",
        *["77 9000.00 2024-03-18 00:00:00.0 [amount]"] * 7,
        "interleaved: 200 rows",
    ]


def test_psycopg_transactions_and_settings(server):
    with server.connect(autocommit=False) as client:
        client.execute("SET application_name = 'kept'")
        client.execute("SET LOCAL timezone TO 'Asia/Tokyo'")
        with pytest.raises(psycopg.errors.UndefinedTable), client.transaction():
            client.execute("SELECT * FROM nothing")
        assert client.execute("SHOW TIME ZONE").fetchone() == ("Asia/Tokyo",)
        client.commit()
        client.execute("SET application_name = 'undone'")
        with pytest.raises(psycopg.errors.UndefinedTable):
            client.execute("SELECT * FROM nothing")
        with pytest.raises(psycopg.errors.InFailedSqlTransaction):
            client.execute("SELECT 1")
        client.rollback()
        sql = "SELECT current_setting('application_name'), current_setting('TimeZone'), current_schema()"
        assert client.execute(sql).fetchone() == ("kept", "UTC", "public")


def test_psycopg_named_cursors_and_pipelines(server):
    with (
        server.connect(autocommit=False) as client,
        client.cursor("a") as first,
        client.cursor("b") as second,
    ):
        first.execute("SELECT id FROM sales WHERE id >= %s ORDER BY id", [100])
        second.execute("SELECT id FROM sales ORDER BY id DESC")
        assert first.fetchmany(2) == [(100,), (101,)]
        assert second.fetchone() == (199,)
        with client.pipeline():
            cursors = [client.execute("SELECT %s + 1", [number]) for number in range(3)]
        assert [cursor.fetchone() for cursor in cursors] == [(1,), (2,), (3,)]
        assert len(first.fetchall()) == 98


def test_a_transaction_has_one_now_and_savepoints_undo_settings(client):
    client.execute("BEGIN; SAVEPOINT a; SET timezone = 'Asia/Tokyo'")
    first = client.execute("SELECT now()").fetchone()
    client.execute("ROLLBACK TO a")
    assert client.execute("SELECT now(), current_setting('timezone')").fetchone() == (*first, "UTC")
    with pytest.raises(psycopg.errors.InvalidSavepointSpecification):
        client.execute("RELEASE b")
    client.execute("ROLLBACK")
    assert client.execute("SELECT now()").fetchone() > first
