"""What a search knows of each query's nearest points so far, and the exact answer that follows from it.

Rounded distances bound the k-th one. Points well inside that bound are only counted, points well
outside are forgotten, and the few in between are measured exactly.
"""

from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.neighbors.coordinates import Rounding
from oddduck.udfs.neighbors.lanes import totals_below
from oddduck.udfs.neighbors.metrics import Space, as_distance, as_total, exact_distance, fetch_early, value_at
from oddduck.udfs.neighbors.tree import Tree
from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.simd import (
    VECTOR_BYTES,
    aligned,
    bit_count,
    item,
    lane_count,
    like,
    load,
    lowest_bit,
    quad_lane_count,
    shifted,
    splat,
    store,
)


class Candidates(NamedTuple):
    """The nearest points so far of a leaf's queries, by lane. A total is a distance, squared if Euclidean."""

    nearest: Array  # the k least totals, ascending
    limits: Array  # no total from here up matters; -1 once the query is finished
    slacks: Floats  # the part of the rounding error that does not grow with distance
    wanted: Ints  # k, less the query's own copies
    stretches: Floats
    rows: Ints
    certain: Ints  # after `sift`, how many entries come first because they are surely among the k nearest
    counts: Ints  # of the entries in the next two
    totals: Array
    slots: Ints
    doubtful: Floats  # exact distances of the entries in doubt, ascending; for one query at a time


