"""Searches the sample for the peer groups that say most about a quantity: its *context*."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints, Singles
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.axes import Axis, Cycle, Labels, Ranges, equidepth_edges, is_period, readable
from oddduck.udfs.detector.columns.distribution import FEWEST_FOR_SHAPE, Distribution
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.columns.pairs import unit_rows
from oddduck.udfs.detector.rows import Sample, sorted_values
from oddduck.udfs.runtime.blas import product
from oddduck.udfs.runtime.compiled import reordering_kernel
from oddduck.udfs.runtime.work import checkpoint

_ROWS_PER_RANGE, _MOST_RANGES = 40, 48
_FEWEST_TO_TRIM, _WIDEST_END = 24, 8.0  # ranges; and times the next one's width, which takes in all of a normal column
_RANGE_ROWS = 4096  # show what a few dozen ranges explain; labels get all rows, as they may be thousands
_MOST_NUMBER_AXES = 128  # a wider table is left to formulas
_FEWEST_ENTITIES = 128  # fewer whole numbers, such as percentages, are well served by ranges
_CLIP = 3.0  # spreads, so that a few wrong values choose no context
_MOST_LEFT = 0.6  # of the variance. Peers that leave more show little that the whole column does not
_MOST_SPREAD_LEFT = 0.8  # of the variance of distances from the centre
_MOST_LEFT_BY_SECOND = 0.75  # of what the first axis leaves
_BETTER_THAN_LINE = 0.7  # or else a formula is the better check
_CONTEXTS = 3  # single axes for each quantity; runners-up keep results steady from one sample to the next
OUTDONE = 2.5  # a check that leaves this many times the spread of the best one adds only false alarms
_GLANCE = 512  # rows show a centre and a spread well enough
_MISS = 12.0  # median residuals, which makes eight spreads
_FEW_RANGES, _MOST_MISSES, _FEWEST_MISSES = 0.15, 0.7, 10  # chance does not put so many of them into so few ranges
_ROWS_PER_CELL = 20  # on average, where two axes are crossed


class Context(NamedTuple):
    axes: tuple[Axis, ...]
    narrowing: float  # the share of the spread that is left within its groups


class _Candidate(NamedTuple):
    axis: Axis
    codes: Array  # each sampled row's class; the last is for rows in none
    size: int

    @property
    def is_number(self) -> bool:
        return isinstance(self.axis, Ranges) and self.axis.feature.role is Role.NUMBER


def contexts_of(
    sample: Sample, quantities: Sequence[Floats], own: Sequence[Sequence[Feature]], are_residuals: bool = False
) -> list[list[Context]]:
    """Find a few contexts for each quantity, best first. None uses a column in `own`."""
    candidates = sample.memo("axes", lambda: _candidates(sample))
    if are_residuals:  # a formula is to judge later rows too
        candidates = [each for each in candidates if not is_period(each.axis)]
    if not candidates or not quantities:
        return [[] for _ in quantities]
    scores = _standardised(quantities, sample)
    left, spread_left = _shares_left(sample, candidates, scores)
    is_number = np.array([each.is_number for each in candidates])
    is_barred = np.array([[_is_barred(each.axis.feature, columns) for columns in own] for each in candidates])
    spread_left[is_number] = spread_left[is_number] if are_residuals else np.inf  # any slope makes both ends look wide
    left[is_number] = _unless_straight(left[is_number], scores, [each for each in candidates if each.is_number])
    merits = np.minimum(left / _MOST_LEFT, spread_left / _MOST_SPREAD_LEFT)
    merits[is_barred] = np.inf
    chosen = [_best(candidates, column) for column in merits.T]
    contexts = [
        [Context((readable(candidates[place].axis, sample),), min(left[place, target], 1) ** 0.5) for place in places]
        for target, places in enumerate(chosen)
    ]
    contexts = [[each for each in found if each.narrowing <= OUTDONE * found[0].narrowing] for found in contexts]
    for target, first, second, share in _crossings(sample, candidates, scores, chosen, is_barred | is_number[:, None]):
        axes = readable(candidates[first].axis, sample), readable(candidates[second].axis, sample)
        contexts[target].insert(0, Context(axes, contexts[target][0].narrowing * share**0.5))
    return contexts


def _is_barred(context: Feature, own: Sequence[Feature]) -> bool:
    """Whether a column may not be a context: the quantity uses it, or a model would hold what a private key fixes."""
    return context in own or (context.is_private and own[0].is_private)


def context_of_misses(sample: Sample, residuals: Floats, features: Collection[Feature]) -> list[Context]:
    """Find a term in whose few ranges a formula's misses gather. Errors scatter, so the formula ends there."""
    sizes = np.abs(residuals[:_RANGE_ROWS])
    glance = sorted_values(sizes[:_GLANCE])
    is_miss = sizes > _MISS * (glance[len(glance) // 2] if len(glance) else np.inf)
    if np.count_nonzero(is_miss) < _FEWEST_MISSES:
        return []
    for candidate in sample.memo("axes", lambda: _candidates(sample)):
        if candidate.is_number and candidate.axis.feature in features:
            misses = np.sort(np.bincount(candidate.codes, is_miss, candidate.size)[:-1])
            in_few = misses[len(misses) - int(_FEW_RANGES * len(misses)) :].sum()
            if in_few >= max(_FEWEST_MISSES, _MOST_MISSES * misses.sum()):
                return [Context((readable(candidate.axis, sample),), 1.0)]
    return []


def _candidates(sample: Sample) -> list[_Candidate]:
    axes: list[Axis] = []
    numbers = 0
    for feature in sample.features:
        if feature.is_constant or feature is sample.group:
            continue
        if feature.is_label or feature.role is Role.CALENDAR:
            axes.append(Labels(feature))
        elif feature.is_measure or feature.role is Role.TIME:
            numbers += 1
            axes += _axes_of_magnitude(sample, feature) if numbers <= _MOST_NUMBER_AXES else []
    return [_classified(sample, axis) for axis in axes]


def _axes_of_magnitude(sample: Sample, feature: Feature) -> list[Axis]:
    ordered = sample.ordered(feature)
    count = min(len(ordered) // _ROWS_PER_RANGE, _MOST_RANGES)
    if count < 2 or ordered[0] == ordered[-1]:
        return []
    edges = equidepth_edges(ordered, count)
    if (
        feature.role is Role.NUMBER and len(edges) > _FEWEST_TO_TRIM
    ):  # rows far out in a tail are no peers of each other
        edges[0] = max(edges[0], edges[1] - _WIDEST_END * (edges[2] - edges[1]))
        edges[-1] = min(edges[-1], edges[-2] + _WIDEST_END * (edges[-2] - edges[-3]))
    axes: list[Axis] = [Ranges(feature, edges)]
    if feature.role is Role.TIME:
        days = (ordered[-1] - ordered[0]) / SECONDS_PER_DAY
        if feature.step < SECONDS_PER_DAY and days >= 3:
            axes.append(Cycle(feature, is_weekly=False))
        if days >= 21:
            axes.append(Cycle(feature, is_weekly=True))
    elif feature.kind is Kind.INTEGER and feature.role is Role.NUMBER:
        # Whole numbers may be the ids of some entity, whatever their name.
        shape = Distribution(ordered)
        if len(shape.distinct) > _FEWEST_ENTITIES and not shape.is_bell_shaped:
            axes.append(Labels(feature))
    return axes


def _classified(sample: Sample, axis: Axis) -> _Candidate:
    classes = axis.classes(sample)
    if isinstance(axis, Labels):
        distinct, codes = np.unique(np.fmin(classes, np.inf), return_inverse=True)  # NaN would slow the sort
        return _Candidate(axis, codes.astype(np.uint32), len(distinct) + bool(distinct[-1] < np.inf))
    size = len(axis.edges) if isinstance(axis, Ranges) else 25
    candidate = _Candidate(axis, np.fmin(classes, size - 1).astype(np.uint32), size)
    return candidate._replace(codes=candidate.codes[:_RANGE_ROWS]) if candidate.is_number else candidate


def _standardised(quantities: Sequence[Floats], sample: Sample) -> Singles:
    """Compute clipped robust z-scores, as [row, quantity], with NaN for NULL."""
    scores = np.empty((len(quantities), sample.count), np.float32)
    for row, values in zip(scores, quantities, strict=True):
        values = within_groups(values, sample)
        first = values[:_GLANCE]
        ordered = np.sort(first if (first == first).all() else values[values == values][:_GLANCE])
        if len(ordered) < FEWEST_FOR_SHAPE:
            row[:] = np.nan
            continue
        low, middle, high = ordered[[len(ordered) // 10, len(ordered) // 2, -1 - len(ordered) // 10]]
        spread = (high - low) / 2.56 or np.abs(ordered - middle).mean() or np.nan
        np.clip((values - middle) / spread, -_CLIP, _CLIP, out=row, casting="same_kind")
    return np.ascontiguousarray(scores.T)


def within_groups(values: Floats, sample: Sample) -> Floats:
    """Subtract the mean of each `per` group, where the groups share a detector."""
    if sample.group is None:
        return values
    groups = sample.values[sample.group.index]
    codes = sample.memo("groups", lambda: np.unique(groups, return_inverse=True)[1])
    return less_class_means(values, codes[: len(values)])


def less_class_means(values: Array, codes: Ints) -> Array:
    """Subtract from each value the mean of its class. A row that is alone in its class gets NaN."""
    is_present = values == values
    counts = np.bincount(codes, is_present)
    means = np.bincount(codes, np.where(is_present, values, 0)) / np.where(counts > 1, counts, np.nan)
    return values - means[codes]


def _shares_left(sample: Sample, candidates: Sequence[_Candidate], scores: Singles) -> tuple[Floats, Floats]:
    """The share of variance left within classes, as [axis, quantity], for the scores and for their absolute values."""
    is_present = scores == scores
    filled = np.where(is_present, scores, np.float32(0))
    table = np.hstack([is_present, filled, np.abs(filled)], dtype=np.float32)
    found = np.empty((len(candidates), 6, scores.shape[1]))
    for candidate, sums in zip(candidates, found, strict=True):
        checkpoint()
        _sum_classes(candidate.codes, candidate.size, table, sums)
    classes, rows, totals, explained = found[:, 0], found[:, 1], found[:, 2:4], found[:, 4:]
    squares = {
        count: np.square(filled[:count]).sum(axis=0, dtype=float) for count in {len(c.codes) for c in candidates}
    }
    square_sums = np.array([squares[len(each.codes)] for each in candidates])[:, None]
    freedom = rows - classes
    within = np.maximum(square_sums - explained, 0) / freedom[:, None]
    overall = (square_sums - totals**2 / rows[:, None]) / (rows[:, None] - 1)
    # Chance lowers the share by about this much, and small groups have uncertain centres.
    chance = np.sqrt(2 * classes / (rows * freedom))
    group_rows = rows / classes * sample.population / sample.count
    shares = (within / overall + 0.001) * (np.exp(4 * chance) * (1 + 3 / group_rows))[:, None]
    is_usable = (freedom >= FEWEST_FOR_SHAPE) & (group_rows >= FEWEST_PEERS / 2)
    shares = np.where(is_usable[:, None] & (overall > 1e-4), shares, np.inf)
    return shares[:, 0], shares[:, 1]


def _unless_straight(left: Floats, scores: Singles, candidates: Sequence[_Candidate]) -> Floats:
    if not candidates:
        return left
    ranks = np.array([np.where(each.codes < each.size - 1, each.codes, np.nan) for each in candidates], np.float32)
    correlations = product(unit_rows(ranks), unit_rows(scores[:_RANGE_ROWS].T).T)
    return np.where(left < _BETTER_THAN_LINE * (1 - correlations**2) - 0.05, left, np.inf)


def _best(candidates: Sequence[_Candidate], merits: Floats) -> list[int]:
    """The places of the best axes that are worthwhile, each of another column."""
    worthwhile = np.flatnonzero(merits < 1)
    by_feature: dict[Feature, int] = {}
    for place in worthwhile[np.argsort(merits[worthwhile].round(4), kind="stable")].tolist():
        by_feature.setdefault(candidates[place].axis.feature, place)
    return list(by_feature.values())[:_CONTEXTS]


def _crossings(
    sample: Sample, candidates: Sequence[_Candidate], scores: Singles, chosen: Sequence[list[int]], is_barred: Bools
) -> list[tuple[int, int, int, float]]:
    """Find the quantities whose best axis a second much improves, each with both axes and the share that is left."""
    targets = [target for target, places in enumerate(chosen) if places and not is_barred[places[0], target]]
    if not targets:
        return []
    residuals = [less_class_means(scores[:, target], candidates[chosen[target][0]].codes) for target in targets]
    left, _ = _shares_left(sample, candidates, np.array(residuals, np.float32).T)
    sizes = np.array([each.size - 1 for each in candidates])
    found = []
    for target, shares in zip(targets, left.T, strict=True):
        first = chosen[target][0]
        is_too_fine = sizes * sizes[first] * _ROWS_PER_CELL > sample.population
        shares = np.where(is_barred[:, target] | is_too_fine, np.inf, shares)
        if shares.min() < _MOST_LEFT_BY_SECOND:
            found.append((target, first, int(shares.round(4).argmin()), float(shares.min())))
    return found


@reordering_kernel
def _sum_classes(codes: Array, size: int, table: Singles, found: Floats) -> None:
    """Fill `found` with the sums that `_shares_left` unpacks. `table` is [row, presences, scores and their sizes]."""
    count = table.shape[1] // 3
    sums = np.zeros((size, table.shape[1]), np.float32)
    for row in range(len(codes)):
        total, entries = sums[codes[row]], table[row]
        for column in range(len(entries)):
            total[column] += entries[column]
    found[:] = 0
    for code in range(size):
        for target in range(count):
            rows = sums[code, target]
            found[0, target] += rows > 0
            found[1, target] += rows
            for side in range(2):
                total_of_class = np.float64(sums[code, (side + 1) * count + target])
                found[2 + side, target] += total_of_class
                found[4 + side, target] += total_of_class**2 / max(rows, 1)
