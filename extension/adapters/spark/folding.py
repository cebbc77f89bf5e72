"""Sums up a DataFrame in one mergeable state, which is all that reaches the driver."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from oddduck.adapters.spark.rows import Reader
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.models.passes import State

_MERGERS = 32


def fold(reader: Reader, rows: DataFrame, start: Callable[[], State], add: Callable[[State, Batch], object]) -> State:
    """Add each partition's batches to a state of its own, and merge the states on the executors in two rounds."""

    def summarise(arriving: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        state = start()
        for batch in reader.batches(arriving):
            add(state, batch)
        yield _packed(state)

    states = reader.narrowed(rows).mapInArrow(summarise, "state binary")
    # Spark joins mergers that have little to do, as their number is not forced on it.
    spread = states.withColumn("merger", f.spark_partition_id() % _MERGERS).repartition("merger")
    merged = spread.mapInArrow(_merged, "state binary").repartition(1).mapInArrow(_merged, "state binary")
    found = merged.collect()
    return pickle.loads(found[0].state) if found else start()


def _merged(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    states = (pickle.loads(each.as_buffer()) for batch in batches for each in batch["state"])
    if (total := next(states, None)) is not None:
        for state in states:
            total.merge(state)
        yield _packed(total)


def _packed(state: Any) -> pa.RecordBatch:
    """A state as one pickled row. It passes only between the tasks of one job, as Spark's own functions do."""
    return pa.record_batch({"state": pa.array([pickle.dumps(state, pickle.HIGHEST_PROTOCOL)], pa.binary())})
