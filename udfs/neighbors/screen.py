"""For wide tables: rules points out by dot products of 16-bit integers, at a quarter of the work.

A point's code is its coordinates rounded to whole steps. The distance between two codes is exact, and it is
never more than the points' own plus the rounding, so the screen passes every point that matters.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Ints, Singles
from oddduck.udfs.neighbors.tree import Tree, diagonals, enclose
from oddduck.udfs.runtime import simd
from oddduck.udfs.runtime.bits import add_pair_products, as_pairs, paired
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.simd import aligned, item, lanes_below, load, load_quad, multiply_add, splat_quad, store
from oddduck.udfs.runtime.vector_math import SINGLES, greatest, least, total
from oddduck.udfs.runtime.work import each, spans

_WIDTH = 4 * SINGLES  # of a leaf
_RADIUS = 16_000  # in steps; a gap between two codes then fits in 16 bits, and their squared distance in 30
_RADIUS_IN_USUAL_NORMS = 8  # few rows lie beyond, and the rounding is still a small part of most distances
_LEAST_DIAGONAL = 16  # of a leaf, in roundings; the neighbours in a smaller one would be lost among what passes
_LEAST_STEP = 2.0**-50  # the squares of what lies at the radius must not underflow
_WORDS_PER_STAGE = 32  # the test after a stage costs as much as four words
_VALUES_AT_ONCE = 1 << 18
_LEAVES_SAMPLED = 16


class Screen(NamedTuple):
    words: Array  # [leaf, word, lane]: the codes, two coordinates to a 32-bit word
    half_squares: Array  # [leaf, stage, lane]: half the sum of a code's squares up to the stage's end, rounded down
    lows: Array  # [node, word]: the boxes around the codes
    highs: Array
    suits: Bools  # [leaf]: its queries can use the screen, as none was pulled in and their codes are fine enough
    points: Singles  # [slot, axis], padded with 0 to whole vectors, for measuring one point at a time
    step: float  # in the tree's coordinates


def screen_of(tree: Tree) -> Screen:
    leaves, axes, _ = tree.points.shape
    words, step = -(-axes // 2), _step(tree)
    lows, highs = np.zeros((2, len(tree.children), 2 * words), np.int16)
    screen = Screen(
        aligned((leaves, words, _WIDTH), np.int32),
        aligned((leaves, -(-words // _WORDS_PER_STAGE), _WIDTH), np.int32),
        lows.view(np.int32),
        highs.view(np.int32),
        diagonals(tree) > _LEAST_DIAGONAL * math.sqrt(axes) * step,
        aligned((leaves * _WIDTH, -(-axes // SINGLES) * SINGLES), np.float32),
        step,
    )

    def fill(span: tuple[int, int]) -> None:
        by_slot = screen.points.reshape(leaves, _WIDTH, -1)[slice(*span)]
        by_slot[:, :, :axes], by_slot[:, :, axes:] = tree.points[slice(*span)].transpose(0, 2, 1), 0
        _encode(tree.points, tree.nodes, *span, screen, lows, highs)

    each(fill, spans(leaves, _VALUES_AT_ONCE // (axes * _WIDTH) + 1))
    enclose(tree.children, lows, highs)
    return screen


def _step(tree: Tree) -> float:
    """The codes' step, set by the usual rows. Far ones are pulled in to the radius, which only shortens distances."""
    leaves = np.flatnonzero(tree.sizes)
    sample = tree.points[leaves[:: -(-len(leaves) // _LEAVES_SAMPLED)]]
    usual_norm = math.sqrt(np.median(np.einsum("lap,lap->lp", sample, sample)))
    return float(np.float32(max(_RADIUS_IN_USUAL_NORMS * usual_norm / _RADIUS, _LEAST_STEP)))


@bare_kernel
def _encode(points: Singles, nodes: Ints, start: int, stop: int, screen: Screen, lows: Array, highs: Array) -> None:
    axes, words, stages = points.shape[1], screen.words.shape[1], screen.half_squares.shape[1]
    zero, step = splat_quad(np.float32(0)), screen.step
    for leaf in range(start, stop):
        squares = zero
        for axis in range(axes):
            along = load_quad(points, (leaf * axes + axis) * _WIDTH)
            squares = multiply_add(along, along, squares)
        steps_to_fit = simd.square_root(squares) * (1 / _RADIUS)
        screen.suits[leaf] &= not lanes_below(step, steps_to_fit)
        scales = 1 / max(steps_to_fit, step)
        code_squares = splat_quad(np.int32(0))
        for axis in range(0, axes, 2):
            firsts = load_quad(points, (leaf * axes + axis) * _WIDTH) * scales
            seconds = load_quad(points, (leaf * axes + axis + 1) * _WIDTH) * scales if axis + 1 < axes else zero
            codes, word, node = paired(firsts, seconds), axis // 2, item(nodes, leaf)
            store(screen.words, (leaf * words + word) * _WIDTH, codes)
            code_squares = add_pair_products(code_squares, as_pairs(codes), as_pairs(codes))
            stage = leaf * stages + word // _WORDS_PER_STAGE
            store(screen.half_squares, stage * _WIDTH, code_squares >> 1)
            lows[node, axis], lows[node, axis + 1] = np.rint(least(firsts)), np.rint(least(seconds))
            highs[node, axis], highs[node, axis + 1] = np.rint(greatest(firsts)), np.rint(greatest(seconds))


@bare_subroutine
def copy_codes(screen: Screen, leaf: int, codes: Array) -> None:
    """A leaf's words as [lane, word], so that those of one query lie together."""
    for lane in range(_WIDTH):
        for word in range(codes.shape[1]):
            codes[lane, word] = item(screen.words, (leaf * codes.shape[1] + word) * _WIDTH + lane)


@bare_subroutine
def code_limit(screen: Screen, limit: float) -> int:
    """A bound above half the squared distance between the codes of any two points whose total is below `limit`."""
    axes = screen.points.shape[1]
    # Each coordinate of each code is off by half a step. The tenth more covers the arithmetic in single precision.
    steps = math.sqrt(limit * (1 + (axes + 8) * 2.0**-22)) / screen.step + 1.1 * math.sqrt(axes)
    return int(min(steps * steps / 2 + 1, 2.0**30 - 1))


@bare_subroutine
def reach_code_box(screen: Screen, node: int, home: int, limits: Array) -> int:
    """The points of a leaf whose codes lie within their code limits of a node's box."""
    words, totals = screen.words.shape[1], splat_quad(np.int32(0))
    for word in range(words):
        codes = as_pairs(load_quad(screen.words, (home * words + word) * _WIDTH))
        low, high = _pairs_at(screen.lows, node * words + word), _pairs_at(screen.highs, node * words + word)
        gaps = codes - min(max(codes, low), high)
        totals = add_pair_products(totals, gaps, gaps)
    return lanes_below(totals, load_quad(limits, 0) + load_quad(limits, 0))


@bare_subroutine
def _pairs_at(words: Array, index: int) -> Any:
    return as_pairs(splat_quad(item(words, index)))


@bare_subroutine
def screen_leaf(screen: Screen, leaf: int, home: int, codes: Array, near: int, limits: Array, passed: Ints) -> int:
    """Set passed[query] to the lanes of a leaf that may be below its limit. Returns the queries that have any."""
    words, stages, found = screen.words.shape[1], screen.half_squares.shape[1], 0
    while near:
        # Four queries at once, so that each load serves four products. The last may stand in for missing ones.
        a, near = _taken(near, 0)
        b, near = _taken(near, a)
        c, near = _taken(near, b)
        d, near = _taken(near, c)
        with_a = with_b = with_c = with_d = splat_quad(np.int32(0))
        for stage in range(stages):
            for word in range(stage * _WORDS_PER_STAGE, min((stage + 1) * _WORDS_PER_STAGE, words)):
                others = as_pairs(load_quad(screen.words, (leaf * words + word) * _WIDTH))
                with_a = add_pair_products(with_a, others, _pairs_at(codes, a * words + word))
                with_b = add_pair_products(with_b, others, _pairs_at(codes, b * words + word))
                with_c = add_pair_products(with_c, others, _pairs_at(codes, c * words + word))
                with_d = add_pair_products(with_d, others, _pairs_at(codes, d * words + word))
            # Half a squared distance is the two half squares less the product.
            half_squares = load_quad(screen.half_squares, (leaf * stages + stage) * _WIDTH)
            own = (home * stages + stage) * _WIDTH
            for_a = lanes_below(half_squares - with_a, item(limits, a) - item(screen.half_squares, own + a))
            for_b = lanes_below(half_squares - with_b, item(limits, b) - item(screen.half_squares, own + b))
            for_c = lanes_below(half_squares - with_c, item(limits, c) - item(screen.half_squares, own + c))
            for_d = lanes_below(half_squares - with_d, item(limits, d) - item(screen.half_squares, own + d))
            if not for_a | for_b | for_c | for_d:
                break
        passed[a], passed[b], passed[c], passed[d] = for_a, for_b, for_c, for_d
        found |= (for_a != 0) << a | (for_b != 0) << b | (for_c != 0) << c | (for_d != 0) << d
    return found


@bare_subroutine
def _taken(bits: int, otherwise: int) -> tuple[int, int]:
    """The lowest set bit, and the rest."""
    return simd.lowest_bit(bits) if bits else otherwise, bits & (bits - 1)


@bare_subroutine
def measure_lanes(screen: Screen, slot: int, leaf: int, lanes: int, totals: Singles) -> None:
    """Write a leaf's worth of totals from the point in `slot`: infinite, but for those in `lanes`."""
    axes = screen.points.shape[1]
    store(totals, 0, splat_quad(np.float32(np.inf)))
    while lanes:
        lane = simd.lowest_bit(lanes)
        lanes &= lanes - 1
        squares = simd.splat(np.float32(0))
        for axis in range(0, axes, SINGLES):
            gaps = load(screen.points, slot * axes + axis) - load(screen.points, (leaf * _WIDTH + lane) * axes + axis)
            squares = multiply_add(gaps, gaps, squares)
        totals[lane] = total(squares)
