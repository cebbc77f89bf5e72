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
from oddduck.udfs.columns.groups import places_in_groups
from oddduck.udfs.columns.scaling import Scaling
from oddduck.udfs.neighbors.buckets import Part, deal, joined
from oddduck.udfs.neighbors.completeness import completeness
from oddduck.udfs.neighbors.coordinates import frame
from oddduck.udfs.neighbors.knn import Request, find_neighbours, nearest
from oddduck.udfs.neighbors.splitting import AXIS, LEAST_LEAF, LEFT, NO_CHILD, START, STOP, split
from oddduck.udfs.runtime.compiled import bare_kernel
from oddduck.udfs.runtime.spool import Spool
from oddduck.udfs.runtime.work import each

_FILL = 0.8  # of a partition, since a sample misjudges sizes
# A bound is loose only near a cut, as for the few rows that it parts from their cluster.
_CANDIDATES_PER_OUTLIER, _CANDIDATES_PER_PARTITION = 8, 64
_LEAST_CANDIDATES = 4000
_LEAST_SEARCHES_ALLOWED = 1_000_000  # of one candidate in one partition
_ROWS_PER_SEARCH_ALLOWED = 4
_NORMS = (2, 1, np.inf)  # by metric


class TopRows(NamedTuple):
    rows: Part
    scores: Floats
    kth: Floats  # [feature, row]: the values of each row's k-th neighbour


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
    sample = np.ascontiguousarray(sample)  # as the kernels read it
    placing, starts = frame(scaled, np.float64), np.array([0, sample.shape[1]])
    leaf_size = max(int(_FILL * capacity * sample.shape[1] / count), 2 * LEAST_LEAF)
    nodes, order = split(placing.points(sample, starts, np.arange(starts[1])), starts, leaf_size, by_position=False)
    lefts, features = nodes[:, LEFT].copy(), placing.features[nodes[:, AXIS]]
    cuts = np.zeros(len(nodes))
    for node in np.flatnonzero(lefts != NO_CHILD):
        cuts[node] = sample[features[node], order[nodes[lefts[node], START] : nodes[lefts[node], STOP]]].max()

    def leaves_of(values: Floats) -> Ints:
        leaves = np.zeros(values.shape[1], np.int64)
        _descend(_imputed(values, sample, scaled, metric), lefts, features, cuts, leaves)
        return leaves

    buckets = chain(*deal(parts, count, leaves_of, spool, capacity).values())
    return Partitions([spool.at(bucket) for bucket in buckets], count, scaled, capacity)


@bare_kernel
def _descend(values: Floats, lefts: Ints, features: Ints, cuts: Floats, nodes: Ints) -> None:
    for row in range(len(nodes)):
        node = 0
        while lefts[node] != NO_CHILD:
            node = lefts[node] + (values[features[node], row] > cuts[node])
        nodes[row] = node


def _imputed(values: Floats, sample: Floats, scaled: Scaling, metric: int) -> Floats:
    """Fill each NULL from the nearest sampled row, so that its row joins its likely neighbours."""
    rows = np.flatnonzero(np.isnan(values).any(axis=0))
    if not len(rows):
        return values
    values, lacking = values.copy(), values[:, rows]
    neighbours, _ = nearest(lacking, sample, 1, scaled, metric)
    values[:, rows] = np.where(np.isnan(lacking), sample[:, neighbours[:, 0]], lacking)
    return values


