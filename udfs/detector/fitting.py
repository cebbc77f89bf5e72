"""Fits the detector to a sample: reads the columns, searches for checks, and calibrates them."""

from collections.abc import Sequence

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector import axes as axis_tables
from oddduck.udfs.detector import checks as check_tables
from oddduck.udfs.detector.axes import LABELS, VALUES
from oddduck.udfs.detector.bulk import fit_bulk
from oddduck.udfs.detector.checks import COORDINATE, RANGE, RARITY, RULE, Check
from oddduck.udfs.detector.features import Feature
from oddduck.udfs.detector.formulas import distinct_checks, formula_checks, tight_column_sets
from oddduck.udfs.detector.holes import hole_checks
from oddduck.udfs.detector.labels import rarity_checks, rule_checks
from oddduck.udfs.detector.levels import fit_scales, levels_of
from oddduck.udfs.detector.model import Model
from oddduck.udfs.detector.peers import cluster_checks, peer_checks, range_checks
from oddduck.udfs.detector.readings import Role, read
from oddduck.udfs.detector.sample import Sample
from oddduck.udfs.detector.tails import TAIL, fit_tails
from oddduck.udfs.runtime.work import checkpoint, each, spans

_VALUES_PER_TASK = 1 << 18


def sample_size(feature_count: int) -> int:
    return min(max(2**20 // max(feature_count, 1), 2048), 32_768)


@np.errstate(all="ignore")  # NaN stands for NULL throughout, and extreme values may overflow to infinity
def fit(features: Sequence[Feature], values: Floats, population: int, seed: int) -> Model:
    """`values` is a sample of `population` rows, in random order."""
    values = np.array(values, np.float64, order="C")
    sample = _sample(features, values, population)
    checkpoint()
    formulas = formula_checks(sample)
    ranges, among_peers = peer_checks(sample, range_checks(sample), formulas)
    rarities = rarity_checks(sample)
    checks = [
        *ranges.values(),
        *among_peers,
        *cluster_checks(sample),
        *distinct_checks(sample, formulas),
        *hole_checks(sample, tight_column_sets(sample, formulas)),
    ]
    tailed = len(checks)
    checks += [*rule_checks(sample), *rarities]
    coordinates = _coordinates(sample, checks)

    used = sorted({axis for check in checks for axis in check.axes} | {c.target for c in checks if c.kind == RULE})
    axes, edges = axis_tables.packed([sample.axes[axis] for axis in used])
    records, tables = check_tables.packed(checks, {axis: number for number, axis in enumerate(used)})
    codes = sample.codes[used]

    def deviations(chosen: slice | list[int]) -> Floats:
        return check_tables.deviations_of(records[chosen], tables, axes, sample.levels, codes)

    tails, steps = np.zeros((len(checks), 2), TAIL), np.array([check.step for check in checks])

    def calibrate(span: tuple[int, int]) -> None:
        part = slice(*span)
        tails[part] = fit_tails(deviations(part), steps[part])

    each(calibrate, spans(tailed, max(_VALUES_PER_TASK // sample.rows, 1)))
    is_free = [checks[index].kind != RARITY for index in coordinates]
    bulk = fit_bulk(deviations(coordinates), coordinates, is_free, seed)
    return Model(features, values, population, sample.scales, axes, edges, records, tables, tails, bulk)


def _sample(features: Sequence[Feature], values: Floats, population: int) -> Sample:
    readings = each(lambda column: read(features[column], values[column]), range(len(features)))
    scales, axes = fit_scales(readings), axis_tables.fit_axes(features, readings, values.shape[1])
    checkpoint()
    codes = axis_tables.codes_of(*axis_tables.packed(axes), values)
    return Sample(readings, values, scales, levels_of(scales, values), axes, codes, population == values.shape[1])


def _coordinates(sample: Sample, checks: list[Check]) -> list[int]:
    """The checks whose deviations place a row in the bulk. Adds those that serve nothing else."""
    chosen: list[int] = []
    context: list[int] = []
    for index, check in enumerate(list(checks)):
        is_label = check.kind == RARITY and sample.axes[check.axes[0]].kind in (LABELS, VALUES)
        if not is_label and check.kind != RANGE:
            continue
        column = sample.axes[check.axes[0]].column if is_label else check.target % sample.columns
        reading = sample.readings[column]
        if not reading.varies:
            continue
        if reading.role is Role.FLAG or (reading.is_heavy and not check.axes):
            chosen.append(len(checks))
            checks.append(_on_plain_scale(sample, column))
        else:
            (chosen if is_label or reading.is_measure else context).append(index)
    return chosen or context


def _on_plain_scale(sample: Sample, column: int) -> Check:
    reading = sample.readings[column]
    skipped = len(reading.ordered) // 20 if reading.is_heavy else 0
    low, high = reading.ordered[[skipped, -1 - skipped]] * sample.scales["factor"][column]
    return Check(COORDINATE, column, (), np.array([low]), np.array([1 / (high - low or 1)]))
