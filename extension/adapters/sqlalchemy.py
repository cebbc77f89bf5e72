"""Gives every connection of a SQLAlchemy engine over DuckDB the functions."""

from typing import Any

from sqlalchemy import Engine, event
from sqlalchemy.engine import URL, CreateEnginePlugin

from oddduck.connection import registration
from oddduck.udfs.errors import OddduckError


def register(engine: Engine) -> Engine:
    """Add the functions to an engine's connections as they leave its pool, and return the engine."""
    if engine.dialect.name != "duckdb":
        raise OddduckError(
            f"oddduck runs inside DuckDB, but this engine's dialect is '{engine.dialect.name}'. "
            "Use a URL such as duckdb:///shop.duckdb."
        )
    if not event.contains(engine, "checkout", _on_checkout):
        event.listen(engine, "checkout", _on_checkout)
    return engine


def _on_checkout(wrapper: Any, record: Any, proxy: Any) -> None:
    if not record.info.get("oddduck"):
        # The dialects keep DuckDB's own connection private, but its `execute` returns it.
        registration.register(wrapper.execute("SELECT 1"))
        record.info["oddduck"] = True


class Plugin(CreateEnginePlugin):
    """Calls `register` for tools that take only a URL: duckdb:///shop.duckdb?plugin=oddduck"""

    def update_url(self, url: URL) -> URL:
        return url

    def engine_created(self, engine: Engine) -> None:
        register(engine)
