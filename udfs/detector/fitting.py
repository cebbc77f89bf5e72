"""Fits the detector to samples: searches for checks, calibrates them, and parts them into models."""

from collections.abc import Sequence

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.detector import bulk
from oddduck.udfs.detector.axes import AXIS, VALUES, edge_counts
from oddduck.udfs.detector.bulk_fitting import CALIBRATION_ROWS, fit_bulks
from oddduck.udfs.detector.checks import (
    CHECK,
    COORDINATE,
    FORMULA,
    HOLE,
    LEAST_DISCOUNT,
    PEERS,
    RANGE,
    RARITY,
    RULE,
    has_axis,
    is_tailed,
)
from oddduck.udfs.detector.features import Feature
from oddduck.udfs.detector.formulas import distinct_checks, formula_checks
from oddduck.udfs.detector.holes import hole_checks
from oddduck.udfs.detector.model import EMPTY, Models, Parts
from oddduck.udfs.detector.peers import cluster_checks, peer_checks, range_checks
from oddduck.udfs.detector.ragged import alike, entries, places_of, starts_of
from oddduck.udfs.detector.rarities import rarity_checks
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.detector.rules import rule_checks
from oddduck.udfs.detector.samples import Samples, joined, narrowed, table_cells
from oddduck.udfs.detector.tails import TAIL, fit_tails
from oddduck.udfs.runtime.work import each

# Added to the discount. A row can be unlike its peers for many good reasons, but seldom breaks a rule.
_DOUBT = {RANGE: 0.0, PEERS: 0.2, FORMULA: 0.2, HOLE: 0.3, RULE: -0.3}
_FEWEST_CHANCES = 7  # so that a narrow table gets no more false alarms than a wide one

_Laid = dict[str, tuple[Array, Ints | int]]  # by name, a part of all models, and its length in each


