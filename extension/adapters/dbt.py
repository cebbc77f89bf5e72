"""The dbt-duckdb plugin. A profile names it as `module: oddduck.adapters.dbt`."""

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

from oddduck.connection.registration import register


class Plugin(BasePlugin):
    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        """Register the UDFs here, since they go with their connection and this one outlives dbt's cursors."""
        register(conn)

    def configure_cursor(self, cursor: DuckDBPyConnection) -> None:
        register(cursor)
