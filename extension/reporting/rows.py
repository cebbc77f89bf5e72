"""One row among its peers, in the columns that expose it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlglot
from matplotlib.axes import Axes

from oddduck.connection.workspace import Workspace
from oddduck.reporting.dimensions import Categories, Dimension, Scale, dimension, find_field, histogram
from oddduck.reporting.scores import result_types
from oddduck.reporting.style import ODD, OTHERS, PEERS, Picture, add_legend, canvas, count_axis, label
from oddduck.udfs.errors import OddduckError

_BARS = 70
_FEW_CELLS = 121  # so few have room to show their counts by size
_CELLS = (170, 100)
_LONGEST_PEER_NAME = 36  # that fits in the legend


def _chosen_row(space: Workspace, result: str, place: int, where: str | None) -> str:
    """A table of the one row."""
    if not isinstance(place, int | np.integer) or place < 1:
        raise OddduckError(f"rank must be a whole number from 1 up, not {place!r}.")
    row = space.table(
        f"""FROM {result} WHERE ({where or "true"}\n)
        ORDER BY outlier_score DESC NULLS LAST, outlier_columns IS NULL ASC LIMIT 1 OFFSET {place - 1}"""
    )
    if not space.value(f"SELECT count(*) FROM {row}"):
        raise OddduckError(f"There is no row {place}{f' where {where}' if where else ''}.")
    return row


def draw_row(space: Workspace, result: str, place: int, where: str | None, columns: Sequence[str] | None) -> Picture:
    types = result_types(space, result, "outlier_columns")
    row = _chosen_row(space, result, place, where)
    details = space.value(f"SELECT outlier_details FROM {row}") if "outlier_details" in types else None
    if columns is None:
        columns = (space.value(f"SELECT outlier_columns FROM {row}") or [])[:2]
        if not columns:
            raise OddduckError("This row has no outlier_columns. Raise explain, or name the columns to draw.")
    columns = [columns] if isinstance(columns, str) else columns
    if len(columns) not in (1, 2):
        raise OddduckError(f"columns must name one or two columns, not {len(columns)}.")
    fields = [find_field(types, name) for name in columns]
    peers = _safe(next((each["peer_group"] for each in details or () if each["column"] == fields[0].name), None))
    dimensions = [dimension(space, result, row, field) for field in fields]
    with canvas() as (picture, axes):
        if len(dimensions) == 1:
            _bars(space, axes, result, row, dimensions[0], peers)
        else:
            up, along = dimensions
            if isinstance(along, Categories) and isinstance(up, Scale):  # names read best across
                up, along = along, up
            _points(space, axes, result, row, along, up, peers)
        add_legend(picture)
    return picture


def _safe(predicate: str | None) -> str | None:
    """A stored result may come from anywhere, so its peer group may read the row and nothing else."""
    try:
        [condition] = sqlglot.parse(predicate or "", "duckdb")
    except (sqlglot.errors.SqlglotError, ValueError):
        return None
    return predicate if isinstance(condition, sqlglot.exp.Condition) and not condition.find(sqlglot.exp.Query) else None


def _selecting(peers: str | None) -> str:
    return f"coalesce(({peers or 'true'}\n), false)"


def _layers(peers: str | None) -> list[tuple[bool, str, str]]:
    """Whether the rows are peers, their name and their colour, from the back to the front."""
    name = "all rows" if not peers else f"rows with {peers}" if len(peers) <= _LONGEST_PEER_NAME else "its peer group"
    return [(False, "other rows", OTHERS), (True, label(name.replace('"', "")), PEERS)]


def _bars(space: Workspace, axes: Axes, result: str, row: str, along: Dimension, peers: str | None) -> None:
    edges, counts = histogram(space, result, along, _BARS, _selecting(peers))
    along.dress(axes, "x")
    count_axis(axes, counts.max())
    for is_peer, name, colour in _layers(peers):
        heights = counts[int(is_peer)]
        style: dict[str, Any] = {"color": colour, "label": name, "alpha": 0.85}
        if heights.any() and isinstance(along, Scale):
            axes.stairs(heights, edges, fill=True, baseline=0.1, **style)
        elif heights.any():
            axes.bar(edges[:-1] + 0.5, heights, 0.5 if is_peer else 0.7, **style)
    [(at, place)] = space.rows(f"SELECT {along.position}, {along.bin(_BARS)} FROM {row}")
    _mark(axes, at, counts[1, place] or 1)


def _points(
    space: Workspace, axes: Axes, result: str, row: str, along: Dimension, up: Dimension, peers: str | None
) -> None:
    """One point for each small cell of the plane that holds rows: darker or larger for more."""
    cells = np.array(
        space.rows(
            f"""SELECT {_selecting(peers)}, avg({along.position}), avg({up.position}), count(*) FROM {result}
            WHERE {along.position} IS NOT NULL AND {up.position} IS NOT NULL
            GROUP BY 1, {along.bin(_CELLS[0])}, {up.bin(_CELLS[1])} ORDER BY 4 ASC, 2 ASC, 3 ASC"""
        ),
        float,
    )
    along.dress(axes, "x")
    up.dress(axes, "y")
    most = cells[:, 3].max()
    for is_peer, name, colour in _layers(peers):
        _, x, y, count = cells[cells[:, 0] == is_peer].T
        if not len(count):
            continue
        weight = np.log(count) / np.log(max(most, 2))
        if len(cells) <= _FEW_CELLS and most > 3:
            style: dict[str, Any] = {"s": 22 + 260 * weight**2, "linewidths": 0, "alpha": 0.8}
        elif isinstance(up, Categories) and isinstance(along, Scale):
            style = {"s": 110, "marker": "|", "linewidths": 1.8, "alpha": 0.55 + 0.45 * weight}
        else:
            style = {"s": 9 if len(cells) > 800 else 18, "linewidths": 0, "alpha": 0.55 + 0.45 * weight}
        axes.scatter(x, y, color=colour, rasterized=len(cells) > 150, **style)
        axes.plot([], [], "o", color=colour, markersize=5, label=name)
    _mark(axes, *space.rows(f"SELECT {along.position}, {up.position} FROM {row}")[0])


def _mark(axes: Axes, x: float, y: float) -> None:
    axes.plot(x, y, "o", color=ODD, markersize=6, markeredgecolor="white", label="this row", zorder=5, clip_on=False)
    axes.plot(x, y, "o", color=ODD, markersize=15, fillstyle="none", markeredgewidth=1.2, zorder=5, clip_on=False)
