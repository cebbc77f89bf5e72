"""A finding's values on a scale: beside the spread of their peers, against a reference, or in their series."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddduck.connection.workspace import Workspace
from oddduck.reporting.charts.shapes import Mark, Plot, Point, Said
from oddduck.reporting.dimensions import DRAWABLE_DAYS, UNITS, Scale, scale
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import duration_unit
from oddduck.udfs.detector.exhibits import Derived, Majority, Reference, Series

_SECONDS = {Kind.DATE: SECONDS_PER_DAY, Kind.TIMESTAMP: SECONDS_PER_DAY, Kind.TIME: 3600}  # in one step of an axis
_BARS = 60
_CELLS = (90, 45)  # each about the size of a dot
_STACK = 8  # dots that fit above one another
_LEAST_GAP = 0.04  # of the axis; a mark that is nearer than this to something seems to touch it
_GAPS_AROUND = 8  # on each side, where a plot closes in on such a gap
_READINGS_AROUND = 72  # on each side: three days of hours, or ten weeks of days
_STEPS = 240  # of a series' line; each keeps its lowest and highest reading
_BREAK = 8  # times the usual step, from which a series has a hole and its line is broken


class _Quantity(NamedTuple):
    name: str
    sql: str  # in steps of the axis
    kind: Kind = Kind.NUMBER
    step: float = 1.0  # in the detector's units

    def scale(self, space: Workspace, rows: str, columns: str, marked: Sequence[float]) -> Scale:
        """An axis that spans some columns of a table, and the marked values."""
        finite = [each / self.step for each in marked if math.isfinite(each)]
        ends = f"SELECT unnest([{min(finite):.17e}, {max(finite):.17e}])"
        values = f"(SELECT unnest([{columns}]) AS v FROM {rows} UNION ALL {ends})"
        return scale(space, values, self.name, "v", self.kind)

    def on(self, axis: Scale, value: float) -> float:
        return value / self.step / axis.unit


def has_place(said: Said) -> bool:
    """Whether the value lies on a scale, as a label, a NULL or an infinity does not."""
    cell, exhibit, value = said.cell, said.clause.exhibit, _value(said)
    if isinstance(exhibit, Derived):
        return math.isfinite(value)
    if cell.kind in (Kind.DATE, Kind.TIMESTAMP) and not DRAWABLE_DAYS[0] < value / SECONDS_PER_DAY < DRAWABLE_DAYS[1]:
        return False
    is_number = not (cell.is_label or cell.reading.is_hashed or cell.reading.origin)
    return is_number and math.isfinite(value) and not isinstance(exhibit, Majority)


def plot(space: Workspace, result: str, alike: Sequence[Said]) -> Plot:
    example = alike[0]
    exhibit, y = example.clause.exhibit, _quantity(example.cell)
    if isinstance(exhibit, Derived):
        unit, step = duration_unit(exhibit.value) if exhibit.is_duration else ("", 1.0)
        y = _Quantity(exhibit.name + f", in {unit}s" * bool(unit), f"({exhibit.sql}) / {step}", step=step)
    if isinstance(exhibit, Series):
        readings = _rows(space, result, example.peers, _quantity(exhibit.time).sql, y.sql)
        return _series(space, readings, alike, exhibit.time, y)
    peers = f"NOT is_outlier AND {example.peers}"
    if isinstance(exhibit, Reference) and math.isfinite(exhibit.value):
        x_sql = f"({exhibit.sql}) / {y.step}" if exhibit.sql else y.sql
        return _against(space, _rows(space, result, peers, x_sql, y.sql), alike, exhibit, y)
    rows = _rows(space, result, peers, y.sql, "0")
    x = y.scale(space, rows, "x", [_value(each) for each in alike]).over("x")
    own = y.on(x, _value(example))
    nearest = space.value(f"SELECT arg_min({x.position}, abs({x.position} - {own:.17e})) FROM {rows}")
    if nearest is not None and not x.is_date and 0 < abs(x.share(own) - x.share(nearest)) < _LEAST_GAP:
        size = max(abs(own), abs(nearest))  # a gap near zero shows if the axis is stretched there
        x = replace(x, linear_width=size / 2) if abs(own - nearest) >= size / 2 else x
    return _spread(space, rows, alike, y, x)


def _spread(space: Workspace, rows: str, alike: Sequence[Said], quantity: _Quantity, x: Scale) -> Plot:
    edges = x.edges(_BARS).tolist()
    found = space.rows(f"SELECT {x.bin(_BARS)}, count(*) FROM {rows} GROUP BY 1 ORDER BY 1 ASC")
    most = max((count for _, count in found), default=1)
    # By the square root, so that one row still shows beside thousands.
    bars = [(edges[at], edges[at + 1], 0.03 + 0.97 * math.sqrt(count / most)) for at, count in found]
    x = replace(x, low=edges[0], high=edges[-1])
    points = [(quantity.on(x, _value(each)), 0.0) for each in alike]
    marks = [
        Mark(at, level / _STACK, count - level if level == _STACK - 1 else 1)
        for at, _, count in _marks(points, x, None)
        for level in range(min(count, _STACK))
    ]
    return Plot(alike[0], _text(alike[0]), points[0], x, None, marks, bars=bars)


def _against(space: Workspace, rows: str, alike: Sequence[Said], reference: Reference, quantity: _Quantity) -> Plot:
    """Each value over its reference; or, where the peers have no reference, both beside the peers' values."""
    pairs = [(each.clause.exhibit.value, _value(each)) for each in alike if isinstance(each.clause.exhibit, Reference)]
    pairs = [pair for pair in pairs if math.isfinite(pair[0])]
    axis = quantity.scale(space, rows, "x, y", np.ravel(pairs).tolist())
    low, high = sorted(pairs[0])
    if 0 < axis.share(quantity.on(axis, high)) - axis.share(quantity.on(axis, low)) < _LEAST_GAP:
        low, high = low - _GAPS_AROUND * (high - low), high + _GAPS_AROUND * (high - low)
        within = f"BETWEEN {low / quantity.step:.17e} AND {high / quantity.step:.17e}"
        rows = f"(FROM {rows} WHERE x {within} AND y {within})"
        pairs = [pair for pair in pairs if low <= min(pair) and max(pair) <= high]
        axis = quantity.scale(space, rows, "x, y", np.ravel(pairs).tolist())
    own, *others = [(quantity.on(axis, across), quantity.on(axis, up)) for across, up in pairs]
    x, y = replace(axis.over("x"), name=reference.name), axis.over("y")
    if reference.sql is None:
        near = [each for each in alike[1:] if y.low <= quantity.on(y, _value(each)) <= y.high]
        return replace(_spread(space, rows, [alike[0], *near], quantity, y), reference=own[0])
    # A row that is off by much less would seem to lie on the line.
    marks = _marks([own, *(at for at in others if abs(x.share(at[0]) - y.share(at[1])) > _LEAST_GAP / 2)], x, y)
    cells = f"{x.bin(_CELLS[0])}, {y.bin(_CELLS[1])}"
    dots = space.rows(f"SELECT avg({x.position}), avg({y.position}) FROM {rows} GROUP BY {cells} ORDER BY ALL")
    return Plot(alike[0], _text(alike[0]), own, x, y, marks, dots=dots, reference=own[0])


