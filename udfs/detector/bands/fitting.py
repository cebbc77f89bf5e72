"""Fits a band to the histogram of all rows: a centre and two spreads for each group, and thresholds that they share."""

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints, Words
from oddduck.udfs.detector.bands.band import Band
from oddduck.udfs.detector.bands.histogram import BIN_BITS, Grid
from oddduck.udfs.detector.bands.policy import Policy
from oddduck.udfs.detector.bands.thresholds import TELLING, Side, thresholds_of
from oddduck.udfs.detector.columns.distribution import FEWEST_FOR_SHAPE
from oddduck.udfs.runtime.compiled import kernel, subroutine

_BINS_PER_SPREAD = 16
# Quantiles with their deviations under a normal curve. A fifth of wrong values cannot move the first.
_RUNGS = ((0.8, 0.8416), (0.95, 1.645), (0.995, 2.576))
_DISCRETE = 0.25  # the share of rows that equal their group's median, when values come from a short list
DISCRETE_VALLEY = 3.0  # the steps of such a list are no valleys
_DISCRETE_STRAYS = 0.005  # and its rarer entries are no strays
_EXTREME_SHARE = 0.002  # of the rows count as the table's last few
_POOL_WEIGHT = 15.0  # rows; a smaller group takes its spread mostly from the others
_LEAST_DISCRETE_SPREAD = 0.3  # of the usual one: a list may have entries that this group has not used
_NOISE_OF_SPREAD = 2.6  # the variance of its logarithm, times the rows
_ROWS_TO_TELL = 6.0  # the chance that a few rows happen to agree falls by e with so many more
_MANY_GROUPS = 4000  # beyond so many, that chance is met in proportion to their number
_LEAST_GAP = 4.0  # spreads; in a group that itself ranges over powers of ten, a gap is no news
_NOISE_OF_MEDIAN = 1.57  # its variance, over that of a mean


def grid_for(ordered: Floats, least_spread: float, narrowing: float = 1.0) -> Grid:
    """Choose a grid from a sample's sorted quantities. `narrowing` is the share of spread that peer groups leave."""
    fifth = len(ordered) // 5
    middle = ordered[2 * fifth : len(ordered) - 2 * fifth]
    origin = middle[0] if middle[0] == middle[-1] else middle.mean()  # no single row's value
    spread = narrowing * min(spreads_of(ordered, origin))
    return Grid(float(origin), max(spread, least_spread, 1e-305) / _BINS_PER_SPREAD)


def spreads_of(ordered: Floats, centre: float) -> tuple[float, float]:
    """Estimate the spread below the centre and above it, from quantiles."""
    share, deviation = _RUNGS[0]
    rank = int(share * (len(ordered) - 1))
    return float(centre - ordered[-1 - rank]) / deviation, float(ordered[rank] - centre) / deviation


def fit_band(keys: Words, counts: Ints, grid: Grid, policy: Policy) -> Band | None:
    """Fit a band to a histogram's sorted keys and their counts. None if no group is large enough."""
    values, hashes = grid.values(keys), keys >> BIN_BITS
    groups, sizes, centres, rungs, tied = _describe_groups(hashes, values, counts)
    is_kept = sizes >= policy.fewest_rows
    if not is_kept.any():
        return None
    rows = int(sizes[is_kept].sum())
    is_discrete = policy.is_discrete or (not policy.is_exact and tied[is_kept].sum() - is_kept.sum() > _DISCRETE * rows)
    spreads = _spreads(sizes, rungs, is_kept, is_discrete | (tied - 1 > _DISCRETE * sizes) & (not policy.is_exact))
    resolution = np.maximum(np.abs(centres - grid.origin) / 2**12, 2 * grid.width)
    if policy.least_spread_at_knee:
        resolution = np.maximum(resolution, policy.least_spread_at_knee * np.exp(1 - np.maximum(np.abs(centres), 1)))
    spreads = np.maximum(spreads, np.maximum(resolution, policy.least_spread))

    if is_discrete:
        strictness = policy.strictness._replace(valley_width=DISCRETE_VALLEY, stray_share=_DISCRETE_STRAYS)
        policy = policy._replace(strictness=strictness, is_discrete=True)
    offsets = (values - centres[groups]) * is_kept[groups]
    bounds, onsets, is_broken, is_tidy = [], [], False, True
    for sign, spread in zip((-1, 1), spreads, strict=True):
        cells = np.flatnonzero(sign * offsets > 0)[::-sign]  # the outermost of each group first
        side = Side(groups[cells], sign * offsets[cells] / spread[groups[cells]], counts[cells])
        extreme = (_extreme(sign * values, counts) - sign * centres) / spread if len(sizes) > 1 else np.empty(0)
        thresholds, onset, has_tidy_tail = thresholds_of(side, sizes, rows, extreme, policy)
        if len(sizes) > 1:  # the wildest groups set the shared threshold, which must not blind the tidy ones
            gaps = np.where(np.abs(centres) > resolution, policy.widest_gap / spread, np.inf)  # 0 has no multiples
            thresholds = np.minimum(thresholds, _beyond_gap(side, gaps))
        reach = np.fmax(thresholds * spread, 2 * sign * (policy.ordinary - centres))
        bounds.append((centres + sign * reach)[is_kept])
        onsets.append(onset)
        is_tidy &= has_tidy_tail
        is_broken |= bool((sign * offsets + grid.width > reach[groups]).any())
    hashes = hashes[np.searchsorted(groups, np.flatnonzero(is_kept))]
    # A small group may not have had every entry of a short list yet.
    is_firm = (is_tidy and not is_discrete and policy.narrowing <= TELLING) | (sizes[is_kept] >= FEWEST_FOR_SHAPE)
    doubtful = np.flatnonzero(~is_firm)
    return Band(hashes, centres[is_kept], bounds[0], bounds[1], (onsets[0], onsets[1]), is_broken, doubtful, is_tidy)


