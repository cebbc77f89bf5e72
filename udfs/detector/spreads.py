"""The centre and spread of a magnitude within each peer group."""

import math
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.detector.checks import RANGE, Check, Term
from oddduck.udfs.detector.sample import Sample
from oddduck.udfs.runtime.compiled import kernel

FEWEST_PEERS = 6
_POOLED_WEIGHT = 5.0  # in rows: how far a group's spread is drawn to that of all groups
_FEWEST_EXCEPTIONS = 8  # so many departures from a common value have a spread of their own
_FEW = 3
_RULE_SHARE = 0.03  # fewer departures than this from what other columns predict break a rule
_STEPS_PER_SPREAD = 0.1  # under such a rule, one step is several spreads


@dataclass(frozen=True)
class Fitted:
    check: Check
    deviations: Floats  # NaN for a row without enough peers
    spread: float  # over all groups


def fit_magnitude(
    sample: Sample, kind: int, target: int, axes: tuple[int, ...] = (), terms: tuple[Term, ...] = ()
) -> Fitted:
    """The check of a row of the levels, less any terms, within the groups that the axes form."""
    reading = sample.readings[target % sample.columns]
    period = 0.0 if kind == RANGE else reading.period
    values = sample.levels[target]
    for weight, left, right in terms:
        values = values - weight * sample.levels[left] * sample.levels[right]
    shape = sample.table_shape(axes)
    cells = sample.cells(axes)
    widest = width_of(sample.levels[target]) if axes else 0.0
    centres, spreads, counts = _by_cell(values, cells, math.prod(shape), widest)
    if period:  # a group that straddles the cut is whole once it is turned to its first centre
        turned, spreads, _ = _by_cell(_wrapped(values - centres[cells], period), cells, len(centres), widest)
        centres += turned
    if axes:
        is_known = np.zeros(shape, bool)
        is_known[tuple(slice(sample.axes[axis].size) for axis in axes)] = True
        centres[~is_known.ravel() | (counts < FEWEST_PEERS)] = np.nan
    residuals = _wrapped(values - centres[cells], period)

    resolution = sample.resolution(target)
    sizes = np.abs(residuals[residuals == residuals])
    pooled, rounding, is_rule = _pooled_spread(sizes, resolution, kind == RANGE)
    if kind == RANGE:
        pooled = max(pooled, reading.slack * float(sample.scales["factor"][target % sample.columns]))
    if axes:
        own = np.where(spreads > rounding, spreads, pooled)
        spreads = pooled * (own / pooled) ** (counts / (counts + _POOLED_WEIGHT)) * (1 + 2 / (counts + 1))
    else:
        spreads = np.array([pooled])
    if kind != RANGE and reading.common is not None and len(sizes):
        spreads = np.maximum(spreads, _least_spread(sample, target, sizes))
    gains = 1 / spreads
    step = -1.0 if is_rule else min(resolution / pooled, 2.0)
    check = Check(kind, target, axes, centres, gains, step, terms, period)
    return Fitted(check, residuals * gains[cells], pooled)


def _least_spread(sample: Sample, target: int, ordered_sizes: Floats) -> float:
    """Where one value is common, groups that nearly all have it must still allow the others.

    That is, unless the check predicts those too.
    """
    column = target % sample.columns
    levels, is_common = sample.levels[target], sample.values[column] == sample.readings[column].common
    departures = np.abs(levels[~is_common & (levels == levels)] - levels[is_common.argmax()])
    return min(float(np.median(departures)) / 2, float(ordered_sizes[-1 - len(ordered_sizes) // 50]) / 2)


def width_of(levels: Floats) -> float:
    """Roughly the spread of the whole column."""
    ordered = np.sort(levels[:1024])
    count = int(np.searchsorted(ordered, np.nan))
    return float(ordered[9 * count // 10] - ordered[count // 10]) / 2 if count else 0.0


def _wrapped(differences: Floats, period: float) -> Floats:
    return differences - period * np.rint(differences / period) if period else differences


def _pooled_spread(sizes: Floats, resolution: float, is_alone: bool) -> tuple[float, float, bool]:
    """The spread, the size below which a departure is rounding, and whether departures break a rule."""
    rounding = max(resolution * _STEPS_PER_SPREAD, 1e-14)
    if not len(sizes):
        return 1.0, rounding, False
    sizes.sort()
    quartile = float(sizes[3 * (len(sizes) - 1) // 4])
    if quartile > rounding:
        return quartile, rounding, False
    departures = len(sizes) - int(np.searchsorted(sizes, 3 * rounding))
    is_common = departures > _RULE_SHARE * len(sizes)
    if (is_alone or is_common) and departures >= (_FEW if is_alone and is_common else _FEWEST_EXCEPTIONS):
        return float(sizes[-(departures // 2)]), rounding, False
    return (max(resolution, rounding), rounding, False) if is_alone else (rounding, rounding, True)


def _by_cell(values: Floats, cells: Ints, size: int, widest: float) -> tuple[Floats, Floats, Floats]:
    summary = np.zeros((3, size))
    if size == 1:
        _summarise(np.sort(values), cells, widest, summary)
    else:
        order = np.argsort(np.where(values == values, values, np.inf))  # NaN would slow the sort
        _summarise(values[order], cells[order], widest, summary)
    return summary[0], summary[1], summary[2]


@kernel
def _summarise(ordered: Floats, cells: Ints, widest: float, summary: Floats) -> None:
    """Each cell's median, spread and count.

    The spread is the upper quartile of the distances from the median, or up to `widest` where more than a few
    rows lie far out, as a second kind of row within the group would.
    """
    size = summary.shape[1]
    ends, grouped = np.zeros(size + 1, np.int64), np.empty(len(ordered))
    for row in range(len(ordered)):
        ends[cells[row] + 1] += ordered[row] == ordered[row]
    for cell in range(size):
        summary[2, cell] = ends[cell + 1]
        ends[cell + 1] += ends[cell]
    for row in range(len(ordered)):
        if ordered[row] == ordered[row]:
            grouped[ends[cells[row]]] = ordered[row]
            ends[cells[row]] += 1
    for cell in range(size):
        count = int(summary[2, cell])
        low, high = ends[cell] - count, ends[cell] - 1
        if count:
            centre = grouped[low + (count - 1) // 2] / 2 + grouped[low + count // 2] / 2
            for skipped in range(count - 1 - 3 * (count - 1) // 4):
                if skipped == max(_FEW, count // 25):
                    summary[1, cell] = min(max(centre - grouped[low], grouped[high] - centre) / 2, widest)
                if centre - grouped[low] > grouped[high] - centre:
                    low += 1
                else:
                    high -= 1
            summary[0, cell] = centre
            summary[1, cell] = max(centre - grouped[low], grouped[high] - centre, summary[1, cell])
