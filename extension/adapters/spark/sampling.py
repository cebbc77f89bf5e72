"""Priority sampling: finds the distinct rows that the draws may take, from their hashes and their counts of copies."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from oddduck.adapters.spark.folding import fold
from oddduck.adapters.spark.rows import Reader, runs
from oddduck.udfs.arrays import Ints, Words
from oddduck.udfs.columns.sampling import priority_limit, uniform
from oddduck.udfs.models.drawing import Drawing
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.sampler import Shortlist


class PrioritySample:
    """The rows within their group's limit. The groups of all draws are numbered together, the pool of all rows last.

    Populations only grow as more is added, and limits fall, so a row that loses once has lost for good.
    """

    def __init__(self, drawing: Drawing) -> None:
        self._starts = np.cumulative_sum(drawing.group_counts, include_initial=True)
        self._reach = float(priority_limit(drawing.size, 1))
        self._populations = np.zeros(self._starts[-1], np.int64)
        self._parts = [(np.empty(0, np.uint64), np.empty(0, np.int64), np.empty(0, np.int64))]

    def add(self, hashes: Words, groups: Ints, copies: Ints) -> None:
        """Offer distinct rows. Each must come only once, with all its copies."""
        np.add.at(self._populations, groups, copies)
        self._keep(hashes, groups, copies)

    def merge(self, other: "PrioritySample") -> None:
        self._populations += other._populations
        self._keep(*other._winners())

    @property
    def copies(self) -> int:
        """How many rows the shortlists will let through."""
        return int(self._winners()[2].sum())

    def shortlists(self) -> list[Shortlist]:
        hashes, groups, _ = self._winners()
        shortlists = []
        for start, stop in pairwise(self._starts):
            chosen = (start <= groups) & (groups < stop)
            shortlists.append(Shortlist(hashes[chosen], groups[chosen] - start, self._populations[start:stop]))
        return shortlists

    def _keep(self, hashes: Words, groups: Ints, copies: Ints) -> None:
        self._parts.append((hashes, groups, copies))
        if sum(len(part[0]) for part in self._parts[1:]) > len(self._parts[0][0]):
            self._winners()

    def _winners(self) -> tuple[Words, Ints, Ints]:
        hashes, groups, copies = map(np.concatenate, zip(*self._parts, strict=True))
        wins = uniform(hashes) < self._reach / self._populations[groups] * copies
        self._parts = [(hashes[wins], groups[wins], copies[wins])]
        return self._parts[0]


def priority_sample(reader: Reader, rows: DataFrame, drawing: Drawing) -> PrioritySample:
    """Sample a DataFrame. Spark counts the copies, so it shuffles only each row's hash and group number."""
    starts = np.cumulative_sum(drawing.group_counts, include_initial=True)

    def priorities(arriving: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in reader.batches(arriving):
            draws = drawing.priorities(Encoded(batch, drawing.readings))
            for (_, hashes, groups), start in zip(draws, starts, strict=False):
                yield pa.record_batch({"hash": hashes.view(np.int64), "number": (groups + start).astype(np.int32)})

    def summarise(arriving: Iterable[pa.RecordBatch]) -> PrioritySample:
        sample = PrioritySample(drawing)
        for run in runs(arriving):
            hashes, groups, copies = (column.to_numpy() for column in run.columns)
            sample.add(hashes.view(np.uint64), groups, copies)
        return sample

    hashed = reader.narrowed(rows).mapInArrow(priorities, "hash bigint, number int")
    return fold(hashed.groupBy("hash", "number").count(), summarise)
