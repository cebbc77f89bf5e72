"""Sets each peer group's threshold on one side: that of all groups, unless the group's own rows know better."""

import math
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.detector.bands.policy import Policy
from oddduck.udfs.detector.calibrate import NOTABLE, Strictness, threshold_of

# The last rows of the tail of all groups, as a count and a share. Scores set in with these at the latest,
_LAST_ROWS, _LAST_SHARE = 5, 0.0002
_LEAST_ONSET = 4.5  # but not before this: a normal column has one value in 300,000 so far out
_TIDY = 8.0  # if they lie beyond this, the groups show a habit and no bound, and being far from them says little
TELLING = 0.35  # nor does it where the groups leave more than this share of the spread
_CLEARANCE = 1.2  # a flagged row is this many times as far out as the last ordinary one of its group
_FEWEST_FOR_TAIL = 50  # rows of a group
# Rows beyond a threshold are their group's own population if they are this many, and this much rarer in other groups,
_OWN_ROWS, _OWN_LIFT = 3, 5.0
_OWN_SHARE, _OWN_REPEATS = 0.02, 4  # and are either this share of the group, or have each value this often


class Side(NamedTuple):
    """The cells of a histogram on one side of their group's centre."""

    groups: Ints
    deviations: Floats
    counts: Ints

    def take(self, cells: Ints | slice) -> "Side":
        return Side(self.groups[cells], self.deviations[cells], self.counts[cells])


def thresholds_of(side: Side, sizes: Ints, rows: int, extreme: Floats, policy: Policy) -> tuple[Floats, float, bool]:
    """Find the thresholds; the onset of scores, as a share of the threshold; and whether the tail is tidy.

    `side` runs group by group, each from its outermost cell. Beyond its deviation in `extreme`, a group's values
    are among the last of the whole table.
    """
    strictness = policy.strictness
    falling = side.take(np.argsort(-side.deviations)) if len(sizes) > 1 else side
    shared = threshold_of(falling.deviations, falling.counts, rows, strictness)
    thresholds = np.full(len(sizes), shared)
    flagged = np.count_nonzero(falling.deviations > shared)
    last = flagged + np.searchsorted(falling.counts[flagged:].cumsum(), max(_LAST_ROWS, _LAST_SHARE * rows))
    onset = max(falling.deviations.item(last) if last < len(falling.counts) else 0.0, _LEAST_ONSET)
    if len(sizes) > 1:
        if policy.is_discrete and policy.narrowing > TELLING:  # a usual value that the group has not had is no news
            thresholds = np.maximum(thresholds, extreme)
        least = np.minimum(extreme, onset) if onset <= _TIDY and policy.narrowing <= TELLING else extreme
        _heed_own_gaps(thresholds, side, sizes, np.maximum(least, strictness.least_threshold), strictness)
        _keep_clear(thresholds, side)
        if policy.spares_populations:
            _spare_populations(thresholds, side, sizes, rows)
    return thresholds, min(onset / shared, NOTABLE) if onset <= _TIDY else NOTABLE, onset <= _TIDY


def _heed_own_gaps(thresholds: Floats, side: Side, sizes: Ints, least: Floats, strictness: Strictness) -> None:
    """Lower a group's threshold to a gap in its own tail, but not below `least`. Other groups' tails may hide it."""
    is_large = sizes >= _FEWEST_FOR_TAIL
    gap = strictness.gap + math.log(max(int(is_large.sum()), 1)) / 2  # `least` rules out most of those chances
    own_strictness = strictness._replace(gap=gap, crowd_share=0.0)
    groups = np.unique(side.groups[side.deviations > np.where(is_large, least, np.inf)[side.groups]])
    order = np.argsort(side.groups, kind="stable") if len(groups) else groups  # quick, as it is sorted either way
    starts, stops = np.searchsorted(side.groups[order], [groups, groups + 1]).tolist()
    for group, start, stop in zip(groups.tolist(), starts, stops, strict=True):
        _, deviations, counts = side.take(order[start:stop])
        own = threshold_of(deviations, counts, sizes.item(group), own_strictness)
        thresholds[group] = min(thresholds[group], max(own, least[group]))


def _keep_clear(thresholds: Floats, side: Side) -> None:
    """Move a threshold that cuts through its own group's tail out to where that tail breaks off."""
    outside = np.flatnonzero(side.deviations > thresholds[side.groups])
    if not len(outside):
        return
    has_inner = np.append(side.groups[1:] == side.groups[:-1], False)[outside]
    inner = side.deviations[(outside + 1) % len(side.groups)] * has_inner
    groups, deviations, _ = side.take(outside)
    breaks_off = deviations > _CLEARANCE * inner
    first_break = np.full(len(thresholds), np.inf)
    np.minimum.at(first_break, groups[breaks_off], deviations[breaks_off])
    is_attached = deviations < first_break[groups]
    np.maximum.at(thresholds, groups[is_attached], _CLEARANCE * deviations[is_attached])


def _spare_populations(thresholds: Floats, side: Side, sizes: Ints, rows: int) -> None:
    """Move a group's threshold past rows that are a good part of it, and that other groups lack."""
    groups, deviations, counts = side.take(np.flatnonzero(side.deviations > thresholds[side.groups]))
    outside = np.bincount(groups, counts, len(sizes))
    share_elsewhere = (counts.sum() - outside) / np.maximum(rows - sizes, 1)
    are_repeated = outside >= _OWN_REPEATS * np.bincount(groups, minlength=len(sizes))  # errors scatter
    least_share = np.maximum(np.where(are_repeated, 0, _OWN_SHARE), _OWN_LIFT * share_elsewhere)
    is_own = outside >= np.maximum(_OWN_ROWS, sizes * least_share)
    np.maximum.at(thresholds, groups[is_own[groups]], 2 * deviations[is_own[groups]])