def _beyond_gap(side: Side, gaps: Floats) -> Floats:
    """The deviation at which each group has had no row for the width of its gap."""
    outer = np.where(np.diff(side.groups, prepend=-1) == 0, np.roll(side.deviations, 1), np.inf)
    is_end = outer - side.deviations > gaps[side.groups]
    ends = np.full(len(gaps), np.inf)
    np.minimum.at(ends, side.groups[is_end], side.deviations[is_end])
    innermost = np.full(len(gaps), np.inf)
    np.minimum.at(innermost, side.groups, side.deviations)
    return np.where(gaps < _LEAST_GAP, np.inf, np.where(innermost > gaps, 0, ends) + gaps)


def _extreme(values: Floats, counts: Ints) -> float:
    """The value that only the table's last few rows exceed."""
    rank = min(int(_EXTREME_SHARE * counts.sum()) + 1, len(values) - 1)
    cells = np.argpartition(-values, rank)[: rank + 1]
    cells = cells[np.argsort(-values[cells])]
    return values.item(cells[min(int(np.searchsorted(counts[cells].cumsum(), rank, "right")), rank)])


def _spreads(sizes: Ints, rungs: Floats, is_kept: Bools, is_discrete: Bools) -> Floats:
    """Estimate spreads, as [below or above, group], shrinking those of small groups towards the usual one."""
    if len(sizes) == 1:  # few rows may well leave one side narrow
        return np.maximum(rungs[0], rungs[0].mean() * _POOL_WEIGHT / (_POOL_WEIGHT + sizes / 4))
    own = np.where(is_discrete, rungs.max(axis=0), rungs[0])
    order = np.argsort(own[:, is_kept], axis=1)
    halfway = (2 * sizes[is_kept][order].cumsum(axis=1) < sizes[is_kept].sum()).sum(axis=1)
    usual = own[:, is_kept][[0, 1], order[[0, 1], halfway]][:, None]  # that of the median row's group
    # A small group may look narrow or wide by chance. Only the first would raise false alarms.
    widened = (sizes * own + _POOL_WEIGHT * usual) / (sizes + _POOL_WEIGHT)
    error = np.sqrt(_NOISE_OF_SPREAD / sizes)
    by_chance = max(np.count_nonzero(is_kept) / _MANY_GROUPS, 1) * np.exp(-sizes / _ROWS_TO_TELL)
    widened = np.minimum(widened, own * np.exp(2 * error) + usual * by_chance)
    narrowed = np.maximum(own * np.exp(-error * ~is_discrete), usual)
    spreads = np.maximum(np.where(own < usual, widened, narrowed), is_discrete * _LEAST_DISCRETE_SPREAD * usual)
    return spreads * np.sqrt(1 + _NOISE_OF_MEDIAN / sizes)


@kernel
def _describe_groups(hashes: Words, values: Floats, counts: Ints) -> tuple[Ints, Ints, Floats, Floats, Ints]:
    """Each cell's group; and each group's rows, median, spreads as [rung, side, group], and rows at its median."""
    groups = np.zeros(len(hashes), np.int64)
    for cell in range(1, len(hashes)):
        groups[cell] = groups[cell - 1] + (hashes[cell] != hashes[cell - 1])
    count = groups[-1] + 1 if len(groups) else 0
    sizes, tied = np.zeros(count, np.int64), np.zeros(count, np.int64)
    centres, rungs = np.empty(count), np.empty((len(_RUNGS), 2, count))
    start = 0
    for group in range(count):
        stop = start
        while stop < len(groups) and groups[stop] == group:
            sizes[group] += counts[stop]
            stop += 1
        last = sizes[group] - 1
        middle = _cell_of_rank(counts, start, last // 2)
        centres[group] = values[middle] / 2 + values[_cell_of_rank(counts, start, last - last // 2)] / 2
        tied[group] = counts[middle]
        for rung in range(len(_RUNGS)):
            share, deviation = _RUNGS[rung]
            rank = int(share * last)  # rounds towards the median, so that the outermost row is never used
            rungs[rung, 0, group] = (centres[group] - values[_cell_of_rank(counts, start, last - rank)]) / deviation
            rungs[rung, 1, group] = (values[_cell_of_rank(counts, start, rank)] - centres[group]) / deviation
        start = stop
    return groups, sizes, centres, rungs, tied


@subroutine
def _cell_of_rank(counts: Ints, cell: int, rank: int) -> int:
    while rank >= counts[cell]:
        rank -= counts[cell]
        cell += 1
    return cell