def top_rows(partitions: Partitions, k: int, request: Request) -> TopRows | None:
    """At least the rows whose k-th distance ranks within `request.top`. None if the bounds prune too little."""
    assert request.top
    count = _CANDIDATES_PER_OUTLIER * request.top + max(
        _CANDIDATES_PER_PARTITION * len(partitions.buckets), _LEAST_CANDIDATES
    )
    most = max(2 * partitions.capacity, _LEAST_CANDIDATES)  # that memory holds
    if request.top > most:
        return None
    count = min(count, most)
    found, cutoff, searches = _attempt(partitions, k, request, count)
    if found is not None:
        return found
    # Once more, with as many candidates as memory holds, but no more work than a search for a share of all rows.
    allowed = max(partitions.rows // _ROWS_PER_SEARCH_ALLOWED, _LEAST_SEARCHES_ALLOWED)
    more = min(most, count * allowed // max(searches, 1))
    if more < 2 * count:
        return None
    return _attempt(partitions, k, replace(request, floor=np.nextafter(cutoff, 0)), more)[0]


def _attempt(partitions: Partitions, k: int, request: Request, count: int) -> tuple[TopRows | None, float, int]:
    """The answer, if `count` candidates prove it; a distance that `top` rows reach; and the searches made."""
    assert request.top
    candidates = _Candidates(partitions, k, replace(request, top=count))
    boxes = each(candidates.add, partitions.buckets, "bounding distances")
    rows, bounds = candidates.rows, candidates.bounds
    scores, kth = np.zeros(len(bounds)), np.zeros_like(rows.values)
    cutoff, searches, start, most = 0.0, 0, 0, max(partitions.capacity // 2 // (k + 1), 1)
    stop = min(len(bounds), max(count // 4, 1), most)  # the first block's cutoff tends to rule out all the rest
    while start < stop:
        block = _Measured(rows.values[:, start:stop], bounds[start:stop], partitions, k, request.metric)
        searches += sum(each(block.add, list(zip(partitions.buckets, boxes, strict=True)), "measuring candidates"))
        scores[start:stop], kth[:, start:stop] = block.kth_neighbours()
        cutoff = np.partition(scores, -request.top)[-request.top] if len(scores) >= request.top else 0.0
        start, stop = stop, min(stop + most, int(np.count_nonzero(bounds >= cutoff)))
    if candidates.floor > 0 and cutoff <= candidates.floor:
        return None, cutoff, searches
    best = np.flatnonzero(scores >= cutoff)
    return TopRows(rows.take(best), scores[best], kth[:, best]), cutoff, searches


class _Candidates:
    """The `request.top` rows of greatest bound, in descending order. No other row's bound is above `floor`."""

    def __init__(self, partitions: Partitions, k: int, request: Request) -> None:
        self._scaled, self._ks, self._request = partitions.scaled, np.array([k]), request
        self._lock = threading.Lock()
        self.rows = Part(np.empty((self._scaled.centre.size, 0)), np.empty(0, np.int64))
        self.bounds, self.floor = np.empty(0), request.floor

    def add(self, bucket: Sequence[Part]) -> Floats:
        """Search a partition on its own. Returns its box, as the least and the greatest values."""
        part, count = joined(bucket), self._request.top
        box = np.stack([np.fmin.reduce(part.values, axis=1), np.fmax.reduce(part.values, axis=1)])
        rows = completeness(part.values, np.array([0, len(part.positions)]), not np.isnan(part.values).any())
        request = replace(self._request, floor=self.floor)
        bounds = find_neighbours(part.values, rows, self._ks, request, scaled=self._scaled).scores
        bounds[np.isnan(bounds)] = np.inf  # too few complete rows here
        with self._lock:
            new = np.flatnonzero(bounds > self.floor)
            bounds = np.concatenate([self.bounds, bounds[new]])
            best = np.argsort(-bounds, kind="stable")[:count]
            self.rows, self.bounds = joined([self.rows, part.take(new)]).take(best), bounds[best]
            if len(best) == count:
                self.floor = self.bounds[-1]
        return box


class _Measured:
    """The nearest rows of some candidates, as partitions are added."""

    def __init__(self, values: Floats, bounds: Floats, partitions: Partitions, k: int, metric: int) -> None:
        self._values, self._bounds, self._scaled, self._k, self._metric = values, bounds, partitions.scaled, k, metric
        self._lock = threading.Lock()
        self._pairs = [np.empty((len(values) + 2, 0))]  # candidate, distance, and the neighbour's values

    def add(self, partition: tuple[Sequence[Part], Floats]) -> int:
        """Search a partition for the candidates whose bounds reach its box, and return their number."""
        bucket, (lows, highs) = partition
        with np.errstate(all="ignore"):
            gaps = np.fmax(np.fmax(lows / 2 - self._values.T / 2, self._values.T / 2 - highs / 2), 0)
            reach = np.linalg.norm(gaps / self._scaled.half_unit / self._bounds[:, None], _NORMS[self._metric], axis=1)
        near = np.flatnonzero(~(reach > 1 + 1e-9))  # MINDIST, in bounds, with room for rounding
        if len(near):
            values = joined(bucket).values
            neighbours, distances = nearest(
                self._values[:, near], values, self._k + 1, self._scaled, self._metric, self._bounds[near]
            )
            which, place = np.nonzero((neighbours >= 0) & (distances <= self._bounds[near, None]))
            pairs = np.vstack([near[which], distances[which, place], values[:, neighbours[which, place]]])
            with self._lock:
                self._pairs.append(pairs)
                if sum(each.shape[1] for each in self._pairs) > 2 * len(self._bounds) * (self._k + 1):
                    self._pairs = [self._nearest_pairs()]
        return len(near)

    def kth_neighbours(self) -> tuple[Floats, Floats]:
        """Each candidate's distance to its k-th neighbour, and that row's values."""
        pairs = self._nearest_pairs()
        has_met_itself = ~np.isnan(self._values).any(axis=0)
        kth = pairs[:, np.searchsorted(pairs[0], np.arange(len(self._bounds))) + self._k - 1 + has_met_itself]
        return kth[1], kth[2:]

    def _nearest_pairs(self) -> Floats:
        """The k + 1 of each candidate, in order. Values break ties, as they do in memory."""
        pairs = np.concatenate(self._pairs, axis=1)
        order = np.lexsort(pairs[1::-1])
        ties = np.flatnonzero((pairs[:2, order[1:]] == pairs[:2, order[:-1]]).all(axis=0))
        tied = np.union1d(ties, ties + 1)
        order[tied] = order[tied][np.lexsort(pairs[::-1, order[tied]])]
        return pairs.take(order[places_in_groups(pairs[0, order]) <= self._k], axis=1)
