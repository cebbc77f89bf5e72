"""Cuts columns into the few values or ranges that define peer groups and cubes.

An axis of size s gives each row a code below s; s for a value that it does not know; or s + 1 for NULL.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.detector.features import Feature
from oddduck.udfs.detector.readings import Reading, Role
from oddduck.udfs.runtime.compiled import kernel

NULLNESS, LABELS, VALUES, RANGES, HOURS, WEEKDAYS = range(6)
AXIS = np.dtype([("kind", "i8"), ("column", "i8"), ("size", "i8"), ("first_edge", "i8")])
SPARE_CODES = 2

_ROWS_PER_RANGE = 40
_MOST_RANGES = 64
_QUANTILES = 50
_VALLEY = 20.0  # times as wide as the steps between quantiles nearby
_NO_EDGES = np.empty(0)


class Use(Enum):
    GROUPS = auto()
    SIGN = auto()
    CLUSTERS = auto()


@dataclass(frozen=True)
class Axis:
    kind: int
    column: int
    size: int
    edges: Floats  # VALUES: each value. RANGES: each range's lower bound, then the highest value.
    is_context: bool = True  # may define peer groups alone
    is_coarse: bool = True  # may be crossed with other axes
    is_nominal: bool = True  # a category or a time, not a magnitude
    use: Use = Use.GROUPS


def fit_axes(features: Sequence[Feature], readings: Sequence[Reading], rows: int) -> list[Axis]:
    """Axis c tells whether column c is NULL; the others follow."""
    axes = []
    for column, reading in enumerate(readings):
        is_mixed = 0 < len(reading.ordered) < rows
        axes.append(Axis(NULLNESS, column, 2, _NO_EDGES, False, is_mixed))
    for column, (feature, reading) in enumerate(zip(features, readings, strict=True)):
        if feature.labels is not None:
            axes.append(Axis(LABELS, column, len(feature.labels), _NO_EDGES))
        elif reading.is_label or reading.role is Role.CALENDAR:
            values = np.unique(reading.ordered)
            axes.append(Axis(VALUES, column, len(values), values))
        elif len(reading.ordered) >= 2 * _ROWS_PER_RANGE:
            axes += _ranged(column, reading)
            axes += (
                _cycles(column, feature, reading)
                if reading.role is Role.MOMENT
                else _sign(column, reading) + _clusters(column, reading)
            )
    return axes


def _ranged(column: int, reading: Reading) -> list[Axis]:
    ordered, is_time = reading.ordered, reading.role in (Role.MOMENT, Role.CLOCK)
    fine = _edges(ordered, min(len(ordered) // _ROWS_PER_RANGE, _MOST_RANGES))
    most_coarse = 16 if len(ordered) >= 2000 else 8
    if len(fine) <= 2:
        return []
    axes = [Axis(RANGES, column, len(fine) - 1, fine, True, len(fine) - 1 <= most_coarse, is_time)]
    if not axes[0].is_coarse:
        if not is_time:  # the outermost values are unlike the rest of their range
            outermost = len(ordered) // 250
            fine[0], fine[-1] = min(ordered[outermost], fine[1]), max(ordered[-1 - outermost], fine[-2])
        coarse = _edges(ordered, most_coarse)
        axes.append(Axis(RANGES, column, len(coarse) - 1, coarse, False, True, is_time))
    return axes


def _sign(column: int, reading: Reading) -> list[Axis]:
    """For a column that stops at zero: range 0 holds the values that look as if they had lost their sign."""
    ordered = reading.ordered
    small = ordered[len(ordered) // 40]
    far_below, below, near = np.searchsorted(ordered, [-small, 0, np.nextafter(small, np.inf)])
    is_wall = near - below >= 10 and below - far_below <= (near - below) / 50
    if not is_wall or below > len(ordered) / 100:
        return []
    return [Axis(RANGES, column, 2, np.array([-np.inf, -small, np.inf]), False, False, False, Use.SIGN)]


def _clusters(column: int, reading: Reading) -> list[Axis]:
    """Ranges that meet in the valleys, if any, between clusters of a column's values."""
    ordered = reading.ordered
    if reading.period or len(ordered) < 4 * _QUANTILES or np.count_nonzero(np.diff(ordered)) < _QUANTILES:
        return []
    marks = ordered[np.arange(1, _QUANTILES) * len(ordered) // _QUANTILES]
    steps = marks[1:] / 2 - marks[:-1] / 2
    beside = np.maximum(np.maximum(steps[:-4], steps[4:]), reading.resolution)
    is_widest = (steps[2:-2] > steps[1:-3]) & (steps[2:-2] >= steps[3:-1])
    valleys = np.flatnonzero(is_widest & (steps[2:-2] > _VALLEY * beside)) + 2
    edges = np.concatenate(([-np.inf], marks[valleys] + steps[valleys], [np.inf]))
    return [Axis(RANGES, column, len(edges) - 1, edges, False, False, False, Use.CLUSTERS)][: len(valleys)]


def _cycles(column: int, feature: Feature, reading: Reading) -> list[Axis]:
    days = (reading.ordered[-1] - reading.ordered[0]) / SECONDS_PER_DAY
    has_hours = feature.kind is Kind.TIMESTAMP and days >= 3 and reading.resolution < SECONDS_PER_DAY
    return [Axis(HOURS, column, 24, _NO_EDGES)] * bool(has_hours) + [Axis(WEEKDAYS, column, 7, _NO_EDGES)] * bool(
        days >= 21
    )


def _edges(ordered: Floats, ranges: int) -> Floats:
    """Ranges of about equal depth, each cut moved to a wide gap nearby so that no cluster is split."""
    gaps = ordered[1:] / 2 - ordered[:-1] / 2
    if np.count_nonzero(gaps) < ranges:
        cuts = np.flatnonzero(gaps)
    else:
        depth = len(gaps) // ranges
        first = (len(gaps) - depth * (ranges - 1)) // 2
        nearness = 1.25 - np.abs(np.arange(depth) * (2 / depth) - 1.0137)  # lopsided, so even steps never tie
        windows = gaps[first : first + depth * (ranges - 1)].reshape(-1, depth) * nearness
        cuts = first + depth * np.arange(ranges - 1) + windows.argmax(axis=1)
        cuts = cuts[gaps[cuts] > 0]
    middles = np.maximum(ordered[cuts] + gaps[cuts], np.nextafter(ordered[cuts], np.inf))
    return np.concatenate((ordered[:1], middles, ordered[-1:]))


def packed(axes: Sequence[Axis]) -> tuple[Array, Floats]:
    records, first_edge = [], 0
    for axis in axes:
        records.append((axis.kind, axis.column, axis.size, first_edge))
        first_edge += len(axis.edges)
    return np.array(records, AXIS), np.concatenate([_NO_EDGES, *(axis.edges for axis in axes)])


def codes_of(axes: Array, edges: Floats, values: Floats) -> Array:
    codes = np.empty((len(axes), values.shape[1]), np.uint32)
    _fill_codes(axes, edges, values, codes)
    return codes


def cells_of(codes: Array, axes: Sequence[int], sizes: Sequence[int]) -> Ints:
    """Each row's cell in the table that these axes span, spare codes included."""
    cells = np.zeros(codes.shape[1], np.int64)
    for axis, size in zip(axes, sizes, strict=True):
        cells *= size + SPARE_CODES
        cells += codes[axis]
    return cells


@kernel
def _fill_codes(axes: Array, all_edges: Floats, values: Floats, codes: Array) -> None:
    for index in range(len(axes)):
        axis = axes[index]
        kind, size, source, code = axis["kind"], axis["size"], values[axis["column"]], codes[index]
        rows = len(source)
        if kind == NULLNESS:
            for row in range(rows):
                code[row] = source[row] != source[row]
            continue
        if kind in (VALUES, RANGES):
            edges = all_edges[axis["first_edge"] :]
            for row in range(rows):
                code[row] = 0
            left = size
            while left > 1:  # every row's binary search advances together, without branches
                half = np.uint32(left // 2)
                for row in range(rows):
                    code[row] += half * np.uint32(source[row] >= edges[code[row] + half])
                left -= left // 2
            for row in range(rows):
                lowest = edges[code[row]]
                highest = edges[size] if kind == RANGES else lowest
                code[row] = code[row] if lowest <= source[row] <= highest else size
        else:
            for row in range(rows):
                place = source[row]
                if kind != LABELS:
                    place = np.floor(place / (3600.0 if kind == HOURS else SECONDS_PER_DAY))
                    place -= size * np.floor(place / size)
                code[row] = np.uint32(place) if 0 <= place < size else size
        for row in range(rows):
            code[row] = code[row] if source[row] == source[row] else size + 1
