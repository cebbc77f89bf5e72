"""The exact k nearest reference rows in a subspace: a rough filter, then double precision for what passes."""

from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints, Singles
from oddduck.udfs.lesod.projection import BATCH, BLOCK, Points, aligned, rough_limit, squared_distance
from oddduck.udfs.lesod.vector_math import DOUBLES, SINGLES, greatest, if_below, least, total
from oddduck.udfs.runtime.compiled import kernel, subroutine
from oddduck.udfs.runtime.simd import item, lanes_below, load, lowest_bit, splat, store

_BUCKETS_PER_NEIGHBOUR = 3  # the k-th least bucket then lets about 1.2 k rows through
_TOP_BIT = -(2**63)


class Search(NamedTuple):
    """Room for a batch of queries, and for the candidates of one of them."""

    negated: Floats  # [query, column]
    factors: Singles  # [query, column of the subspace]
    norms: Floats
    rough: Singles  # [query, reference row]
    minima: Singles  # [query, bucket]
    ones: Singles
    found: Ints
    squares: Floats
    weights: Floats


def empty_search(points: Points, k: int) -> Search:
    _, blocks, columns, _ = points.rough.shape
    rows = blocks * BLOCK
    buckets = SINGLES * min(blocks, -(-_BUCKETS_PER_NEIGHBOUR * (k + 1) // SINGLES))
    return Search(
        negated=np.zeros((BATCH, points.exact.shape[2])),
        factors=np.zeros((BATCH, columns), np.float32),
        norms=np.zeros(BATCH),
        rough=aligned(BATCH * rows, np.float32).reshape(BATCH, rows),
        minima=aligned(BATCH * buckets, np.float32).reshape(BATCH, buckets),
        ones=np.ones(buckets, np.float32),
        found=np.empty(rows + DOUBLES, np.int64),
        squares=aligned(rows + DOUBLES, float),
        weights=aligned(rows + DOUBLES, float),
    )


@subroutine
def aim(search: Search, query: int, medians: Floats, group: int, columns: Ints, width: int) -> None:
    """Work out a query's rough coordinates from its exact ones."""
    norm = 0.0
    for at in range(width):
        column = item(columns, at)
        offset = item(search.negated, query * search.negated.shape[1] + column)
        offset += item(medians, group * medians.shape[1] + column)
        # Beyond the clamp `rough_limit` lets every row through.
        search.factors[query, at] = 2 * min(max(offset, -1e16), 1e16)
        norm += offset * offset
    search.norms[query] = norm


@subroutine
def _kth_least(values: Array, start: int, weights: Array, size: int, k: int, leeway: int) -> Any:
    """The least value with a weight of k up to it, or one with at most `leeway` more; infinity if none has.

    The values fill whole vectors, and no value is moved: each round counts those up to a guess.
    """
    number, lanes = values.dtype.type, 64 // values.itemsize
    zero, far, before = splat(number(0)), splat(number(np.inf)), splat(number(-np.inf))
    lows, highs, mass = far, before, zero
    for at in range(0, size, lanes):
        value = load(values, start + at)
        lows, highs = min(lows, value), max(highs, if_below(value, far, value, before))
        mass = mass + if_below(value, far, load(weights, at), zero)
    low, high, under, over = least(lows), greatest(highs), number(0), total(mass)
    if over < k:
        return number(np.inf)
    wanted = number(k + 0.5 * leeway)
    while low < high and over > k + leeway:
        guess = number(low + (high - low) * min(max((wanted - under) / (over - under), 0.1), 0.9))
        pivot = splat(guess if guess < high else low)
        lows, highs, mass = far, before, zero
        for at in range(0, size, lanes):
            value = load(values, start + at)
            lows = if_below(pivot, value, min(lows, value), lows)
            highs = if_below(pivot, value, highs, max(highs, value))
            mass = if_below(pivot, value, mass, mass + load(weights, at))
        weight, next_low, next_high = total(mass), least(lows), greatest(highs)
        enough = weight >= k
        low, under = (low, under) if enough else (next_low, weight)
        high, over = (next_high, weight) if enough else (high, over)
    return high


@subroutine
def _rows_below(rough: Singles, query: int, limit: np.float32, found: Ints) -> int:
    bound, size, rows = splat(limit), 0, rough.shape[1]
    for row in range(0, rows, BLOCK):
        bits = 0
        for part in range(0, BLOCK, SINGLES):
            bits |= lanes_below(load(rough, query * rows + row + part), bound) << part
        while True:
            for _ in range(3):  # writing past the last set bit is cheaper than a mispredicted branch
                found[np.uint64(size)] = row + lowest_bit(bits | _TOP_BIT)
                size += bits != 0
                bits &= bits - 1
            if bits == 0:
                break
    return size


@kernel
def nearest(
    exact: Floats,
    group: int,
    mask: Floats,
    counts: Floats,
    width: int,
    search: Search,
    query: int,
    k: int,
    is_reference: bool,
    lists: Floats,
    slot: int,
) -> tuple[int, float, float]:
    """Write the k least squared distances of a measured query to lists[slot], in no order, then infinities.

    Returns how many candidates `search` now holds, every neighbour and tie among them, and the least and
    the k-th squared distance.
    """
    negated, _, norms, rough, minima, ones, found, squares, weights = search
    buckets = minima.shape[1]
    rough_kth = _kth_least(minima, query * buckets, ones, buckets, k + is_reference, 2 + k // 8)
    size = _rows_below(rough, query, rough_limit(rough_kth, norms[query], width), found)
    point, holds_itself = negated[query], is_reference
    for at in range(size):
        row = item(found, at)
        squares[at] = squared_distance(exact, group * exact.shape[1] + row, mask, point)
        is_itself = holds_itself & (squares[at] == 0)
        weights[at] = item(counts, row) - is_itself
        holds_itself ^= is_itself
    store(squares, size, splat(np.inf))
    store(weights, size, splat(0.0))
    kth = _kth_least(squares, 0, weights, size, k, 0)
    filled, closest = 0, kth
    for at in range(size):
        square = squares[at]
        copies = int(weights[at]) * (square < kth)
        lists[slot, np.uint64(filled)] = square
        for copy in range(1, copies):
            lists[slot, filled + copy] = square
        filled += copies
        closest = min(closest, square if copies else kth)
    for at in range(filled, lists.shape[1]):
        lists[slot, at] = kth if at < k else np.inf
    return size, closest, kth
