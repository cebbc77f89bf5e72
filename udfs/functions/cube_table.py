"""The rows of sparse_cubes and search_cubes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Ints
from oddduck.udfs.bridge.results import name_lists
from oddduck.udfs.bridge.schemas import CUBES
from oddduck.udfs.cubes.search import Cubes
from oddduck.udfs.sqlgen.rules import RuleWriter


def cube_table(cubes: Cubes, writer: RuleWriter, members: Ints, dialect: str) -> pa.Table:
    """List the cubes sparsest first, then in the order of the groups' keys. `members` stand for the groups."""
    key_texts = [pa.array(texts, pa.large_string()) for texts in zip(*writer.keys, strict=True)]
    if key_texts:
        keys = pa.table(key_texts, names=[str(index) for index in range(len(key_texts))])
        by_key = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
        cubes = cubes.take(np.lexsort((np.argsort(by_key)[cubes.groups], cubes.sparsities)))
    columns = name_lists([subject.field.name for subject in writer.subjects], cubes.columns)
    rules = writer.rules(cubes, dialect)
    return pa.table(
        [members[cubes.groups], columns, rules, cubes.row_counts, cubes.expected, cubes.sparsities],
        schema=CUBES,
    )
