"""Spark's Arrow batches, in the form in which DuckDB hands rows to the kernels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from oddduck.udfs.columns.batch import Batch, Batcher
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.evaluate import evaluated
from oddduck.udfs.columns.selection import Selection, declared_width, select
from oddduck.udfs.errors import OddduckError

_RUN_ROWS, _RUN_BYTES = 1 << 16, 1 << 24
# Of a number of microseconds. DuckDB writes it, so that keys and reasons read as they do there.
_INTERVAL_TEXT = "(to_days((value // 86_400_000_000)::INTEGER) + to_microseconds(value % 86_400_000_000))::VARCHAR"


def numbered(data: DataFrame) -> DataFrame:
    """Rename the columns c0, c1..., since mapInArrow cannot read a name that holds a dot or a backtick."""
    return data.toDF(*(f"c{place}" for place in range(len(data.columns))))


def with_widths(schema: Sequence[Field], widths: Mapping[Field, int]) -> list[Field]:
    """Type lists as arrays of a fixed size, so that a partition of NULLs has the same features as any other."""
    return [
        replace(field, sql_type=f"{field.sql_type[:-1]}{widths[field]}]") if field in widths else field
        for field in schema
    ]


class Reader:
    """Reads the columns that a pass needs, and no others."""

    def __init__(self, selection: Selection, features: Sequence[Field] = ()) -> None:
        if features:
            per = [field.name for field in selection.per]
            selection = select(selection.schema, [field.name for field in features], None, per)
        self._batcher = Batcher(selection)
        needed = set(self._batcher.needed)
        self._places = {field: place for place, field in enumerate(selection.schema) if field.column in needed}

    def narrowed(self, rows: DataFrame) -> DataFrame:
        return rows.select([f"c{place}" for place in self._places.values()] or [f.lit(0).alias("none")])

    def batches(self, arriving: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
        for run in runs(arriving):
            yield self._batcher.batch(portable(run, self._places), np.arange(run.num_rows))


def runs(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join Spark's batches into longer ones, since each costs a round of Python for every column and group."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        waiting.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= _RUN_ROWS or size >= _RUN_BYTES:
            yield pa.concat_batches(waiting)
            waiting, rows, size = [], 0, 0
    if rows:
        yield pa.concat_batches(waiting)


def portable(run: pa.RecordBatch, places: Mapping[Field, int]) -> dict[str, pa.Array]:
    """These columns of a `numbered` DataFrame under their own names; see `sql/bridge/portable.sql`."""
    return {field.column: _portable(field, run[f"c{place}"]) for field, place in places.items()}


def _portable(field: Field, values: pa.Array) -> pa.Array:
    if pa.types.is_duration(values.type):
        return evaluated(_INTERVAL_TEXT, values.cast(pa.int64()))
    if pa.types.is_time(values.type):
        return values.cast(pa.time64("us"), safe=False)
    if pa.types.is_list(values.type):
        width, shortest = declared_width(field), pc.min(pc.list_value_length(values)).as_py()
        if width and shortest is not None and shortest < width:
            raise OddduckError(f"The model needs '{field.column}[{width}]', but a list there is shorter.")
    return values
