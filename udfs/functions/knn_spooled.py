"""knn_outliers with `top`, on a source that lies on disk.

Groups that fit in memory are searched there, some at a time. Each larger one is searched by the partition method.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.bridge.features import refuse_as_too_small
from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.bridge.results import RowResults
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.groups import Groups
from oddduck.udfs.columns.matrix import matrix_of
from oddduck.udfs.columns.scaling import scaling
from oddduck.udfs.functions.neighbours import DEFAULT_K, NeighbourOptions, ranked
from oddduck.udfs.neighbors.buckets import Part, deal, joined
from oddduck.udfs.neighbors.external import TopRows, partitioned, top_rows
from oddduck.udfs.neighbors.index import Request
from oddduck.udfs.neighbors.knn import Neighbours, find_neighbours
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

_Found = tuple[TopRows, Ints]  # with each row's group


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

    def results(self, batches: Sequence[Batch]) -> RowResults:
        """The top rows of each group."""
        with on_threads(self._threads):
            parts = Lazy(self._part, batches)
            found = self._of_groups(batches) if self._options.per else self._of_large_group(parts, self._rows, 0)
        tops, numbers = zip(*found, strict=True)
        merged, groups = [np.concatenate(each, axis=-1) for each in zip(*tops, strict=True)], np.concatenate(numbers)
        order = np.lexsort((TopRows(*merged).positions, groups))
        values, positions, scores, shares = (each.take(order, axis=-1) for each in merged)
        best = Neighbours(values, _starts(groups[order]), scores, lambda rows: shares.T[rows])
        return ranked(best, [use.field.name for use in self._uses], positions, self._options)

    def _part(self, batch: Batch, *more: Ints) -> Part:
        columns = [use.numbers(batch.columns[use.field]) for use in self._uses]
        return Part(np.stack([*columns, *more]), batch.positions)

    def _of_groups(self, batches: Sequence[Batch]) -> list[_Found]:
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
        whole = [spool.at(own[0]) for own in buckets.values() if len(own) == 1]
        found = each(self._of_small_groups, whole, "searching")
        for key, group in enumerate(large.tolist()):
            if len(buckets[key]) > 1:
                pieces = Lazy(lambda part: Part(part.values[:-1], part.positions), spool.at(list(chain(*buckets[key]))))
                found += self._of_large_group(pieces, int(sizes[group]), group)
        return found

    def _of_small_groups(self, bucket: Iterable[Part]) -> _Found:
        part = joined(bucket)
        part = part.take(np.argsort(part.values[-1], kind="stable"))
        values, groups = part.values[:-1], part.values[-1].astype(np.int64)
        matrix = matrix_of(values, _starts(groups), self._is_finite)
        ks = self._options.ks(matrix.count(matrix.is_judged))
        _, starts, scores, blame = find_neighbours(matrix, ks, self._options.scale, self._request)
        best = rank(scores, starts, self._options.top).rows
        assert best is not None
        return TopRows(*Part(values, part.positions).take(best), scores[best], blame(best).T), groups[best]

    def _of_large_group(self, parts: Sequence[Part], count: int, group: int) -> list[_Found]:
        wanted = max(_SAMPLED_PER_PARTITION * count // self._capacity, min(_LEAST_SAMPLE, self._capacity))
        surveys = streamed(lambda part: self._surveyed(part, max(count // wanted, 1)), parts)
        judged, complete, samples, infinite = zip(*surveys, strict=True)
        k, (values, positions) = int(self._options.ks(np.array(sum(judged)))), joined(infinite)
        found = [TopRows(values, positions, np.full(len(positions), np.inf), np.isinf(values))]
        if sum(complete) > k:
            parts = parts if sum(judged) == count else Lazy(_judged_rows, parts)
            scaled = scaling(Lazy(lambda part: part.values, parts), None, self._options.scale)
            sample, metric = np.hstack(samples), self._request.metric
            partitions = partitioned(parts, count, sample, scaled, metric, Spool(self._folder), self._capacity)
            found.append(top_rows(partitions, k, self._request))
        elif not self._options.per:
            refuse_as_too_small((matrix_of(part.values) for part in parts), self._uses, k, not self._options.k)
        return [(rows, np.full(len(rows.scores), group)) for rows in found]

    def _surveyed(self, part: Part, step: int) -> tuple[int, int, Floats, Part]:
        """How many rows can be judged and are complete; about one in `step` of the latter; and the infinite rows."""
        matrix = matrix_of(part.values, None, self._is_finite)
        complete = np.flatnonzero(matrix.is_complete)
        # At random, since a fixed step could fall in with a cycle in the rows.
        drawn = np.random.default_rng(len(complete)).choice(complete, -(-len(complete) // step), replace=False)
        return int(matrix.is_judged.sum()), len(complete), part.values[:, drawn], part.take(matrix.infinite_rows)


def _starts(groups: Ints) -> Ints:
    """Where each run of ascending group numbers starts, then the end."""
    return np.append(np.flatnonzero(np.diff(groups, prepend=-1)), len(groups))


def _judged_rows(part: Part) -> Part:
    return part.take(np.flatnonzero(matrix_of(part.values).is_judged))
