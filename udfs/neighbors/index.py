"""The distinct rows of a table in trees, ready to be searched."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.matrix import Matrix
from oddduck.udfs.columns.scaling import Scaling
from oddduck.udfs.neighbors.coordinates import Frame, along_principal_axes, frame_of
from oddduck.udfs.neighbors.duplicates import first_equals
from oddduck.udfs.neighbors.metrics import EUCLIDEAN, Space, lengths, space_of
from oddduck.udfs.neighbors.screen import Screen, screen_of
from oddduck.udfs.neighbors.tree import Tree, build, diagonals

_LEAST_ROWS_TO_ROTATE = 4096
_MOST_AXES_TO_ROTATE = 512
_ROWS_PER_AXIS_TO_ROTATE_READILY = 40  # rotating then costs little beside searching for every row
# A screen must save more than it costs to make, and a search for the top few has less to save.
_LEAST_WIDE_AXES, _LEAST_WIDE_AXES_FOR_TOP = 16, 48
_LEAST_ROWS_TO_SCREEN = 2500


@dataclass(frozen=True)
class Request:
    metric: int
    method: str
    top: int | None = None
    floor: float = 0.0  # under `top`, a distance below which no row is wanted
    reaches: Floats | None = None  # if given, only so many first rows are searched for, each within its reach


@dataclass(frozen=True)
class Index:
    space: Space
    frame: Frame
    firsts: Ints  # for each row, the equal row that stands for it
    complete: Tree
    asking: list[Tree]  # of the rows to search for: `complete`, and those with NULLs, which are nobody's neighbours
    screen: Screen | None  # of `complete`


def index_rows(matrix: Matrix, scaled: Scaling, request: Request) -> Index:
    values, starts, by_position = matrix.values, matrix.starts, request.method == "nested_loop"
    firsts = first_equals(values, starts if request.reaches is None else np.insert(starts, 1, len(request.reaches)))
    copies = np.bincount(firsts, minlength=len(firsts)).astype(np.uint32)
    is_asked = (copies > 0) & matrix.is_judged
    rows, with_nulls = np.flatnonzero(is_asked & matrix.is_complete), np.flatnonzero(is_asked & ~matrix.is_complete)
    copies = copies[rows]

    frame = frame_of(matrix, scaled, is_single=True)
    axes = len(frame.features)
    is_wide = axes >= (_LEAST_WIDE_AXES_FOR_TOP if request.top else _LEAST_WIDE_AXES)
    may_rotate = request.metric == EUCLIDEAN and len(starts) == 2 and not len(with_nulls)
    if may_rotate and len(rows) >= _LEAST_ROWS_TO_ROTATE and 1 < axes <= _MOST_AXES_TO_ROTATE:
        readily = is_wide and not request.top and len(rows) >= _ROWS_PER_AXIS_TO_ROTATE_READILY * axes
        frame = along_principal_axes(frame, rows, readily)
    complete = build(frame, rows, copies, by_position)
    if _is_blurred(complete, frame):
        del complete
        frame = frame_of(matrix, scaled, is_single=False)
        complete = build(frame, rows, copies, by_position)
    asking = [complete] if request.reaches is None else []
    may_screen = bool(asking) and is_wide and request.metric == EUCLIDEAN and frame.is_single
    largest_group = np.bincount(complete.groups, complete.sizes).max()
    screen = screen_of(complete) if may_screen and largest_group >= _LEAST_ROWS_TO_SCREEN else None
    if len(with_nulls):
        asking.append(build(frame, with_nulls, np.ones(len(with_nulls), np.uint32), by_position))
    return Index(space_of(values, scaled.half_unit, request.metric), frame, firsts, complete, asking, screen)


def _is_blurred(tree: Tree, frame: Frame) -> bool:
    """True if so many points lie within rounding of each other that measuring them all exactly would be slow."""
    slacks = frame.rounding.floor + frame.rounding.of_norm * lengths(EUCLIDEAN, tree.lows[tree.nodes])
    blurred = tree.sizes[(tree.sizes > 1) & (diagonals(tree) < 32 * slacks)].sum()
    return bool(float(blurred) ** 2 > 1e5 + 20 * tree.sizes.sum())
