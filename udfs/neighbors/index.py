"""The distinct rows of a table in trees, ready to be searched."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.scaling import scaling
from oddduck.udfs.neighbors.coordinates import Frame, frame
from oddduck.udfs.neighbors.duplicates import first_equals
from oddduck.udfs.neighbors.metrics import EUCLIDEAN, Space
from oddduck.udfs.neighbors.tree import Tree, build

_LEAST_ROWS_TO_ROTATE = 4096
_MOST_AXES_TO_ROTATE = 512


@dataclass(frozen=True)
class Index:
    space: Space
    frame: Frame
    firsts: Ints  # for each row, the equal row that stands for it
    complete: Tree
    incomplete: Tree | None  # rows with NULLs, which ask for neighbours and are nobody's


def index_rows(
    values: Floats,
    starts: Ints,
    is_complete: Array | None,
    is_asked: Array | None,
    scale: str,
    metric: int,
    uses_boxes: bool,
) -> Index:
    """Index the rows marked in `is_asked`. None marks every row."""
    scaled = scaling(values, starts, scale)
    firsts = first_equals(values, starts)
    copies = np.bincount(firsts, minlength=len(firsts)).astype(np.uint32)
    if is_asked is not None:
        copies *= is_asked
    with_nulls = np.empty(0, np.int64) if is_complete is None else np.flatnonzero((copies > 0) & ~is_complete)
    copies[with_nulls] = 0
    rows = np.flatnonzero(copies > 0)  # several times as fast on booleans
    copies = copies[rows]

    def tree_of(chosen: Frame, rows: Ints, copies: Array) -> Tree:
        return build(
            partial(chosen.points, values, starts), rows, copies, np.searchsorted(rows, starts), not uses_boxes
        )

    chosen = frame(scaled, np.float32)
    may_rotate = metric == EUCLIDEAN and len(starts) == 2 and not len(with_nulls)
    if may_rotate and len(rows) >= _LEAST_ROWS_TO_ROTATE and 1 < len(chosen.features) <= _MOST_AXES_TO_ROTATE:
        chosen = chosen.along_principal_axes(values, rows, starts)
    complete = tree_of(chosen, rows, copies)
    if _is_blurred(complete, chosen):
        del complete
        chosen = frame(scaled, np.float64)
        complete = tree_of(chosen, rows, copies)
    incomplete = tree_of(chosen, with_nulls, np.ones(len(with_nulls), np.uint32)) if len(with_nulls) else None
    return Index(Space(values, scaled.half_unit, metric), chosen, firsts, complete, incomplete)


def diagonals(tree: Tree) -> Floats:
    """The Euclidean length across each leaf's box."""
    sides = tree.highs[tree.nodes] - tree.lows[tree.nodes]
    return np.sqrt(np.einsum("ij,ij->i", sides, sides, dtype=np.float64))


def _is_blurred(tree: Tree, chosen: Frame) -> bool:
    """True if so many points lie within rounding of each other that measuring them all exactly would be slow."""
    corners = tree.lows[tree.nodes]
    norms = np.sqrt(np.einsum("ij,ij->i", corners, corners, dtype=np.float64))
    slacks = chosen.rounding.floor + chosen.rounding.of_norm * norms
    blurred = tree.sizes[(tree.sizes > 1) & (diagonals(tree) < 32 * slacks)].sum()
    return bool(float(blurred) ** 2 > 1e5 + 20 * tree.sizes.sum())