def _series(space: Workspace, rows: str, alike: Sequence[Said], time: Feature, quantity: _Quantity) -> Plot:
    """A stretch around the example, with every reading in it, whatever else is flagged there."""
    moment = _quantity(time)
    own = alike[0].row.value(time) / moment.step
    # A long incident is shown whole, with ordinary readings on both sides.
    most = 2 * (_READINGS_AROUND + len(alike))
    rows = space.table(f"FROM {rows} ORDER BY abs(x - {own:.17e}) ASC, x ASC, y ASC LIMIT {most}")
    x = moment.scale(space, rows, "x", [alike[0].row.value(time)]).over("x")
    alike = [each for each in alike if x.low <= moment.on(x, each.row.value(time)) <= x.high] or alike[:1]
    ranges = [(each.row.value(time), each.clause.low, each.clause.high) for each in alike]
    spans = [(at, low, high) for at, low, high in ranges if low is not None and high is not None and low <= high]
    spans = [each for each in spans if math.isfinite(sum(each))]
    y = quantity.scale(space, rows, "y", [*map(_value, alike), *(end for each in spans for end in each[1:])]).over("y")
    point = f"({x.position}, {y.position})"
    steps = space.rows(f"SELECT arg_min({point}, y), arg_max({point}, y) FROM {rows} GROUP BY {x.bin(_STEPS)}")
    line = np.array(sorted({each for step in steps for each in step})).reshape(-1, 2)
    gaps = np.diff(line[:, 0], prepend=line[:1, 0])
    holes = np.flatnonzero(gaps > max(_BREAK * np.median(gaps), _LEAST_GAP * (x.high - x.low)))
    band = {
        round(x.share(moment.on(x, at)) * _STEPS): (moment.on(x, at), quantity.on(y, low), quantity.on(y, high))
        for at, low, high in reversed(spans)
    }
    points = [(moment.on(x, each.row.value(time)), quantity.on(y, _value(each))) for each in alike]
    lines = [each.tolist() for each in np.split(line, holes)]
    return Plot(alike[0], _text(alike[0]), points[0], x, y, _marks(points, x, y), lines=lines, band=[*band.values()])


def _marks(points: Sequence[Point], x: Scale, y: Scale | None) -> list[Mark]:
    """One for each small cell that holds rows, where its strongest row lies."""
    cells = defaultdict(list)
    for across, up in points:
        cells[round(x.share(across) * _CELLS[0]), y and round(y.share(up) * _CELLS[1])].append((across, up))
    return [Mark(*each[0], len(each)) for each in cells.values()]


def _rows(space: Workspace, result: str, condition: str, x: str, y: str) -> str:
    values = f"SELECT ({x})::DOUBLE AS x, ({y})::DOUBLE AS y FROM {result} WHERE {condition}"
    return space.table(f"FROM ({values}) WHERE isfinite(x) AND isfinite(y)")


def _quantity(feature: Feature) -> _Quantity:
    """A column's values, without the placeholders that no check counts."""
    wording, step = feature.wording, _SECONDS.get(feature.kind, 1)
    tests = [wording.compared("<>", each) for each in (*feature.placeholders, *feature.open_codes)]
    sql = f"CASE WHEN {' AND '.join(tests) or 'true'} THEN {wording.number_sql} / {step} END"
    return _Quantity(feature.name + UNITS.get(feature.kind, ""), sql, feature.kind, step)


def _value(said: Said) -> float:
    return said.clause.exhibit.value if isinstance(said.clause.exhibit, Derived) else said.row.value(said.cell)


def _text(said: Said) -> str:
    return said.clause.exhibit.text if isinstance(said.clause.exhibit, Derived) else said.row.quoted(said.cell)
