"""search_cubes: sparse cubes of a table that stays in its database."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import duckdb
import pyarrow as pa

from oddduck.api.calling import opened
from oddduck.api.sources import Data
from oddduck.connection.macros import checked
from oddduck.connection.workspace import Workspace
from oddduck.udfs.columns.column import Field
from oddduck.udfs.sqlgen.dialects import DUCKDB
from oddduck.udfs.sqlgen.literals import quoted


def search_cubes(connection: duckdb.DuckDBPyConnection, table: Data, **parameters: Any) -> duckdb.DuckDBPyRelation:
    """What `sparse_cubes` returns for these parameters, with only ranges and counts leaving the database.

    `table` names a table, view or file, which may be larger than memory, or is a DataFrame or relation.
    """
    from oddduck.udfs.functions.cube_database import search_database  # brings Numba with it
    from oddduck.udfs.functions.cube_options import CubeOptions

    options = checked(CubeOptions, "sparse_cubes", parameters)
    with opened(connection, table) as (space, [name]):
        found = search_database(_DuckDB(space, name), options)
    types = {field.column: field.sql_type for field in found.per}
    selected = [
        f"CAST({quoted(name)} AS {types[name]}) AS {quoted(name)}" if name in types else quoted(name)
        for name in found.rows.column_names
    ]
    return space.connection.from_arrow(found.rows).select(", ".join(selected))


class _DuckDB:
    """A `Database`. Its scratch tables are temporary, so they spill to disk and leave the file alone."""

    dialect = DUCKDB

    def __init__(self, space: Workspace, name: str) -> None:
        self._space = space
        self._uploaded: dict[str, str] = defaultdict(space.reserve)
        self.table = space.named(name)

    def schema(self) -> Sequence[Field]:
        return [Field(*each) for each in self._space.types(self.table).items()]

    def fetch(self, query: str) -> pa.Table:
        return self._space.connection.sql(query).to_arrow_table()

    def store(self, query: str) -> str:
        return self._space.table(query)

    def upload(self, name: str, rows: pa.Table) -> str:
        """As a table, whose size the optimizer knows: it must build its joins on this side."""
        with self._space.nested() as space:
            space.rows(f"CREATE OR REPLACE TEMP TABLE {self._uploaded[name]} AS FROM {space.attach(rows)}")
        return self._uploaded[name]