def no_candidates(points: Array, k: int) -> Candidates:
    width, lanes, dtype = points.shape[2], VECTOR_BYTES // points.itemsize, points.dtype
    capacity = 2 * (k + width)
    return Candidates(
        aligned((width, -(-k // lanes) * lanes), dtype),
        aligned((width,), dtype),
        np.empty(width),
        np.empty(width, np.int64),
        np.empty(width),
        np.empty(width, np.int64),
        np.empty(width, np.int64),
        np.empty(width, np.int64),
        np.empty((width, capacity), dtype),
        np.empty((width, capacity), np.int64),
        np.empty(k + 1),
    )


@bare_subroutine
def widened(metric: int, rounding: Rounding, slack: float, distance: float) -> float:
    """A total beyond every point that may truly lie within a rounded `distance`."""
    return as_total(metric, (distance + 2 * slack) * (1 + rounding.of_distance))


@bare_subroutine
def narrowed(metric: int, rounding: Rounding, slack: float, distance: float) -> float:
    """A total below which every point truly lies within a rounded `distance`."""
    return as_total(metric, max(distance * (1 - rounding.of_distance) - 2 * slack, 0.0))


@bare_subroutine
def _inserted(nearest: Array, start: int, count: int, head: Any, total: float) -> Any:
    """Insert into an ascending list, without a branch. Its first vector is `head`, which stays in a register."""
    new, before, at = splat(like(nearest, total)), head, start + lane_count(nearest)
    while at < start + count:
        old = load(nearest, at)
        store(nearest, at, max(shifted(before, old), min(old, new)))
        before = old
        at += lane_count(nearest)
    return max(shifted(splat(like(nearest, 0)), head), min(head, new))


@bare_subroutine
def offer(
    metric: int,
    rounding: Rounding,
    found: Candidates,
    query: int,
    tree: Tree,
    leaf: int,
    totals: Array,
    at: int,
    lanes: int,
) -> None:
    """Take in the points of a leaf in `lanes`, whose totals start at totals[at]."""
    step, first_slot, wanted = lane_count(totals), leaf * quad_lane_count(totals), item(found.wanted, query)
    start = query * found.nearest.shape[1]
    head, unseen = load(found.nearest, start), lanes
    while unseen:
        # All at once if they are few. Otherwise a vector's worth, which tightens the bound for the rest.
        bits = (
            unseen if bit_count(unseen) <= wanted + 4 else unseen & (((1 << step) - 1) << (lowest_bit(unseen) & -step))
        )
        unseen &= ~bits
        while bits:
            lane = lowest_bit(bits)
            bits &= bits - 1
            head = _inserted(found.nearest, start, wanted, head, item(totals, at + lane))
            for _ in range(1, min(item(tree.copies, first_slot + lane), wanted)):
                head = _inserted(found.nearest, start, wanted, head, item(totals, at + lane))
        store(found.nearest, start, head)
        if unseen:
            unseen &= totals_below(totals, at, item(found.nearest, start + wanted - 1))
    kth = item(found.nearest, start + wanted - 1)
    limit = min(found.limits[query], widened(metric, rounding, found.slacks[query], as_distance(metric, kth)))
    found.limits[query] = limit
    lanes &= totals_below(totals, at, limit)
    count = found.counts[query]
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        found.totals[query, count], found.slots[query, count] = item(totals, at + lane), first_slot + lane
        count += 1
    found.counts[query] = count


@bare_subroutine
def is_crowded(found: Candidates, query: int) -> bool:
    """True when another leaf might not fit."""
    return found.counts[query] + len(found.limits) > found.totals.shape[1]


@bare_subroutine
def sift(space: Space, rounding: Rounding, found: Candidates, query: int, tree: Tree) -> None:
    """Drop the entries past the limit, put those in doubt last, and start fetching their values."""
    totals, slots = found.totals[query], found.slots[query]
    kth = as_distance(space.metric, found.nearest[query, found.wanted[query] - 1])
    sure, limit = narrowed(space.metric, rounding, found.slacks[query], kth), found.limits[query]
    certain = count = np.uintp(0)
    for entry in range(found.counts[query]):  # no branch here, since none could be foretold
        total, slot = item(totals, entry), item(slots, entry)
        totals[count], slots[count] = total, slot
        count += np.uintp(total < limit)
    for entry in range(count):
        total, slot = item(totals, entry), item(slots, entry)
        totals[entry], slots[entry] = totals[certain], slots[certain]
        totals[certain], slots[certain] = total, slot
        certain += np.uintp(total < sure)
    found.certain[query], found.counts[query] = certain, count
    fetch_early(space, found.rows[query])
    for entry in range(certain, count):
        fetch_early(space, item(tree.rows, item(slots, entry)))


@bare_subroutine
def settle(space: Space, found: Candidates, query: int, tree: Tree, group: int) -> float:
    """The exact k-th distance so far of a sifted query. Only the k nearest entries stay, the k-th last."""
    missing, totals, slots = found.wanted[query], found.totals[query], found.slots[query]
    kept, others, doubtful = found.certain[query], 0, found.doubtful
    for entry in range(kept):
        missing -= item(tree.copies, item(slots, entry))
    for entry in range(kept, found.counts[query]):
        total, slot = item(totals, entry), item(slots, entry)
        row = item(tree.rows, slot)
        distance = exact_distance(space, group, found.rows[query], row, found.stretches[query])
        # An insertion sort in place: it writes only over entries that have been read.
        place, at = others, kept + others
        while place and _precedes(space, distance, row, doubtful[place - 1], tree.rows[slots[at - 1]]):
            doubtful[place], totals[at], slots[at] = doubtful[place - 1], totals[at - 1], slots[at - 1]
            place, at = place - 1, at - 1
        doubtful[place], totals[at], slots[at] = distance, total, slot
        others = min(others + 1, missing)
    distance = np.inf
    for entry in range(others):
        if missing > 0:
            distance = doubtful[entry]
            missing -= tree.copies[slots[kept]]
            kept += 1
    found.counts[query] = kept
    return distance


@bare_subroutine
def list_neighbours(found: Candidates, query: int, tree: Tree, neighbours: Ints) -> None:
    """Write a settled query's k-th neighbour first and, if there is room, each other one as often as it counts."""
    place, count = found.wanted[query], found.counts[query]
    if len(neighbours) < place:
        neighbours[0] = tree.rows[found.slots[query, count - 1]]
        return
    for entry in range(count):
        slot = found.slots[query, entry]
        for _ in range(min(tree.copies[slot], place)):
            place -= 1
            neighbours[place] = tree.rows[slot]


@bare_subroutine
def _precedes(space: Space, distance: float, row: int, other_distance: float, other: int) -> bool:
    """Whether `row` is the nearer. Values break ties, so that one neighbour explains a row in any row order."""
    if distance == other_distance:
        for feature in range(len(space.values)):
            own, theirs = value_at(space, row, feature), value_at(space, other, feature)
            if own != theirs:
                return own < theirs
    return distance < other_distance
