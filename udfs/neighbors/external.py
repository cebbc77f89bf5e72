"""The partition method (Ramaswamy, Rastogi and Shim) for more rows than memory holds.

1. A kd-tree over a sample cuts the rows into compact partitions on disk.
2. A row's k-th distance within its partition bounds its true one from above. The rows of greatest bound are candidates.
3. Each candidate is measured against the partitions within its bound.
4. The answer is exact once the n-th of these distances exceeds the bound of every row that was no candidate.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.matrix import matrix_of
from oddduck.udfs.columns.scaling import Scaling
from oddduck.udfs.neighbors.buckets import Part, deal, joined
from oddduck.udfs.neighbors.coordinates import frame_of, points_of
from oddduck.udfs.neighbors.index import Request
from oddduck.udfs.neighbors.knn import feature_shares, find_neighbours, nearest
from oddduck.udfs.neighbors.metrics import lengths
from oddduck.udfs.neighbors.splitting import AXIS, LEAST_LEAF, LEFT, START, STOP, split
from oddduck.udfs.runtime.compiled import bare_kernel
from oddduck.udfs.runtime.spool import Spool
from oddduck.udfs.runtime.work import each

_FILL = 0.8  # of a partition, since a sample misjudges sizes
# A bound is loose only near a cut, as for the few rows that it parts from their cluster.
_CANDIDATES_PER_OUTLIER, _CANDIDATES_PER_PARTITION = 8, 64
_LEAST_CANDIDATES = 4000
_LEAST_SEARCHES_ALLOWED = 1_000_000  # of one candidate in one partition
_ROWS_PER_SEARCH_ALLOWED = 4
_ROWS_GATHERED_PER_NEIGHBOUR = 3  # before the farther ones are dropped; copies may leave 2


class PrunedTooLittleError(Exception):
    """The bounds leave more candidates than can be measured."""


class TopRows(NamedTuple):
    """Rows that may rank within `top`. The last axis is the row's."""

    values: Floats
    positions: Ints
    scores: Floats
    shares: Floats  # of each feature in the score


@dataclass(frozen=True)
class Partitions:
    buckets: list[Sequence[Part]]
    rows: int
    scaled: Scaling  # of all rows
    capacity: int  # the rows that one thread may hold


def partitioned(
    parts: Sequence[Part], count: int, sample: Floats, scaled: Scaling, metric: int, spool: Spool[Part], capacity: int
) -> Partitions:
    """Cut `count` rows without an infinity. `sample` holds some of those that are complete."""
    matrix = matrix_of(np.ascontiguousarray(sample))
    frame = frame_of(matrix, scaled, is_single=False)
    leaf_size = max(int(_FILL * capacity * sample.shape[1] / count), 2 * LEAST_LEAF)
    nodes, order = split(points_of(frame, np.arange(sample.shape[1])), matrix.starts, leaf_size, by_position=False)
    lefts, features, cuts = nodes[:, LEFT].copy(), frame.features[nodes[:, AXIS]], np.zeros(len(nodes))
    for node in np.flatnonzero(lefts >= 0):
        cuts[node] = sample[features[node], order[nodes[node, START] : nodes[lefts[node], STOP]]].max()

    def leaves_of(values: Floats) -> Ints:
        rows, leaves = np.flatnonzero(np.isnan(values).any(axis=0)), np.zeros(values.shape[1], np.int64)
        if len(rows):  # a row takes what it lacks from the nearest sampled one, and so joins its likely neighbours
            values, lacking = values.copy(), values[:, rows]
            _, donors, _ = nearest(lacking, sample, 1, scaled, metric, np.full(len(rows), np.inf))
            values[:, rows] = np.where(np.isnan(lacking), donors, lacking)
        _descend(values, lefts, features, cuts, leaves)
        return leaves

    buckets = chain(*deal(parts, count, leaves_of, spool, capacity).values())
    return Partitions([spool.at(bucket) for bucket in buckets], count, scaled, capacity)


@bare_kernel
def _descend(values: Floats, lefts: Ints, features: Ints, cuts: Floats, nodes: Ints) -> None:
    for row in range(len(nodes)):
        node = 0
        while lefts[node] >= 0:
            node = lefts[node] + (values[features[node], row] > cuts[node])
        nodes[row] = node


