"""The distinct rows of a table in trees, ready to be searched."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.scaling import Scaling
from oddduck.udfs.neighbors.completeness import Completeness
from oddduck.udfs.neighbors.coordinates import Frame, frame
from oddduck.udfs.neighbors.duplicates import first_equals
from oddduck.udfs.neighbors.metrics import EUCLIDEAN, Space, space_of
from oddduck.udfs.neighbors.screen import Screen, screen_of
from oddduck.udfs.neighbors.tree import Tree, build, diagonals

_LEAST_ROWS_TO_ROTATE = 4096
_MOST_AXES_TO_ROTATE = 512
_ROWS_PER_AXIS_TO_ROTATE_READILY = 40  # rotating then costs little beside searching for every row
# A screen must save more than it costs to make, and a search for the top few has less to save.
_LEAST_WIDE_AXES, _LEAST_WIDE_AXES_FOR_TOP = 16, 48
_LEAST_ROWS_TO_SCREEN = 2500


@dataclass(frozen=True)
class Index:
    space: Space
    frame: Frame
    firsts: Ints  # for each row, the equal row that stands for it
    complete: Tree
    asking: list[Tree]  # of the rows to search for: `complete`, and those with NULLs, which are nobody's neighbours
    screen: Screen | None  # of `complete`


def index_rows(
    values: Floats,
    marks: Completeness,
    scaled: Scaling,
    metric: int,
    uses_boxes: bool,
    measures_all: bool,
    queries: int = 0,
) -> Index:
    """Index the rows that `marks` asks for. If there are `queries`, those first rows alone are searched for."""
    starts, is_asked, is_complete = marks.starts, marks.is_asked, marks.is_complete
    firsts = first_equals(values, np.insert(starts, 1, queries) if queries else starts)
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
    axes = len(chosen.features)
    is_wide = axes >= (_LEAST_WIDE_AXES if measures_all else _LEAST_WIDE_AXES_FOR_TOP)
    may_rotate = metric == EUCLIDEAN and len(starts) == 2 and not len(with_nulls)
    if may_rotate and len(rows) >= _LEAST_ROWS_TO_ROTATE and 1 < axes <= _MOST_AXES_TO_ROTATE:
        readily = is_wide and measures_all and len(rows) >= _ROWS_PER_AXIS_TO_ROTATE_READILY * axes
        chosen = chosen.along_principal_axes(values, rows, starts, readily)
    complete = tree_of(chosen, rows, copies)
    if _is_blurred(complete, chosen):
        del complete
        chosen = frame(scaled, np.float64)
        complete = tree_of(chosen, rows, copies)
    asking = [] if queries else [complete]
    if len(with_nulls):
        asking.append(tree_of(chosen, with_nulls, np.ones(len(with_nulls), np.uint32)))
    may_screen = is_wide and not queries and metric == EUCLIDEAN and chosen.dtype is np.float32
    largest_group = np.bincount(complete.groups, complete.sizes).max()
    screen = screen_of(complete) if may_screen and largest_group >= _LEAST_ROWS_TO_SCREEN else None
    return Index(space_of(values, scaled.half_unit, metric), chosen, firsts, complete, asking, screen)


def _is_blurred(tree: Tree, chosen: Frame) -> bool:
    """True if so many points lie within rounding of each other that measuring them all exactly would be slow."""
    corners = tree.lows[tree.nodes]
    norms = np.sqrt(np.einsum("ij,ij->i", corners, corners, dtype=np.float64))
    slacks = chosen.rounding.floor + chosen.rounding.of_norm * norms
    blurred = tree.sizes[(tree.sizes > 1) & (diagonals(tree) < 32 * slacks)].sum()
    return bool(float(blurred) ** 2 > 1e5 + 20 * tree.sizes.sum())
