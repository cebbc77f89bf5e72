"""knn_outliers with `top`, on a source that lies on disk.

Groups that fit in memory are searched there, some at a time. Each larger one is searched by the partition method.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.bridge.features import refuse_as_too_small
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import RowResults
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.groups import Groups
from oddduck.udfs.columns.scaling import scaling
from oddduck.udfs.functions.neighbours import DEFAULT_K, NeighbourOptions, ks_for, ranked
from oddduck.udfs.neighbors.buckets import Part, deal, joined
from oddduck.udfs.neighbors.completeness import completeness
from oddduck.udfs.neighbors.external import partitioned, top_rows
from oddduck.udfs.neighbors.knn import Neighbours, Request, feature_shares, find_neighbours
from oddduck.udfs.profile.survey import Survey
from oddduck.udfs.runtime.spool import Spool
from oddduck.udfs.runtime.work import Lazy, each, on_threads, streamed, threads

_BYTES_PER_VALUE, _BYTES_PER_ROW = 24, 100  # while a partition is searched
_MOST_ROWS_AT_ONCE = 1 << 19
_ROWS_IN_CACHE = 1 << 17  # partitions of this size are the quickest to search
_MOST_SMALL_PARTITIONS = 100  # more would lie on disk in too many pieces
_LEAST_ROWS_PER_THREAD = 1 << 18  # for the same reason, fewer threads do better where memory is short
_LEAST_ROWS_PER_NEIGHBOUR = 100
_SAMPLED_PER_PARTITION, _LEAST_SAMPLE = 64, 1 << 15


class _PrunedTooLittleError(Exception):
    """The bounds leave more candidates than can be measured."""


class _Finalists(NamedTuple):
    """Rows that may rank within `top`. The last axis is the row's."""

    values: Floats
    positions: Ints
    groups: Ints
    scores: Floats
    shares: Floats  # [feature, row]


