"""Rough distances within a subspace, in single precision, with a bound on their error.

The rough distance from q to p is |p|^2 - 2 q.p, which leaves out |q|^2. The error grows with the
norms, so coordinates are taken from the columns' medians or, within a tight cluster, from one of its rows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints, Singles
from oddduck.udfs.lesod.density import TIE
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.simd import aligned, item, load, load_quad, multiply_add, splat, store
from oddduck.udfs.runtime.vector_math import DOUBLES, SINGLES, least_of_four, total

BLOCK = 4 * SINGLES  # reference rows measured together
BATCH = 4  # queries measured together
MEDIANS: Any = np.int64(-1)  # in place of a row
_KEY_FACTOR = -0.9173281  # any number whose powers have no simple relation
_NEGLIGIBLE = 1e-17  # smaller coordinates count as 0, as their squares would be denormal and slow


class Points(NamedTuple):
    """The scaled reference rows of groups of one size."""

    exact: Floats  # [group, row, column], padded to whole vectors
    rough: Singles  # [group, block, column, row in the block]
    medians: Floats  # [group, column]
    k: int


class Projection(NamedTuple):
    """One group's reference rows in one subspace."""

    mask: Floats  # 1 for each column of the subspace, 0 for the others
    columns: Ints
    origin: Floats  # for each of `columns`, where the rough coordinates start
    recentred: Singles  # how far that is from the median
    panels: Singles  # [block, the squared norm and then each of `columns`, row in the block], packed
    counts: Floats  # the copies that a row stands for; those get an infinite norm and are never found
    keys: Singles  # equal for rows that are equal in the subspace
    last_with_key: Array