def sample_size(feature_count: int) -> int:
    return min(max(2**20 // max(feature_count, 1), 2048), 32_768)


def stack_size(feature_count: int, rows: int) -> int:
    """How many samples to fit together."""
    return max(2**18 // (feature_count * max(rows, feature_count)), 1)


@np.errstate(all="ignore")  # NaN stands for NULL throughout, and extreme values may overflow to infinity
def fit(features: Sequence[Feature], stack: Floats, populations: Ints, seed: int) -> Models:
    """`stack` is [sample, feature, row]. Each sample is in random order, and stands for its population."""
    samples = Samples(features, np.require(stack, "f8", ["C", "W"]), populations == stack.shape[2])
    formulas, ranges = formula_checks(samples), range_checks(samples)
    among_peers = peer_checks(samples, ranges, formulas)
    checks = joined(
        ranges,
        among_peers,
        cluster_checks(samples),
        distinct_checks(samples, formulas),
        hole_checks(samples, formulas),
        rule_checks(samples),
        rarity_checks(samples),
    )
    checks, coordinates = _with_coordinates(samples, checks)
    _discount(samples, checks)
    laid: _Laid = {
        "population": (np.array(populations, np.int64), 1),
        "sample": (samples.values.ravel(), stack[0].size),
        "scales": (samples.scales, samples.width),
        **_bulks(samples, checks, coordinates, seed),
        **_checks(samples, checks),
    }
    lengths = {name: np.zeros(samples.groups, np.int64) + length for name, (_, length) in laid.items()}
    return Models(features, Parts(**{name: part for name, (part, _) in laid.items()}), Parts(**lengths))


def _with_coordinates(samples: Samples, checks: Array) -> tuple[Array, Ints]:
    """The checks in order of group, with some added; and those whose deviations place a row in the bulk."""
    readings, groups = samples.readings[checks["column"]], samples.group_of(checks)
    is_label = (checks["kind"] == RARITY) & (samples.axes["kind"][checks["axes"][:, 0]] == VALUES)
    may_serve = (is_label | (checks["kind"] == RANGE)) & (readings["distinct"] > 1)
    is_main = may_serve & (is_label | readings["is_measure"])
    coordinates = np.flatnonzero(is_main | may_serve & (np.bincount(groups, is_main) == 0)[groups])  # else times do
    is_plain = ((readings["role"] == Role.FLAG) | readings["is_heavy"] & (checks["axis_count"] == 0))[coordinates]
    checks = joined(checks, _on_plain_scale(samples, checks["column"][coordinates[is_plain]]))
    coordinates[is_plain] = np.arange(len(groups), len(checks))
    groups = samples.group_of(checks)
    order = np.argsort(groups, kind="stable")
    return checks[order], np.argsort(order)[coordinates[np.argsort(groups[coordinates], kind="stable")]]


def _on_plain_scale(samples: Samples, columns: Ints) -> Array:
    checks = samples.tabled(samples.drafted(COORDINATE, columns, columns))
    skipped = samples.readings["count"][columns] // 20 * samples.readings["is_heavy"][columns]
    low, high = (samples.quantiles(columns, at) * samples.scales["factor"][columns] for at in (skipped, -1 - skipped))
    samples.centres[checks["first_cell"]] = low
    samples.gains[checks["first_cell"]] = 1 / np.where(high > low, high - low, 1)
    return checks


def _discount(samples: Samples, checks: Array) -> None:
    groups, kinds = samples.group_of(checks), checks["kind"]
    doubts = np.array([_DOUBT.get(kind, np.nan) for kind in range(RARITY + 1)])[kinds]
    # A check that guards a constant gives the sample no chance of a false alarm.
    is_idle: Bools = (kinds == RANGE) & (samples.readings["distinct"][checks["column"]] < 2)
    counts = np.zeros((samples.groups, RARITY + 1), np.int64)
    np.add.at(counts, (groups, kinds), (doubts == doubts) & ~is_idle)
    chances = (counts * np.count_nonzero(counts, axis=1, keepdims=True))[groups, kinds]
    discounts = np.where(chances, np.log10(np.maximum(chances, _FEWEST_CHANCES)) + doubts, 0)
    checks["discount"] = np.maximum(discounts - checks["credit"], LEAST_DISCOUNT)


def _bulks(samples: Samples, checks: Array, chosen: Ints, seed: int) -> _Laid:
    groups = samples.group_of(checks)
    widths, numbers = np.bincount(groups[chosen], minlength=samples.groups), places_of(groups)
    records, tails = np.empty(samples.groups, bulk.BULK), np.empty(samples.groups, TAIL)
    coordinates, points = np.empty(len(chosen), bulk.COORDINATE), [EMPTY.points] * samples.groups
    for same in alike(widths):
        places = starts_of(widths)[same, None] + np.arange(widths[same[0]])
        own = checks[chosen[places]]
        found = fit_bulks(samples.deviations(own.ravel(), CALIBRATION_ROWS), own["kind"] != RARITY, seed)
        records[same], tails[same], coordinates[places] = found.records, found.tails, found.coordinates
        for group, drawn in zip(same.tolist(), found.points.reshape(len(same), -1), strict=True):
            points[group] = drawn
    coordinates["check"] = numbers[chosen]
    return {
        "bulk": (records, 1),
        "bulk_tail": (tails, 1),
        "coordinates": (coordinates, widths),
        "points": (np.concatenate(points), np.array([len(each) for each in points])),
    }


def _checks(samples: Samples, checks: Array) -> _Laid:
    """The checks with their tails, and the tables and axes that they use, all numbered within their group."""
    groups, is_rule, is_axis = samples.group_of(checks), checks["kind"] == RULE, has_axis(checks)
    tails, tailed = np.zeros((len(checks), 2), TAIL), np.flatnonzero(is_tailed(checks["kind"]))

    def calibrate(part: slice) -> None:
        tails[tailed[part]] = fit_tails(samples.deviations(checks[tailed[part]]), checks["step"][tailed[part]])

    each(calibrate, samples.tasks(len(tailed)))

    used = np.union1d(checks["axes"][is_axis], checks["target"][is_rule])
    used = used[np.argsort(samples.group_of(samples.axes)[used], kind="stable")]
    axes, axis_groups = narrowed(samples.axes[used], AXIS), samples.group_of(samples.axes)[used]
    edges = entries(axes["first_edge"], edge_counts(axes))[1]
    axes["first_edge"], edges_per_group = _within_groups(edge_counts(axes), axis_groups)
    axes["column"] %= samples.width

    numbers, records = np.zeros(len(samples.axes), np.int64), narrowed(checks, CHECK)
    numbers[used] = places_of(axis_groups)
    records["axes"] = numbers[checks["axes"]] * is_axis
    for name in ("target", "factors"):
        records[name] = checks[name] // samples.columns * samples.width + checks[name] % samples.width
    records["target"][is_rule] = numbers[checks["target"][is_rule]]
    records["first_cell"], cells_per_group = _within_groups(checks["cell_count"], groups)
    cells = table_cells(checks)[1]
    return {
        "axes": (axes, np.bincount(axis_groups)),
        "edges": (samples.edges[edges], edges_per_group),
        "checks": (records, np.bincount(groups)),
        "centres": (samples.centres[cells], cells_per_group),
        "gains": (samples.gains[cells], cells_per_group),
        "tails": (tails.ravel(), 2 * np.bincount(groups)),
    }


def _within_groups(lengths: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Where each list starts among those of its group, and each group's total."""
    totals = np.bincount(groups, lengths).astype(np.int64)
    return starts_of(lengths)[:-1] - starts_of(totals)[groups], totals
