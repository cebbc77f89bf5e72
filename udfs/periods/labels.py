"""The labels of a text column. The database counts them by bucket, and the sampled rows name the buckets."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.periods.summaries import numbers

MOST_LABELS = 24  # of a column; the commonest are watched


class Labels:
    def __init__(self, part: pa.ChunkedArray) -> None:
        lists = pc.struct_field(part, "counts")
        entries = pc.list_flatten(lists)
        self._counts = numbers(entries, "value")
        self._owners: Ints = pc.list_parent_indices(lists).to_numpy()
        self._buckets = numbers(entries, "key").astype(np.int16)
        self._present = numbers(part, "present")

        rows = pa.table({name: pc.list_flatten(pc.struct_field(part, name)) for name in ("sample", "labels")})
        seen = rows.filter(pc.is_finite(rows["sample"])).group_by(["sample", "labels"]).aggregate([([], "count_all")])
        buckets, times = seen["sample"].to_numpy().astype(int), seen["count_all"].to_numpy()
        # A bucket that many labels share, as in free text, has no name.
        is_most = 2 * times > np.bincount(buckets, times)[buckets]
        self._names: dict[int, str] = dict(
            zip(buckets[is_most].tolist(), seen["labels"].filter(is_most).to_pylist(), strict=True)
        )

    def commonest(self) -> list[tuple[int, str]]:
        """Buckets with their names. Each summary has the same say, so that a small new table is heard."""
        shares = np.bincount(self._buckets, self._counts / self._present[self._owners])
        buckets = np.argsort(-shares, stable=True)[:MOST_LABELS].tolist()
        return [(bucket, self._names[bucket]) for bucket in buckets if bucket in self._names]

    def rows_of(self, bucket: int) -> Floats:
        """For each summary."""
        at = self._buckets == bucket
        return np.bincount(self._owners[at], self._counts[at], len(self._present)).astype(float)

    def successor(self, bucket: int, summary: int) -> str:
        """Words for a label that has about the rows that the bucket lacks here, and comes only where that is gone."""
        start, stop = np.searchsorted(self._owners, [summary, summary + 1])
        if bucket in self._buckets[start:stop]:
            return ""
        rows = self.rows_of(bucket)
        missing = np.mean((rows / self._present)[rows > 0]) * self._present[summary]
        for other in self._buckets[start:stop][self._counts[start:stop] >= missing / 2].tolist():
            if other in self._names and np.mean(rows[self.rows_of(other) > 0] == 0) > 0.5:
                return f", while '{self._names[other]}' is new"
        return ""
