"""For tools that run each query on a new cursor, as JupySQL does."""

from typing import Any, cast

from duckdb import DuckDBPyConnection

from oddduck.connection.registration import register


class _RegistersCursors:
    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection

    def cursor(self) -> DuckDBPyConnection:
        return register(self._connection.cursor())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)


def for_cursors(connection: DuckDBPyConnection) -> DuckDBPyConnection:
    """A stand-in for the connection, whose every `cursor()` has the functions too."""
    return cast(DuckDBPyConnection, _RegistersCursors(register(connection)))
