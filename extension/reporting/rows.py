"""One row among its peers, in the columns that expose it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlglot
from matplotlib.axes import Axes

from oddduck.connection.workspace import Workspace
from oddduck.reporting.dimensions import Scale, dimension, find_field
from oddduck.reporting.scores import BARS, Layers, draw_bars, result_types
from oddduck.reporting.style import ODD, OTHERS, PEERS, Picture, add_legend, canvas, label
from oddduck.udfs.errors import OddduckError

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
    name = "all rows" if not peers else f"rows with {peers}" if len(peers) <= _LONGEST_PEER_NAME else "its peer group"
    layers = ("other rows", OTHERS), (label(name.replace('"', "")), PEERS)
    is_peer = f"coalesce(({peers or 'true'}\n), false)"
    # Categories go up the side, where their names read best.
    *upright, along = sorted((dimension(space, result, row, each) for each in fields), key=lambda each: not each.labels)
    with canvas() as (picture, axes):
        if upright:
            _draw_points(space, axes, result, along, upright[0], is_peer, layers)
            [(x, y)] = space.rows(f"SELECT {along.position}, {upright[0].position} FROM {row}")
        else:
            counts = draw_bars(space, axes, result, along, is_peer, layers)
            [(x, bar)] = space.rows(f"SELECT {along.position}, {along.bin(BARS)} FROM {row}")
            y = counts[1, bar] or 1
        on_top: dict[str, Any] = {"color": ODD, "zorder": 5, "clip_on": False}
        axes.plot(x, y, "o", markersize=6, markeredgecolor="white", label="this row", **on_top)
        axes.plot(x, y, "o", markersize=15, fillstyle="none", markeredgewidth=1.2, **on_top)
        add_legend(picture)
    return picture


def _safe(predicate: str | None) -> str | None:
    """A stored result may come from anywhere, so its peer group may read the row and nothing else."""
    try:
        [condition] = sqlglot.parse(predicate or "", "duckdb")
    except (sqlglot.errors.SqlglotError, ValueError):
        return None
    return predicate if isinstance(condition, sqlglot.exp.Condition) and not condition.find(sqlglot.exp.Query) else None


def _draw_points(
    space: Workspace, axes: Axes, result: str, along: Scale, up: Scale, is_peer: str, layers: Layers
) -> None:
    """One point for each small cell of the plane that holds rows: darker or larger for more."""
    cells = np.array(
        space.rows(
            f"""SELECT {is_peer}, avg({along.position}), avg({up.position}), count(*) FROM {result}
            WHERE {along.position} IS NOT NULL AND {up.position} IS NOT NULL
            GROUP BY 1, {along.bin(_CELLS[0])}, {up.bin(_CELLS[1])} ORDER BY 4 ASC, 2 ASC, 3 ASC"""
        ),
        float,
    )
    along.dress(axes.xaxis)
    up.dress(axes.yaxis)
    most = cells[:, 3].max()
    for layer, (name, colour) in enumerate(layers):
        _, x, y, count = cells[cells[:, 0] == layer].T
        if not len(count):
            continue
        weight = np.log(count) / np.log(max(most, 2))
        if len(cells) <= _FEW_CELLS and most > 3:
            style: dict[str, Any] = {"s": 22 + 260 * weight**2, "linewidths": 0, "alpha": 0.8}
        elif up.labels and not along.labels:
            style = {"s": 110, "marker": "|", "linewidths": 1.8, "alpha": 0.55 + 0.45 * weight}
        else:
            style = {"s": 9 if len(cells) > 800 else 18, "linewidths": 0, "alpha": 0.55 + 0.45 * weight}
        axes.scatter(x, y, color=colour, rasterized=len(cells) > 150, **style)
        axes.plot([], [], "o", color=colour, markersize=5, label=name)
