"""A finding's values beside the spread of the ordinary ones."""

from dataclasses import replace

from oddduck.reporting.charts.points import points
from oddduck.reporting.charts.shapes import Bar, Callout, Plot
from oddduck.reporting.dimensions import Scale, scale
from oddduck.reporting.findings import PLACE
from oddduck.reporting.judged import Judged
from oddduck.reporting.quantities import Quantity

_BARS = 60
_LEAST_GAP = 0.035  # of the axis; a mark that is nearer than this seems to belong


def spread(
    table: Judged, quantity: Quantity, peers: str, marked: str, place: int, column: str, title: str
) -> tuple[Plot, int] | None:
    """With the number of rows marked. None if the value of the row at `place` has no place on a scale."""
    space = table.space
    [(own, text)] = space.rows(f"SELECT {quantity.sql}, {table.text(column)} FROM {marked} WHERE {PLACE} = {place}")
    if own is None or not abs(own) < float("inf"):
        return None
    usual, odd = (f"(SELECT {quantity.sql} AS v FROM {rows})" for rows in (peers, marked))
    x = scale(space, f"(FROM {usual} UNION ALL FROM {odd})", quantity.name, "v", quantity.kind)
    own /= x.unit
    nearest = space.value(f"SELECT arg_min({x.position}, abs({x.position} - {own:.17e})) FROM {usual}")
    if nearest is not None:
        x = _resolving(x, own, nearest)
    edges = x.edges(_BARS).tolist()
    counts = space.rows(f"SELECT {x.bin(_BARS)}, count(*) FROM {usual} WHERE {x.position} IS NOT NULL GROUP BY 1")
    bars = [Bar(count, edges[at], edges[at + 1]) for at, count in sorted(counts)]
    marks, count = points(space, odd, x, None)
    said = quantity.text(own * x.unit) if quantity.heading else table.shown(column, text)
    alike = space.value(f"SELECT count(*) FROM {odd} WHERE v = {own * x.unit:.17e}")
    callout = Callout(own, 0, f"{alike:,} rows: {said}" if alike > 1 else f"row {place:,}: {said}")
    guide = [] if quantity.limit is None else [(quantity.limit, 0.0), (quantity.limit, 1.0)]
    x = replace(x, low=edges[0], high=edges[-1])
    return Plot(title, x, None, marks, callout, bars=bars, guide=guide), count


def _resolving(x: Scale, own: float, nearest: float) -> Scale:
    """Stretched around zero, if the gap between a mark and its nearest peer lies there and would not show."""
    gap, size = abs(own - nearest), max(abs(own), abs(nearest))
    is_hidden = 0 < abs(x.share(own) - x.share(nearest)) < _LEAST_GAP
    if not is_hidden or x.is_date or gap < size / 2:
        return x
    return replace(x, linear_width=size / 2)
