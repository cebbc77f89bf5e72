"""Priority sampling: finds the distinct rows that the draws may take, from their hashes and their counts of copies."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from oddduck.adapters.spark.rows import Reader
from oddduck.udfs.columns.sampling import priority_limit, uniform
from oddduck.udfs.models.drawing import Drawing
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.sampler import Shortlist


def shortlisted(reader: Reader, rows: DataFrame, drawing: Drawing) -> tuple[list[Shortlist], int]:
    """For each draw, the rows within their group's limit; and how many rows those are, with all their copies.

    Spark counts the copies, so it shuffles no values.
    """

    def priorities(arriving: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in reader.batches(arriving):
            for draw, (_, hashes, groups) in enumerate(drawing.priorities(Encoded(batch, drawing.readings))):
                columns = [np.full(len(hashes), draw), groups.astype(np.int64), hashes.view(np.int64), uniform(hashes)]
                yield pa.record_batch(columns, ["draw", "group", "hash", "priority"])

    hashed = reader.narrowed(rows).mapInArrow(priorities, "draw bigint, group bigint, hash bigint, priority double")
    distinct = hashed.groupBy(hashed.columns).count().persist()
    try:
        sizes = distinct.groupBy("draw", "group").agg(f.sum("count").alias("population"))
        limit = float(priority_limit(drawing.size, 1)) / f.col("population") * f.col("count")
        winners = distinct.join(f.broadcast(sizes), ["draw", "group"]).where(f.col("priority") < limit)
        found = winners.drop("priority").toArrow()
    finally:
        distinct.unpersist()
    draws, groups, hashes, copies, populations = (column.to_numpy() for column in found.columns)
    shortlists = []
    for draw, group_count in enumerate(drawing.group_counts):
        own, by_group = draws == draw, np.zeros(group_count, np.int64)
        by_group[groups[own]] = populations[own]
        shortlists.append(Shortlist(hashes[own].view(np.uint64), groups[own], by_group))
    return shortlists, int(copies.sum())
