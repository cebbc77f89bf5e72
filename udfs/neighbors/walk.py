"""Finds k-th neighbour distances for a leaf of queries at a time.

The queries of a leaf walk the tree together, so each box is fetched once and tested against all
of them in a few vector steps. Only those that reach a leaf's box measure its points.
"""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.neighbors import candidates
from oddduck.udfs.neighbors.candidates import Candidates, narrowed, offer, settle, sift, widened
from oddduck.udfs.neighbors.coordinates import Rounding
from oddduck.udfs.neighbors.lanes import add_gaps, reach_box, scan_leaf
from oddduck.udfs.neighbors.metrics import EUCLIDEAN, Space, as_distance, as_total, stretch_of
from oddduck.udfs.neighbors.screen import Screen, code_limit, copy_codes, measure_lanes, reach_code_box, screen_leaf
from oddduck.udfs.neighbors.tree import Tree
from oddduck.udfs.runtime import simd
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.simd import aligned, bit_count, item, lanes_below, load_quad, lowest_bit, quad_lane_count

_FEW_POINTS = 24  # measuring so many singly, for two queries, costs about as much as a scan of the whole leaf
_HOME = -1  # on the stack, the leaf of the queries
_WORK_BETWEEN_PAUSES = 1 << 25  # in leaf scans times axes: some hundredths of a second


class Answers(NamedTuple):
    """By row. A query that is dropped, or scores 0, may write nothing."""

    distances: Floats
    neighbours: Ints  # [row, place]: the k-th and, if there are more places, the nearer ones in any order
    needs_all: bool = False  # the very neighbours, even at distance 0; and at least one that is not a copy


class Question(NamedTuple):
    space: Space
    rounding: Rounding
    tree: Tree
    asking: Tree  # `tree` itself, or the rows with NULLs
    has_nulls: bool
    uses_boxes: bool
    ks: Ints  # [group]
    cutoffs: Floats  # [group], in the tree's coordinates; a query that falls below is dropped
    ceilings: Floats  # [leaf of asking], in the tree's coordinates; no k-th distance lies above
    answers: Answers


class Scratch(NamedTuple):
    queries: Array  # [lane, axis]
    codes: Array  # [lane, word]: the queries, for a screen
    code_limits: Array  # [lane]: the limits, as the screen reads them
    passed: Ints  # [lane]: the points of a leaf that the screen passed
    totals: Array  # [query of a pair, lane]
    stack: Ints
    paused: Ints  # the nodes on the stack, and the queries not finished, when the kernel last stopped


Workspace = tuple[Candidates, Scratch]


def workspace(question: Question, screen: Screen | None) -> Workspace:
    """What one thread needs to answer a question."""
    points = question.tree.points
    _, axes, width = points.shape
    scratch = Scratch(
        queries=np.empty((width, axes), points.dtype),
        codes=np.empty((width, screen.words.shape[1] if screen else 0), np.int32),
        code_limits=aligned((width,), np.int32),
        passed=np.empty(width, np.int64),
        totals=aligned((2, width), points.dtype),
        stack=np.empty(question.tree.depth + 3, np.int64),
        paused=np.zeros(2, np.int64),
    )
    return candidates.no_candidates(points, int(question.ks.max())), scratch


@bare_kernel
def walk(
    question: Question, screen: Screen | None, found: Candidates, scratch: Scratch, leaves: Ints
) -> tuple[int, int]:
    """Go on until it is time for a checkpoint, perhaps in mid-walk. Returns the leaves finished and the work."""
    tree, asking, metric, stack = question.tree, question.asking, question.space.metric, scratch.stack
    answers, work = question.answers, 0
    for index in range(len(leaves)):
        home = leaves[index]
        group = asking.groups[home]
        pending, live = scratch.paused[0], scratch.paused[1]
        if not pending:
            live = _begin(question, found, scratch, home)
            if screen is not None:
                copy_codes(screen, home, scratch.codes)
                for query in range(len(found.limits)):
                    scratch.code_limits[query] = code_limit(screen, abs(found.limits[query]))
            stack[0], stack[1] = group, _HOME
            pending = 1 if question.has_nulls else 2  # a row's own leaf gives it a good first bound
        while pending and live:
            if work > _WORK_BETWEEN_PAUSES:
                scratch.paused[0], scratch.paused[1] = pending, live
                return index, work
            pending -= 1
            node, near = stack[pending], live
            child = ~home if node == _HOME else item(tree.children, node)
            if child == ~home and not question.has_nulls:
                near = live if node == _HOME else 0
            elif question.uses_boxes:
                if screen is not None and screen.suits[home]:
                    near = live & reach_code_box(screen, node, home, scratch.code_limits)
                elif metric == EUCLIDEAN:  # a constant, so that this case gets a loop of its own
                    near = reach_box(EUCLIDEAN, tree, node, asking.points, home, found.limits)
                else:
                    near = reach_box(metric, tree, node, asking.points, home, found.limits)
            if near and child >= 0:
                right_first = _is_nearer_right(tree, node, asking, home)
                stack[pending], stack[pending + 1] = child + (not right_first), child + right_first
                pending += 2
            elif near:
                work += (bit_count(near) + 4) * (tree.points.shape[1] + found.nearest.shape[1])
                live &= ~_visit(question, screen, found, scratch, home, ~child, near)
        scratch.paused[0] = 0
        for query in range(len(found.limits)):  # all first, so that the values arrive while there is other work
            if live >> query & 1:
                sift(question.space, question.rounding, found, query, tree)
        while live:
            query = lowest_bit(live)
            live &= live - 1
            row = found.queries[query].row
            answers.distances[row] = settle(question.space, found, query, tree, group)
            candidates.list_neighbours(found, query, tree, answers.neighbours[row])
    return len(leaves), work