def points_of(scaled: Floats, k: int) -> Points:
    """Lay out [column, group, row] values."""
    columns, groups, rows = scaled.shape
    exact = aligned((groups, rows, -(-columns // DOUBLES) * DOUBLES), float)
    exact[:, :, :columns], exact[:, :, columns:] = scaled.transpose(1, 2, 0), 0
    medians = np.partition(scaled, rows // 2)[:, :, rows // 2]
    rough = np.zeros((columns, groups, -(-rows // BLOCK) * BLOCK), np.float32)
    rough[:, :, :rows] = scaled - medians[:, :, None]
    rough[np.abs(rough) < _NEGLIGIBLE] = 0
    blocked = rough.reshape(columns, groups, -1, BLOCK).transpose(1, 2, 0, 3)
    rough = aligned(blocked.shape, np.float32)
    rough[:] = blocked
    return Points(exact, rough, medians.T.copy(), k)


def empty_projection(points: Points) -> Projection:
    _, blocks, columns, _ = points.rough.shape
    return Projection(
        mask=np.zeros(points.exact.shape[2]),
        columns=np.empty(columns, np.int64),
        origin=np.empty(columns),
        recentred=np.empty(columns, np.float32),
        panels=aligned((blocks * (columns + 1) * BLOCK,), np.float32),
        counts=np.empty(blocks * BLOCK),
        keys=np.empty(blocks * BLOCK, np.float32),
        last_with_key=np.empty(2 << (blocks * BLOCK).bit_length(), np.int32),
    )


@bare_subroutine
def _coincide(exact: Floats, a: int, b: int, mask: Floats) -> bool:
    """Whether two flat rows of `exact` are equal in the subspace."""
    gaps = splat(0.0)
    for at in range(0, len(mask), DOUBLES):
        gap = load(exact, a * len(mask) + at) - load(exact, b * len(mask) + at)
        gaps = multiply_add(abs(gap), load(mask, at), gaps)
    return total(gaps) == 0


@bare_kernel
def project(points: Points, group: int, projection: Projection, width: int, centre: int) -> None:
    """Fill the panels for the first `width` of the columns, about the row `centre` or the MEDIANS."""
    exact, rough, medians, _ = points
    _, columns, origin, recentred, panels, _, keys, _ = projection
    blocks = rough.shape[1]
    for at in range(width):
        recentred[at] = 0 if centre == MEDIANS else rough[group, centre // BLOCK, columns[at], centre % BLOCK]
        origin[at] = medians[group, columns[at]] + recentred[at]
    for block in range(blocks):
        source = (group * blocks + block) * rough.shape[2] * BLOCK
        for part in range(0, BLOCK, SINGLES):
            target = block * (width + 1) * BLOCK + part
            norm = key = splat(np.float32(0))
            for at in range(width):
                value = load(rough, source + item(columns, at) * BLOCK + part)
                key = multiply_add(key, _KEY_FACTOR, value)
                value = value - item(recentred, at)
                store(panels, target + (at + 1) * BLOCK, value)
                norm = multiply_add(value, value, norm)
            store(panels, target, norm)
            store(keys, block * BLOCK + part, key)
    _merge_copies(exact, group, projection, width)


@bare_subroutine
def _merge_copies(exact: Floats, group: int, projection: Projection, width: int) -> None:
    """Let one row stand for all its copies. A row gets one look: a missed copy costs only time."""
    mask, _, _, _, panels, counts, keys, last_with_key = projection
    rows = exact.shape[1]
    for at in range(len(last_with_key)):
        last_with_key[at] = 0
    for row in range(rows):
        bits = np.uint64(np.float32(keys[row]).view(np.uint32))
        slot = (bits * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & np.uint64(len(last_with_key) - 1)
        earlier = last_with_key[slot]
        is_suspect = item(keys, earlier) == keys[row] and earlier != row
        if is_suspect and _coincide(exact, group * rows + row, group * rows + earlier, mask):
            counts[earlier] += 1
            panels[row // BLOCK * (width + 1) * BLOCK + row % BLOCK] = np.inf
        else:
            counts[row] = 1
            last_with_key[slot] = row
    for row in range(rows, len(keys)):
        panels[row // BLOCK * (width + 1) * BLOCK + row % BLOCK] = np.inf


@bare_subroutine
def rough_limit(kth: float, norm: float, recentred: Singles, width: int) -> np.float32:
    """The rough distance that no neighbour reaches, ties included, if k other rows lie within `kth`.

    A rough distance plus `norm` = |q|^2 is off the true square D by at most e (|q|^2 + |p|^2), and
    |p|^2 <= 2 |q|^2 + 2 D. Besides, p was rounded before it was recentred, which moved it a little.
    """
    error = (3 * width + 12) * 2.0**-24
    if norm > 1e30 or error > 0.25:
        return np.float32(np.inf)
    moved = 0.0
    for at in range(width):
        moved += abs(item(recentred, at)) * 2.0**-24
    radius = math.sqrt(max(kth + norm + 3 * error * norm, 0.0) / (1 - 2 * error)) + 2 * (TIE + moved)
    limit = radius * radius * (1 + 2 * error) + 3 * error * norm - norm
    return np.float32(limit + abs(limit) * 2.0**-22)


@bare_subroutine
def _store_block(sums: Any, rough: Singles, at: int, minima: Singles, bucket: int) -> None:
    store(rough, at, sums)
    store(minima, bucket, min(least_of_four(sums), load(minima, bucket)))


@bare_kernel
def measure(panels: Singles, width: int, factors: Singles, count: int, rough: Singles, minima: Singles) -> None:
    """Rough distances from the first `count` queries, whose coordinates times -2 are `factors`.

    The reference rows are dealt into buckets, and `minima` receives the least distance in each.
    """
    rows, buckets, stride = rough.shape[1], minima.shape[1], factors.shape[1]
    for at in range(0, count * buckets, SINGLES):
        store(minima, at, splat(np.float32(np.inf)))
    bucket = 0
    for row in range(0, rows, BLOCK):
        panel = row * (width + 1)
        a = b = c = d = load_quad(panels, panel)
        if count == 1:
            for at in range(width):
                a = multiply_add(load_quad(panels, panel + (at + 1) * BLOCK), item(factors, at), a)
        else:
            for at in range(width):
                values = load_quad(panels, panel + (at + 1) * BLOCK)
                a = multiply_add(values, item(factors, at), a)
                b = multiply_add(values, item(factors, at + stride), b)
                c = multiply_add(values, item(factors, at + 2 * stride), c)
                d = multiply_add(values, item(factors, at + 3 * stride), d)
            _store_block(b, rough, row + rows, minima, bucket + buckets)
            _store_block(c, rough, row + 2 * rows, minima, bucket + 2 * buckets)
            _store_block(d, rough, row + 3 * rows, minima, bucket + 3 * buckets)
        _store_block(a, rough, row, minima, bucket)
        bucket = bucket + SINGLES if bucket + SINGLES < buckets else 0