def top_rows(partitions: Partitions, k: int, request: Request) -> TopRows:
    """At least the rows whose k-th distance ranks within `request.top`."""
    assert request.top
    top, most = request.top, max(2 * partitions.capacity, _LEAST_CANDIDATES)  # that memory holds
    spare = max(_CANDIDATES_PER_PARTITION * len(partitions.buckets), _LEAST_CANDIDATES)
    count = min(_CANDIDATES_PER_OUTLIER * top + spare, most)
    for _ in range(2 if top <= most else 0):
        candidates = _Candidates(partitions, k, replace(request, top=count))
        found, cutoff = candidates.settled(top)
        if not candidates.floor or cutoff > candidates.floor:
            return found
        # Once more, with as many candidates as memory holds, but no more work than a search for a share of all rows.
        allowed = max(partitions.rows // _ROWS_PER_SEARCH_ALLOWED, _LEAST_SEARCHES_ALLOWED)
        more = min(most, count * allowed // max(candidates.searches, 1))
        if more < 2 * count:
            break
        count, request = more, replace(request, floor=np.nextafter(cutoff, 0))
    raise PrunedTooLittleError


class _Candidates:
    """The `request.top` rows of greatest bound, in descending order. No other row's bound is above `floor`."""

    def __init__(self, partitions: Partitions, k: int, request: Request) -> None:
        self._partitions, self._k, self._request = partitions, k, request
        self._lock = threading.Lock()
        self._rows = Part(np.empty((partitions.scaled.centre.size, 0)), np.empty(0, np.int64))
        self._bounds, self.floor = np.empty(0), request.floor
        self.searches = 0  # of one candidate in one partition
        self._boxes = each(self._add, partitions.buckets, "bounding distances")

    def _add(self, bucket: Sequence[Part]) -> Floats:
        """Search a partition on its own. Returns its box, as the least and the greatest values."""
        part, count = joined(bucket), self._request.top
        matrix = matrix_of(part.values, None, not np.isnan(part.values).any())
        request = replace(self._request, floor=self.floor)
        bounds = find_neighbours(matrix, np.array([self._k]), self._partitions.scaled, request).scores
        bounds[np.isnan(bounds)] = np.inf  # too few complete rows here
        with self._lock:
            new = np.flatnonzero(bounds > self.floor)
            bounds = np.concatenate([self._bounds, bounds[new]])
            best = np.argsort(-bounds, kind="stable")[:count]
            self._rows, self._bounds = joined([self._rows, part.take(new)]).take(best), bounds[best]
            if len(best) == count:
                self.floor = self._bounds[-1]
        return np.stack([np.fmin.reduce(part.values, axis=1), np.fmax.reduce(part.values, axis=1)])

    def settled(self, top: int) -> tuple[TopRows, float]:
        """Measure the candidates, a block at a time. Returns the best, and a distance that `top` of them reach."""
        (values, positions), bounds, k = self._rows, self._bounds, self._k
        scaled, metric = self._partitions.scaled, self._request.metric
        scores, kth = np.zeros(len(bounds)), np.zeros_like(values)
        cutoff, start, most = 0.0, 0, max(self._partitions.capacity // 2 // (k + 1), 1)
        stop = min(len(bounds) // 4 + top, len(bounds), most)  # the first block's cutoff tends to rule out the rest
        while start < stop:
            around = self._rows_around(values[:, start:stop], bounds[start:stop])
            meets_itself = ~np.isnan(values[:, start:stop]).any(axis=0)
            for extra in np.unique(meets_itself):
                rows = start + np.flatnonzero(meets_itself == extra)
                scores[rows], kth[:, rows], _ = nearest(
                    values[:, rows], around, k + extra, scaled, metric, bounds[rows]
                )
            cutoff = np.partition(scores, -top)[-top] if len(scores) >= top else 0.0
            start, stop = stop, min(stop + most, int(np.count_nonzero(bounds >= cutoff)))
        best = np.flatnonzero(scores >= cutoff)
        shares = feature_shares(values.T[best], kth.T[best], scaled.half_unit, metric)
        return TopRows(values[:, best], positions[best], scores[best], shares.T), cutoff

    def _rows_around(self, values: Floats, bounds: Floats) -> Floats:
        """Gather from the partitions some rows among which are the k + 1 nearest of each of these candidates."""
        scaled, metric, k = self._partitions.scaled, self._request.metric, self._k + 1
        gathered: list[Floats] = []

        def gather(number: int) -> None:
            lows, highs = self._boxes[number]
            with np.errstate(all="ignore"):
                gaps = np.fmax(np.fmax(lows / 2 - values.T / 2, values.T / 2 - highs / 2), 0)
                reach = lengths(metric, gaps / scaled.half_unit / bounds[:, None])
            near = np.flatnonzero(~(reach > 1 + 1e-9))  # MINDIST, in bounds, with room for rounding
            if not len(near):
                return
            others = joined(self._partitions.buckets[number]).values
            found = nearest(values[:, near], others, k, scaled, metric, bounds[near])[2]
            with self._lock:
                self.searches += len(near)
                gathered.append(found)
                if sum(each.shape[1] for each in gathered) > _ROWS_GATHERED_PER_NEIGHBOUR * k * len(bounds):
                    gathered[:] = [nearest(values, np.hstack(gathered), k, scaled, metric, bounds)[2]]

        each(gather, range(len(self._boxes)), "measuring candidates")
        return np.hstack(gathered)
