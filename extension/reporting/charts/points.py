"""Thins rows to as many points as a chart has room for."""

from oddduck.reporting.charts.shapes import Point
from oddduck.reporting.dimensions import Scale
from oddduck.workspace import Workspace

_CELLS = (90, 45)  # each about the size of a dot


def points(space: Workspace, rows: str, x: Scale, y: Scale | None) -> tuple[list[Point], int]:
    """One for each small cell that holds rows, and how many rows have a place."""
    up, cell = (y.position, y.bin(_CELLS[1])) if y else ("0", "NULL::INTEGER")
    found = space.rows(
        f"""SELECT avg({x.position}), avg({up}), count(*) FROM {rows}
        WHERE {x.position} IS NOT NULL AND {up} IS NOT NULL
        GROUP BY {x.bin(_CELLS[0])}, {cell} ORDER BY 1 ASC, 2 ASC"""
    )
    return [(across, height) for across, height, _ in found], sum(count for *_, count in found)
