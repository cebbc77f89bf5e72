"""Chooses the axes of each column."""

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.detector.axes import AXIS, HOURS, NULLNESS, RANGES, VALUES, WEEKDAYS, edge_counts
from oddduck.udfs.detector.ragged import picked, starts_of
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.runtime.compiled import kernel

_USES = (
    "is_context",  # may define peer groups alone
    "is_coarse",  # may be crossed with other axes
    "is_nominal",  # a category or a time, not a magnitude
    "is_sign",
    "is_clusters",
)
_DRAFT = np.dtype(AXIS.descr + [(use, "?") for use in _USES], align=True)
_ROWS_PER_RANGE = 40
_MOST_RANGES = 64
_QUANTILES = 50
_VALLEY = 20.0  # times as wide as the steps between quantiles nearby

_Cut = tuple[Array, Floats]  # axes, and their edges end to end


def fit_axes(hints: Array, readings: Array, ordered: Floats) -> _Cut:
    """The axes with their uses, and their edges. Axis c tells whether column c is NULL; the others follow."""
    counts, roles = readings["count"], readings["role"]
    has_values = readings["is_label"] | (roles == Role.CALENDAR)
    has_ranges = ~has_values & (counts >= 2 * _ROWS_PER_RANGE)
    measures, moments = (np.flatnonzero(has_ranges & each) for each in (readings["is_measure"], roles == Role.MOMENT))
    days = (picked(ordered, counts - 1) - ordered[:, 0])[moments] / SECONDS_PER_DAY
    has_hours = (hints["kind"][moments] == Kind.TIMESTAMP) & (readings["resolution"][moments] < SECONDS_PER_DAY)
    is_mixed = (counts > 0) & (counts < ordered.shape[1])
    cuts = [
        _fixed(NULLNESS, np.arange(len(readings)), 2, is_context=False, is_coarse=is_mixed),
        _values(np.flatnonzero(has_values), ordered),
        *_ranges(np.flatnonzero(has_ranges), readings, ordered),
        _fixed(HOURS, moments[has_hours & (days >= 3)], 24),
        _fixed(WEEKDAYS, moments[days >= 21], 7),
        _signs(measures, counts, ordered),
        _clusters(measures, readings[measures], ordered),
    ]
    axes = np.concatenate([axes for axes, _ in cuts], dtype=_DRAFT)
    axes["first_edge"] = starts_of(edge_counts(axes))[:-1]
    order = np.lexsort((axes["column"], axes["kind"] != NULLNESS))
    return axes[order], np.concatenate([edges for _, edges in cuts])


def _fixed(kind: int, columns: Ints, sizes: int | Ints, **uses: bool | Array) -> _Cut:
    axes = np.zeros(len(columns), _DRAFT)
    axes["kind"], axes["column"], axes["size"] = kind, columns, sizes
    for use, holds in ({"is_context": True, "is_coarse": True, "is_nominal": True} | uses).items():
        axes[use] = holds
    return axes, np.empty(0)


def _edged(kind: int, columns: Ints, edges: Floats, **uses: bool | Array) -> _Cut:
    """`edges` has a row for each column, with NaN in unused places. One range alone makes no axis."""
    is_edge = edges == edges
    axes, _ = _fixed(kind, columns, is_edge.sum(axis=1) - (kind == RANGES), **uses)
    is_kept = axes["size"] > (kind == RANGES)
    return axes[is_kept], edges[is_edge & is_kept[:, None]]


def _values(columns: Ints, ordered: Floats) -> _Cut:
    edges = ordered[columns]
    edges[:, 1:][edges[:, 1:] == edges[:, :-1]] = np.nan
    return _edged(VALUES, columns, edges)


