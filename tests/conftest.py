from pathlib import Path

import pytest
import real_postgres
from helpers import require
from hypothesis import HealthCheck, settings

import oddduck

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """Marks the tests that need a browser or PostgreSQL, by the fixtures that they use."""
    for item in items:
        for fixture, marker in [("browser", "browser"), ("postgres_url", "postgres")]:
            if fixture in getattr(item, "fixturenames", ()):
                item.add_marker(marker)


@pytest.fixture
def con():
    with oddduck.connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and reference code, which is no part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def postgres_url():
    """A real PostgreSQL, which all tests share: keep to a database or schema of your own."""
    require(real_postgres.programs(), "PostgreSQL")
    with real_postgres.running() as url:
        yield url
