import pytest
from serving import make_file, serving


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