def _ranges(columns: Ints, readings: Array, ordered: Floats) -> list[_Cut]:
    """Fine ranges; and coarse ones too, where the fine are too many to cross with another axis."""
    counts, distinct, roles = (readings[name][columns] for name in ("count", "distinct", "role"))
    is_time = (roles == Role.MOMENT) | (roles == Role.TIME_OF_DAY) | (roles == Role.HHMM)
    fine, coarse = np.full((2, len(columns), min(ordered.shape[1] // _ROWS_PER_RANGE, _MOST_RANGES) + 2), np.nan)
    sizes = _cut(ordered, columns, counts, distinct, np.minimum(counts // _ROWS_PER_RANGE, _MOST_RANGES), fine)
    most_coarse = np.where(counts >= 2000, 16, 8)
    is_coarse = sizes <= most_coarse
    _cut(ordered, columns, counts, distinct, most_coarse * ~is_coarse, coarse)
    trimmed = np.flatnonzero(~is_coarse & ~is_time)  # the outermost values are unlike the rest of their range
    owners, outermost, last = columns[trimmed], counts[trimmed] // 250, sizes[trimmed]
    fine[trimmed, 0] = np.minimum(ordered[owners, outermost], fine[trimmed, 1])
    fine[trimmed, last] = np.maximum(ordered[owners, counts[trimmed] - 1 - outermost], fine[trimmed, last - 1])
    return [
        _edged(RANGES, columns, fine, is_coarse=is_coarse, is_nominal=is_time),
        _edged(RANGES, columns, coarse, is_context=False, is_nominal=is_time),
    ]


@kernel
def _cut(ordered: Floats, columns: Ints, counts: Ints, distinct: Ints, wanted: Ints, edges: Floats) -> Ints:
    """Ranges of about equal depth, each cut moved to a wide gap nearby so that no cluster is split.

    Returns the number of ranges that each column got.
    """
    sizes = np.empty(len(columns), np.int64)
    for index in range(len(columns)):
        values, gaps, ranges, size = ordered[columns[index]], counts[index] - 1, wanted[index], 0
        if ranges:
            depth, windows = (1, gaps) if distinct[index] <= ranges else (gaps // ranges, ranges - 1)
            first = (gaps - depth * windows) // 2
            for start in range(first, first + depth * windows, depth):
                best, cut = 0.0, start
                for at in range(depth):
                    nearness = 1.25 - abs(at * (2 / depth) - 1.0137)  # lopsided, so even steps never tie
                    merit = (values[start + at + 1] / 2 - values[start + at] / 2) * nearness
                    if merit > best:
                        best, cut = merit, start + at
                if best > 0:
                    size += 1
                    middle = values[cut] + (values[cut + 1] / 2 - values[cut] / 2)
                    edges[index, size] = middle if middle > values[cut] else values[cut + 1]
            size += 1
            edges[index, 0], edges[index, size] = values[0], values[gaps]
        sizes[index] = size
    return sizes


def _signs(columns: Ints, counts: Ints, ordered: Floats) -> _Cut:
    """For a column that stops at zero: range 0 holds the values that look as if they had lost their sign."""
    small = picked(ordered, counts // 40)[:, None]
    far_below, below, near = (np.count_nonzero(each, 1) for each in (ordered < -small, ordered < 0, ordered <= small))
    is_wall = (near - below >= 10) & (below - far_below <= (near - below) / 50) & (below <= counts / 100)
    columns = columns[is_wall[columns]]
    return _between(columns, -small[columns], "is_sign")


def _clusters(columns: Ints, readings: Array, ordered: Floats) -> _Cut:
    """Ranges that meet in the valleys, if any, between clusters of a column's values."""
    counts = readings["count"]
    is_smooth = (readings["period"] == 0) & (counts >= 4 * _QUANTILES) & (readings["distinct"] > _QUANTILES)
    marks = ordered[columns[is_smooth, None], np.arange(1, _QUANTILES) * counts[is_smooth, None] // _QUANTILES]
    steps = marks[:, 1:] / 2 - marks[:, :-1] / 2
    beside = np.maximum(np.maximum(steps[:, :-4], steps[:, 4:]), readings["resolution"][is_smooth, None])
    own = steps[:, 2:-2]
    is_valley = (own > steps[:, 1:-3]) & (own >= steps[:, 3:-1]) & (own > _VALLEY * beside)
    return _between(columns[is_smooth], np.where(is_valley, marks[:, 2:-3] + own, np.nan), "is_clusters")


def _between(columns: Ints, cuts: Floats, use: str) -> _Cut:
    """Ranges that cover all numbers, and have this one use."""
    edges = np.column_stack((np.full(len(cuts), -np.inf), cuts, np.full(len(cuts), np.inf)))
    return _edged(RANGES, columns, edges, **{each: each == use for each in _USES})
