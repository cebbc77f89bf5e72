import psycopg
import pytest
from generated_queries import TABLE
from serving import PASSWORD, TWIN, make_file, serving, url


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return make_file(tmp_path_factory.mktemp("served") / "shop.duckdb")


@pytest.fixture(scope="session")
def server(shop):
    with serving(shop) as running:
        yield running


@pytest.fixture
def client(server):
    with server.connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def twins(postgres_url, tmp_path_factory):
    """The URLs of the server and of a real PostgreSQL, which hold the same tables under the same names."""
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE USER oddduck PASSWORD '{PASSWORD}'")
        admin.execute("CREATE DATABASE oddduck OWNER oddduck")
        theirs = url(admin.info.port)
    with psycopg.connect(theirs) as owner:
        owner.execute(TWIN + TABLE)
    with serving(make_file(tmp_path_factory.mktemp("twin") / "twin.duckdb", TWIN + TABLE)) as server:
        yield url(server.port), theirs
