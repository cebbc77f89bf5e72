"""Draws a finding. Each panel shows one row's sentence, and the other rows of which the same is said."""

from collections import defaultdict
from collections.abc import Hashable

from oddduck.reporting.charts.counts import counts
from oddduck.reporting.charts.plots import has_place, plot
from oddduck.reporting.charts.shapes import Panel, Said
from oddduck.reporting.findings import Shown
from oddduck.reporting.judged import Judged
from oddduck.udfs.detector.exhibits import Copies, Derived, Reference

_MOST_PANELS = 3


def panels_of(table: Judged, finding: Shown) -> list[Panel]:
    """Draw the strongest rows. Secrets have no picture, and nor have copies, which look like any other row."""
    scenes: dict[Hashable, list[Said]] = defaultdict(list)
    for row in () if finding.is_withheld else finding.rows:
        for cause, cell, clause in row.statements:
            if cell and not table.withholds([cell.name]) and not isinstance(clause.exhibit, Copies):
                said = Said(row.number, cause.hit.row, cell, clause)
                scenes[_scene(said)].append(said)
    panels: list[Panel] = []
    for alike in list(scenes.values())[:_MOST_PANELS]:
        with table.space.nested() as space:
            panels.append((plot if has_place(alike[0]) else counts)(space, table.result, alike))
    return panels


def _scene(said: Said) -> Hashable:
    """What clauses must share to be true in one picture: the cell, the peers and the axes."""
    exhibit = said.clause.exhibit
    axes = exhibit.sql if isinstance(exhibit, Derived | Reference) and exhibit.sql else exhibit
    return said.cell, said.row.group, said.clause.peer_group, axes, has_place(said)
