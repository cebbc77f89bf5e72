"""sparse_cubes: the cubes that hold far fewer rows than chance would put there (Aggarwal and Yu, 2005)."""

import pyarrow as pa

from oddduck.udfs.bridge.schemas import CUBES
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.functions.cube_options import CubeOptions
from oddduck.udfs.functions.cube_source import search_table
from oddduck.udfs.functions.cube_table import cube_table

Options = CubeOptions


def run(source: Source, options: Options) -> pa.Table:
    table = source.features()
    if not table.rows:
        return CUBES.empty_table()
    _, cubes, writer = search_table(table, source.selection, options.request(source.memory_limit))
    members = table.starts[:-1] if table.source_rows is None else table.source_rows[table.starts[:-1]]
    return cube_table(cubes, writer, members, options.dialect)
