"""The exact k nearest reference rows in a subspace: a rough filter, then double precision for what passes."""

from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints, Singles
from oddduck.udfs.lesod.projection import BATCH, BLOCK, Points, Projection, rough_limit
from oddduck.udfs.runtime import simd
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.simd import aligned, item, lanes_below, load, lowest_bit, multiply_add, splat, store
from oddduck.udfs.runtime.vector_math import DOUBLES, SINGLES, greatest, if_below, least, total

_BUCKETS_PER_NEIGHBOUR = 3  # the k-th least bucket then lets about 1.2 k rows through
_TOP_BIT = -(2**63)  # set before `lowest_bit`, which must not be given 0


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


def empty_search(points: Points) -> Search:
    _, blocks, columns, _ = points.rough.shape
    rows = blocks * BLOCK
    buckets = SINGLES * min(blocks, -(-_BUCKETS_PER_NEIGHBOUR * (points.k + 1) // SINGLES))
    return Search(
        negated=np.zeros((BATCH, points.exact.shape[2])),
        factors=np.zeros((BATCH, columns), np.float32),
        norms=np.zeros(BATCH),
        rough=aligned((BATCH, rows), np.float32),
        minima=aligned((BATCH, buckets), np.float32),
        ones=np.ones(buckets, np.float32),
        found=np.zeros(rows + DOUBLES, np.int64),
        squares=aligned((rows + DOUBLES,), float),
        weights=aligned((rows + DOUBLES,), float),
    )


@bare_subroutine
def aim(search: Search, query: int, projection: Projection, width: int) -> None:
    """Work out a query's rough coordinates from its exact ones."""
    norm = 0.0
    for at in range(width):
        offset = search.negated[query, projection.columns[at]] + projection.origin[at]
        # Beyond the clamp `rough_limit` lets every row through.
        search.factors[query, at] = 2 * min(max(offset, -1e16), 1e16)
        norm += offset * offset
    search.norms[query] = norm


@bare_subroutine
def _kth_least(values: Array, start: int, weights: Array, size: int, k: int, leeway: int) -> Any:
    """The least value with a weight of k up to it, or one with at most `leeway` more; infinity if none has.

    The values fill whole vectors, and no value is moved: each round counts those up to a guess.
    """
    number, lanes = values.dtype.type, simd.lane_count(values)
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


@bare_subroutine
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


@bare_subroutine
def _exact_squares(exact: Floats, mask: Floats, negated: Floats, found: Ints, size: int, squares: Floats) -> None:
    """Write the candidates' squared distances, four at a time, and so up to three places after `size` too."""
    padded = len(mask)
    for at in range(size, size + 3):
        found[at] = 0
    for at in range(0, size, 4):
        row_a, row_b = item(found, at) * padded, item(found, at + 1) * padded
        row_c, row_d = item(found, at + 2) * padded, item(found, at + 3) * padded
        a = b = c = d = splat(0.0)
        for column in range(0, padded, DOUBLES):
            inside, point = load(mask, column), load(negated, column)
            a = _add_square(a, multiply_add(load(exact, row_a + column), inside, point))
            b = _add_square(b, multiply_add(load(exact, row_b + column), inside, point))
            c = _add_square(c, multiply_add(load(exact, row_c + column), inside, point))
            d = _add_square(d, multiply_add(load(exact, row_d + column), inside, point))
        squares[at], squares[at + 1], squares[at + 2], squares[at + 3] = total(a), total(b), total(c), total(d)


@bare_subroutine
def _add_square(sums: Any, gap: Any) -> Any:
    return multiply_add(gap, gap, sums)


@bare_subroutine
def _write_list(squares: Floats, weights: Floats, size: int, kth: float, k: int, out: Floats) -> float:
    """Write the k least squares to `out`, each as often as it counts, and return the least."""
    filled = 0
    for at in range(size):
        square = item(squares, at)
        copies = int(item(weights, at)) * (square < kth)
        store(out, filled, splat(square))
        for more in range(DOUBLES, copies, DOUBLES):
            store(out, filled + more, splat(square))
        filled += copies
    for at in range(filled, k, DOUBLES):
        store(out, at, splat(kth))
    store(out, k, splat(np.inf))
    closest = splat(kth)
    for at in range(0, k, DOUBLES):
        closest = min(closest, load(out, at))
    return least(closest)


@bare_kernel
def nearest(
    exact: Floats, projection: Projection, width: int, search: Search, query: int, k: int, is_own: bool, out: Floats
) -> tuple[int, float, float]:
    """Write the k least squared distances of a measured query to `out`, in no order, then infinities.

    `is_own` if it is one of the group's rows in `exact`. Returns how many candidates `search` now holds, every
    neighbour and tie among them, and the least and the k-th squared distance.
    """
    negated, _, norms, rough, minima, ones, found, squares, weights = search
    buckets = minima.shape[1]
    rough_kth = _kth_least(minima, query * buckets, ones, buckets, k + is_own, 2 + k // 8)
    limit = rough_limit(rough_kth, norms[query], projection.recentred, width)
    size = _rows_below(rough, query, limit, found)
    _exact_squares(exact, projection.mask, negated[query], found, size, squares)
    itself = 0
    for at in range(size):
        weights[at] = item(projection.counts, item(found, at))
        itself = at if squares[at] == 0 else itself
    weights[itself] -= is_own
    store(squares, size, splat(np.inf))
    store(weights, size, splat(0.0))
    kth = _kth_least(squares, 0, weights, size, k, 0)
    return size, _write_list(squares, weights, size, kth, k, out), kth