@bare_subroutine
def _begin(question: Question, found: Candidates, scratch: Scratch, home: int) -> int:
    """Set up the queries of a leaf, and return those that need a search."""
    asking, space, rounding = question.asking, question.space, question.rounding
    width, group, metric = quad_lane_count(asking.points), asking.groups[home], space.metric
    axes, live = asking.points.shape[1], 0
    norms = zero = simd.splat_quad(asking.points.dtype.type(0))
    for axis in range(axes):
        norms = add_gaps(metric, True, norms, load_quad(asking.points[home], axis * width), zero)
    simd.store(scratch.totals, 0, norms)
    for lane in range(width):
        wanted = max(question.ks[group] + 1 - asking.copies[home, lane], int(question.answers.needs_all))
        found.limits[lane] = -1
        if lane >= asking.sizes[home] or wanted <= 0:
            continue
        live |= 1 << lane
        query = found.queries[lane]
        for axis in range(axes):
            scratch.queries[lane, axis] = item(asking.points, (home * axes + axis) * width + lane)
        query.row, query.wanted, query.count = asking.rows[home, lane], wanted, 0
        query.stretch = stretch_of(space, query.row) if question.has_nulls else 1.0
        query.slack = rounding.floor + rounding.of_norm * as_distance(metric, item(scratch.totals, lane))
        cutoff = question.cutoffs[group] / as_distance(metric, query.stretch)
        query.floor, query.well_inside = as_total(metric, cutoff), narrowed(metric, rounding, query.slack, cutoff)
        found.limits[lane] = widened(metric, rounding, query.slack, question.ceilings[home])
        for place in range(0, wanted, simd.lane_count(found.nearest)):
            simd.store(found.nearest[lane], place, simd.splat(found.nearest.dtype.type(np.inf)))
    return live


@bare_subroutine
def _is_nearer_right(tree: Tree, node: int, asking: Tree, home: int) -> bool:
    axes, axis = tree.lows.shape[1], item(tree.axes, node)
    own, left = item(asking.nodes, home) * axes + axis, item(tree.children, node) * axes + axis
    return item(asking.lows, own) + item(asking.highs, own) > item(tree.highs, left) + item(tree.lows, left + axes)


@bare_subroutine
def _visit(
    question: Question, screen: Screen | None, found: Candidates, scratch: Scratch, home: int, leaf: int, near: int
) -> int:
    """Offer a leaf's points to the queries in `near`, and return those that this finishes."""
    tree, metric, totals, has_nulls = question.tree, question.space.metric, scratch.totals, question.has_nulls
    points, filled, finished = tree.points[leaf], simd.first_lanes(tree.sizes[leaf]), 0
    passed, width = scratch.passed, quad_lane_count(totals)
    is_screened = screen is not None and screen.suits[home]
    if screen is not None and is_screened:
        near = screen_leaf(screen, leaf, home, scratch.codes, near, scratch.code_limits, passed)
    while near:
        one = lowest_bit(near)
        near &= near - 1
        two = lowest_bit(near) if near else one
        near &= near - 1
        if screen is not None and is_screened and bit_count(passed[one]) + bit_count(passed[two]) <= _FEW_POINTS:
            is_near = True
            for turn in range(1 + (one != two)):
                query = two if turn else one
                measure_lanes(screen, home * width + query, leaf, passed[query], totals[turn])
        elif metric == EUCLIDEAN and not has_nulls:
            is_near = scan_leaf(EUCLIDEAN, False, points, scratch.queries, one, two, found.limits, totals)
        else:
            is_near = scan_leaf(metric, has_nulls, points, scratch.queries, one, two, found.limits, totals)
        for turn in range((1 + (one != two)) * is_near):
            query, own = two if turn else one, totals[turn]
            lanes = filled & lanes_below(load_quad(own, 0), item(found.limits, query))
            if leaf == home and not has_nulls:
                lanes &= ~(1 << query)
            if lanes and _take(question, found, query, leaf, own, lanes):
                found.limits[query] = -1
                finished |= 1 << query
            elif screen is not None and lanes:
                scratch.code_limits[query] = code_limit(screen, found.limits[query])
    return finished


@bare_subroutine
def _take(question: Question, found: Candidates, lane: int, leaf: int, totals: Array, points: int) -> bool:
    """Offer a leaf's points to one query. True if it turns out to fall below the cutoff, or to score 0."""
    tree, space, query = question.tree, question.space, found.queries[lane]
    if bit_count(points & lanes_below(load_quad(totals, 0), query.well_inside)) >= query.wanted:
        return True
    offer(space.metric, question.rounding, found, lane, tree, leaf, totals, points)
    if found.limits[lane] < query.floor:
        return True
    if query.count + len(found.limits) <= found.totals.shape[1]:  # another leaf would still fit
        return False
    sift(space, question.rounding, found, lane, tree)
    return settle(space, found, lane, tree, tree.groups[leaf]) == 0 and not question.answers.needs_all
