"""What a search knows of each query's nearest points so far, and the exact answer that follows from it.

Rounded distances bound the k-th one. Points well inside that bound are only counted, points well
outside are forgotten, and the few in between are measured exactly.
"""

from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.neighbors.coordinates import Rounding
from oddduck.udfs.neighbors.metrics import Space, as_distance, as_total, exact_distance, fetch_early, value_at
from oddduck.udfs.neighbors.tree import Tree
from oddduck.udfs.runtime import simd
from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.simd import aligned, bit_count, item, lane_count, lanes_below, load, load_quad, store

_QUERY = [
    ("row", "i8"),
    ("wanted", "i8"),  # k, less the query's own copies
    ("count", "i8"),  # of its entries
    ("certain", "i8"),  # after `sift`, how many entries come first because they are surely among the k nearest
    ("slack", "f8"),  # the part of the rounding error that does not grow with distance
    ("stretch", "f8"),
    ("floor", "f8"),  # the cutoff, as a total
    ("well_inside", "f8"),  # a total that is surely below the cutoff
]


class Candidates(NamedTuple):
    """The nearest points so far of a leaf's queries, by lane. A total is a distance, squared if Euclidean."""

    queries: Any
    nearest: Array  # the k least totals, ascending
    limits: Array  # no total from here up matters; -1 once the query is finished
    totals: Array  # [lane, entry], as is the next
    slots: Ints
    doubtful: Floats  # exact distances of the entries in doubt, ascending; for one query at a time


def no_candidates(points: Array, k: int) -> Candidates:
    width, lanes, dtype = points.shape[2], simd.VECTOR_BYTES // points.itemsize, points.dtype
    nearest, limits = aligned((width, -(-k // lanes) * lanes), dtype), aligned((width,), dtype)
    totals, slots = (np.empty((width, 2 * (k + width)), each) for each in (dtype, np.int64))
    return Candidates(np.empty(width, np.dtype(_QUERY, align=True)), nearest, limits, totals, slots, np.empty(k + 1))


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
    before, at = head, start + lane_count(nearest)
    while at < start + count:
        old = load(nearest, at)
        store(nearest, at, max(simd.shifted(before, old), min(old, total)))
        before, at = old, at + lane_count(nearest)
    return max(simd.shifted(0, head), min(head, total))


@bare_subroutine
def offer(
    metric: int, rounding: Rounding, found: Candidates, lane: int, tree: Tree, leaf: int, totals: Array, points: int
) -> None:
    """Take in the points of a leaf whose bits are set in `points`."""
    query, step, first_slot = found.queries[lane], lane_count(totals), leaf * simd.quad_lane_count(totals)
    start, wanted = lane * found.nearest.shape[1], query.wanted
    head, unseen = load(found.nearest, start), points
    while unseen:
        # All at once if they are few. Otherwise a vector's worth, which tightens the bound for the rest.
        next_vector = ((1 << step) - 1) << (simd.lowest_bit(unseen) & -step)
        bits = unseen if bit_count(unseen) <= wanted + 4 else unseen & next_vector
        unseen &= ~bits
        while bits:
            point, bits = simd.lowest_bit(bits), bits & (bits - 1)
            head = _inserted(found.nearest, start, wanted, head, item(totals, point))
            for _ in range(1, min(item(tree.copies, first_slot + point), wanted)):
                head = _inserted(found.nearest, start, wanted, head, item(totals, point))
        store(found.nearest, start, head)
        if unseen:
            unseen &= lanes_below(load_quad(totals, 0), item(found.nearest, start + wanted - 1))
    kth = as_distance(metric, item(found.nearest, start + wanted - 1))
    limit = found.limits[lane] = min(found.limits[lane], widened(metric, rounding, query.slack, kth))
    points &= lanes_below(load_quad(totals, 0), limit)
    count = query.count
    while points:
        point, points = simd.lowest_bit(points), points & (points - 1)
        found.totals[lane, count], found.slots[lane, count] = item(totals, point), first_slot + point
        count += 1
    query.count = count


@bare_subroutine
def sift(space: Space, rounding: Rounding, found: Candidates, lane: int, tree: Tree) -> None:
    """Drop the entries past the limit, put those in doubt last, and start fetching their values."""
    query, totals, slots = found.queries[lane], found.totals[lane], found.slots[lane]
    kth = as_distance(space.metric, found.nearest[lane, query.wanted - 1])
    sure, limit = narrowed(space.metric, rounding, query.slack, kth), found.limits[lane]
    certain = count = np.uintp(0)
    for entry in range(query.count):  # no branch here, since none could be foretold
        total, slot = item(totals, entry), item(slots, entry)
        totals[count], slots[count] = total, slot
        count += np.uintp(total < limit)
    for entry in range(count):
        total, slot = item(totals, entry), item(slots, entry)
        totals[entry], slots[entry] = totals[certain], slots[certain]
        totals[certain], slots[certain] = total, slot
        certain += np.uintp(total < sure)
    query.certain, query.count = certain, count
    fetch_early(space, query.row)
    for entry in range(certain, count):
        fetch_early(space, item(tree.rows, item(slots, entry)))


@bare_subroutine
def settle(space: Space, found: Candidates, lane: int, tree: Tree, group: int) -> float:
    """The exact k-th distance so far of a sifted query. Only the k nearest entries stay, the k-th last."""
    query, totals, slots = found.queries[lane], found.totals[lane], found.slots[lane]
    missing, kept, others, doubtful = query.wanted, query.certain, 0, found.doubtful
    for entry in range(kept):
        missing -= item(tree.copies, item(slots, entry))
    for entry in range(kept, query.count):
        total, slot = item(totals, entry), item(slots, entry)
        row = item(tree.rows, slot)
        distance = exact_distance(space, group, query.row, row, query.stretch)
        # An insertion sort in place: it writes only over entries that have been read.
        place, at = others, kept + others
        while place and _precedes(space, distance, row, doubtful[place - 1], item(tree.rows, slots[at - 1])):
            doubtful[place], totals[at], slots[at] = doubtful[place - 1], totals[at - 1], slots[at - 1]
            place, at = place - 1, at - 1
        doubtful[place], totals[at], slots[at] = distance, total, slot
        others = min(others + 1, missing)
    distance = np.inf
    for entry in range(others):
        if missing > 0:
            distance = doubtful[entry]
            missing -= item(tree.copies, slots[kept])
            kept += 1
    query.count = kept
    return distance


@bare_subroutine
def list_neighbours(found: Candidates, lane: int, tree: Tree, neighbours: Ints) -> None:
    """Write a settled query's k-th neighbour first and, if there is room, each other one as often as it counts."""
    place, count = found.queries[lane].wanted, found.queries[lane].count
    if len(neighbours) < place:
        neighbours[0] = item(tree.rows, found.slots[lane, count - 1])
        return
    for entry in range(count):
        slot = found.slots[lane, entry]
        for _ in range(min(item(tree.copies, slot), place)):
            place -= 1
            neighbours[place] = item(tree.rows, slot)


@bare_subroutine
def _precedes(space: Space, distance: float, row: int, other_distance: float, other: int) -> bool:
    """Whether `row` is the nearer. Values break ties, so that one neighbour explains a row in any row order."""
    if distance == other_distance:
        for feature in range(len(space.values)):
            own, theirs = value_at(space, row, feature), value_at(space, other, feature)
            if own != theirs:
                return own < theirs
    return distance < other_distance