class SpooledSearch:
    def __init__(self, source: Source, survey: Survey, options: NeighbourOptions, request: Request) -> None:
        self._folder, self._options, self._request = source.temp_directory, options, request
        self._uses, self._rows = survey.numeric_uses(), survey.rows
        self._is_finite = all(survey.is_finite_throughout(use.field) for use in self._uses)
        fitting = source.memory_limit // (_BYTES_PER_VALUE * len(self._uses) + _BYTES_PER_ROW)
        least = _LEAST_ROWS_PER_NEIGHBOUR * (options.k or DEFAULT_K)
        if least > fitting:
            raise source.too_large(f"Partitions of {least:,} rows, as this k and these columns take,")
        room = fitting // 3  # DuckDB's copy of the source takes the whole limit besides
        self._threads = min(threads(), max(room // max(least, _LEAST_ROWS_PER_THREAD), 2))
        quickest = max(_ROWS_IN_CACHE, self._rows // _MOST_SMALL_PARTITIONS)
        self._capacity = max(min(quickest, room // self._threads, _MOST_ROWS_AT_ONCE), least)

    def results(self, batches: Sequence[Batch]) -> RowResults | None:
        """The top rows of each group, or None if the bounds prune too little."""
        try:
            parts = Lazy(self._part, batches)
            with on_threads(self._threads):
                found = self._of_groups(batches) if self._options.per else self._of_large_group(parts, self._rows, 0)
        except _PrunedTooLittleError:
            return None
        merged = [np.concatenate(arrays, axis=-1) for arrays in zip(*found, strict=True)]
        order = np.lexsort(merged[1:3])
        values, positions, groups, scores, shares = (each.take(order, axis=-1) for each in merged)
        best = Neighbours(values, _starts(groups), scores, lambda rows: shares.T[rows])
        return ranked(best, [use.field.name for use in self._uses], positions, self._options)

    def _part(self, batch: Batch, *more: Ints) -> Part:
        columns = [use.numbers(batch.columns[use.field]) for use in self._uses]
        return Part(np.stack([*columns, *more]), batch.positions)

    def _of_groups(self, batches: Sequence[Batch]) -> list[_Finalists]:
        """Deal the rows out by group, and search each bucket. A row's group travels as the last of its values."""
        groups, sizes = Groups(), np.zeros(0, np.int64)
        for batch in batches:
            counts = np.bincount(groups.of(batch.keys, batch.rows), minlength=len(sizes))
            sizes = counts + np.pad(sizes, (0, len(counts) - len(sizes)))
        # Large groups take the first keys. Small ones share a key until they fill half a bucket, so none is split.
        is_large = sizes > self._capacity // 2
        large = np.flatnonzero(is_large)
        keys = len(large) + np.cumsum(sizes * ~is_large) // (self._capacity // 2)
        keys[large] = np.arange(len(large))

        parts = Lazy(lambda batch: self._part(batch, groups.of(batch.keys, batch.rows)), batches)
        spool: Spool[Part] = Spool(self._folder)
        buckets = deal(parts, self._rows, lambda values: keys[values[-1].astype(np.int64)], spool, self._capacity)
        found = each(
            self._of_small_groups, [spool.at(own[0]) for own in buckets.values() if len(own) == 1], "searching"
        )
        for key, group in enumerate(large.tolist()):
            if len(buckets[key]) > 1:
                pieces = Lazy(_without_group, spool.at(list(chain(*buckets[key]))))
                found += self._of_large_group(pieces, int(sizes[group]), group)
        return found

    def _of_small_groups(self, bucket: Iterable[Part]) -> _Finalists:
        part = joined(bucket)
        part = part.take(np.argsort(part.values[-1], kind="stable"))
        values, groups = part.values[:-1], part.values[-1].astype(np.int64)
        rows = completeness(values, _starts(groups), self._is_finite)
        found = find_neighbours(values, rows, ks_for(rows.asked, self._options), self._request)
        best = rank(found.scores, rows.starts, self._options.top).rows
        assert best is not None
        return _Finalists(values[:, best], part.positions[best], groups[best], found.scores[best], found.blame(best).T)

    def _of_large_group(self, parts: Sequence[Part], count: int, group: int) -> list[_Finalists]:
        def finalists(rows: Part, scores: Floats, shares: Floats) -> _Finalists:
            return _Finalists(*rows, np.full(len(scores), group), scores, shares)

        wanted = max(_SAMPLED_PER_PARTITION * count // self._capacity, min(_LEAST_SAMPLE, self._capacity))
        asked, complete, samples, infinite = zip(
            *streamed(lambda part: self._surveyed(part, max(count // wanted, 1)), parts), strict=True
        )
        k, infinite_rows = int(ks_for(np.array(sum(asked)), self._options)), joined(infinite)
        found = [
            finalists(infinite_rows, np.full(len(infinite_rows.positions), np.inf), np.isinf(infinite_rows.values))
        ]
        if sum(complete) <= k:
            if not self._options.per:
                refuse_as_too_small((part.values for part in parts), self._uses, k, is_default=not self._options.k)
            return found
        if sum(asked) < count:
            parts = Lazy(_judged_rows, parts)
        metric = self._request.metric
        scaled = scaling(Lazy(lambda part: part.values, parts), None, self._options.scale)
        partitions = partitioned(parts, count, np.hstack(samples), scaled, metric, Spool(self._folder), self._capacity)
        if (best := top_rows(partitions, k, self._request)) is None:
            raise _PrunedTooLittleError
        shares = feature_shares(best.rows.values.T, best.kth.T, scaled.half_unit, metric)
        return [*found, finalists(best.rows, best.scores, shares.T)]

    def _surveyed(self, part: Part, step: int) -> tuple[int, int, Floats, Part]:
        """How many rows can be judged and are complete; about one in `step` of the latter; and the infinite rows."""
        rows = completeness(part.values, np.array([0, len(part.positions)]), self._is_finite)
        complete = np.arange(len(part.positions)) if rows.is_complete is None else np.flatnonzero(rows.is_complete)
        # At random, since a fixed step could fall in with a cycle in the rows.
        drawn = np.random.default_rng(len(complete)).choice(complete, -(-len(complete) // step), replace=False)
        return int(rows.asked[0]), len(complete), part.values[:, drawn], part.take(rows.infinite_rows)


def _starts(groups: Ints) -> Ints:
    """Where each run of ascending group numbers starts, then the end."""
    return np.append(np.flatnonzero(np.diff(groups, prepend=-1)), len(groups))


def _without_group(part: Part) -> Part:
    return Part(part.values[:-1], part.positions)


def _judged_rows(part: Part) -> Part:
    return part.take(np.flatnonzero(np.isfinite(part.values).any(axis=0) & ~np.isinf(part.values).any(axis=0)))
