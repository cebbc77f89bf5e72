"""The grid of two columns' ranges, and its sparse cells."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Rectangle

from oddduck.connection.macros import stored
from oddduck.connection.workspace import Workspace
from oddduck.reporting.dimensions import find_field
from oddduck.reporting.style import MUTED, ODD, Picture, canvas, figure_text, label
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import identifier, string

_MOST_RANGES = 20
_SPARSE = -3  # standard deviations below the expected count
_COLOURS = LinearSegmentedColormap.from_list("sparsity", ["#f3a07a", "#fbfbfc", "#9dbfe3"]).with_extremes(bad="#e9ecf0")


def draw_cubes(space: Workspace, source: str, columns: Sequence[str] | None, given: Mapping[str, Any]) -> Picture:
    """`given` are the parameters that say how the ranges are cut."""
    if columns is not None and (isinstance(columns, str) or len(columns) < 2):
        raise OddduckError("A grid needs two columns.")
    if columns is None or len(columns) > 2:
        sparsest = stored(space, "sparse_cubes", source, {**given, "columns": columns, "dims": 2, "cubes": 1})
        columns = space.value(f'SELECT "columns" FROM {sparsest}')
        if columns is None:
            raise OddduckError("No pair of columns has a sparse cell. Name the two columns to draw.")
    table = space.named(source)
    fields = [find_field(space.types(table), name) for name in columns]
    parameters = {**given, "columns": [field.name for field in fields]}
    cuts = stored(space, "equidepth_ranges", source, parameters)
    across, up = (
        space.rows(f"SELECT low, high FROM {cuts} WHERE column_name = ? ORDER BY range ASC", [field.name])
        for field in fields
    )
    if min(len(across), len(up)) < 2 or max(len(across), len(up)) > _MOST_RANGES:
        raise OddduckError(f"A grid needs 2 to {_MOST_RANGES} ranges a side, not {len(across)} by {len(up)}.")
    counted = stored(space, "cube_counts", source, parameters)
    cubes = space.rows(f"SELECT rule, row_count, expected, sparsity FROM {counted}")
    # Any one row of a cube tells its cell: the number of ranges that start at or below its value.
    cell = ", ".join(
        " + ".join(f"({identifier(field)} >= {string(low)}::{field.sql_type})::INTEGER" for low, _ in cut[1:])
        for field, cut in zip(fields, (across, up), strict=True)
    )
    cells = {space.rows(f"SELECT {cell} FROM {table} WHERE {rule} LIMIT 1")[0]: rest for rule, *rest in cubes}
    sparsity = np.full((len(up), len(across)), np.nan)
    for (x, y), (_, _, value) in cells.items():
        sparsity[y, x] = value
    has_room = max(sparsity.shape) <= 8
    with canvas(max(6.4, 0.62 * len(across) + 1.5), max(4.4, 0.42 * len(up) + 1)) as (picture, axes):
        reach = max(-np.nanmin(sparsity), 2 * -_SPARSE)
        edges = np.arange(len(across) + 1) - 0.5, np.arange(len(up) + 1) - 0.5
        axes.pcolormesh(*edges, sparsity, cmap=_COLOURS, norm=Normalize(-reach, reach), edgecolors="white")
        for y, x in np.ndindex(sparsity.shape):
            if (x, y) in cells:
                _fill_cell(axes, x, y, cells[x, y], has_room)
            else:
                _write(axes, x, y, "empty", color=MUTED, size=8)
        axes.set_xticks(range(len(across)), [_span(each, "\nto ") for each in across], size=8.5)
        axes.set_yticks(range(len(up)), [_span(each, " to ") for each in up], size=8.5)
        axes.set(xlabel=label(fields[0].name), ylabel=label(fields[1].name))
        axes.set_title(f"Rows found{' (and expected by chance)' * has_room}. Sparse cells are outlined.")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return picture


def _fill_cell(axes: Axes, x: int, y: int, cube: Sequence[float], has_room: bool) -> None:
    count, expected, sparsity = cube
    weight = "bold" if sparsity <= _SPARSE else "normal"
    _write(axes, x, y, f"{count:,}", rise=5 * has_room, weight=weight, size=10 if has_room else 8)
    if has_room:
        rounded = round(expected, 1 if expected < 10 else 0)
        _write(axes, x, y, f"({figure_text(rounded)})", rise=-7, alpha=0.75, size=8)
    if sparsity <= _SPARSE:
        axes.add_patch(Rectangle((x - 0.47, y - 0.46), 0.94, 0.92, fill=False, edgecolor=ODD, linewidth=1.2))


def _write(axes: Axes, x: int, y: int, text: str, rise: float = 0, **style: Any) -> None:
    axes.annotate(text, (x, y), (0, rise), textcoords="offset points", ha="center", va="center", **style)


def _span(bounds: Sequence[str], joint: str) -> str:
    ends = (f"{float(each):.6g}" if re.fullmatch(r"-?\d+\.\d+(e.*)?", each) else label(each, 11) for each in bounds)
    return joint.join(dict.fromkeys(ends))
