"""sparse_cubes: the cubes that hold far fewer rows than chance would put there (Aggarwal and Yu, 2005)."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Ints
from oddduck.udfs.bridge.results import name_lists
from oddduck.udfs.bridge.schemas import CUBES
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.cubes.search import Cubes
from oddduck.udfs.functions.cube_options import CubeOptions
from oddduck.udfs.functions.cube_source import search_table
from oddduck.udfs.sqlgen.rules import RuleWriter

Options = CubeOptions


def run(source: Source, options: Options) -> pa.Table:
    table = source.features()
    if not table.rows:
        return CUBES.empty_table()
    _, cubes, writer = search_table(table, source.selection, options.request(source.memory_limit))
    members = table.starts[:-1] if table.source_rows is None else table.source_rows[table.starts[:-1]]
    return cube_table(cubes, writer, members, options.dialect)


def cube_table(cubes: Cubes, writer: RuleWriter, members: Ints, dialect: str) -> pa.Table:
    """List the cubes sparsest first, then in the order of the groups' keys. `members` stand for the groups."""
    key_texts = [pa.array(texts, pa.large_string()) for texts in zip(*writer.keys, strict=True)]
    if key_texts:
        keys = pa.table(key_texts, names=[str(index) for index in range(len(key_texts))])
        by_key = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
        cubes = cubes.take(np.lexsort((np.argsort(by_key)[cubes.groups], cubes.sparsities)))
    columns = name_lists([subject.field.name for subject in writer.subjects], cubes.columns)
    figures = cubes.row_counts, cubes.expected, cubes.sparsities
    return pa.table([members[cubes.groups], columns, writer.rules(cubes, dialect), *figures], schema=CUBES)
