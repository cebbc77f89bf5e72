"""The rows of a call, as its function reads them."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from oddduck.udfs.bridge.call import Call
from oddduck.udfs.columns.batch import Batch, Batcher
from oddduck.udfs.columns.numeric_table import NumericTable, numeric_table
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.columns.survey import Survey
from oddduck.udfs.errors import OddduckError, size_text

# An in-memory method holds its features, a working copy and its results.
_BYTES_PER_VALUE = 16
_BYTES_PER_ROW = 40
_GROUPED_RUN_BYTES = 1 << 25  # long runs give each group more rows at a time


class Source:
    def __init__(self, call: Call, selection: Selection, memory_limit: int) -> None:
        self.selection = selection
        self.memory_limit = memory_limit
        self._call = call
        self._batcher = Batcher(selection)
        if selection.per:
            call.run_bytes = min(_GROUPED_RUN_BYTES, memory_limit // 64)

    def batches(self) -> Iterator[Batch]:
        """One pass over the rows, in no fixed order. The macro decides how many passes there may be."""
        needed = self._batcher.needed
        for first_row, chunks in self._call.next_pass():
            rows = sum(map(len, chunks))
            if len(needed) + 1 >= chunks[0].type.num_fields:  # all, but perhaps for the row number
                joined = pa.concat_arrays(chunks)
                arrays = {field.name: joined.field(index) for index, field in enumerate(joined.type)}
            else:
                arrays = {name: pa.concat_arrays([chunk.field(name) for chunk in chunks]) for name in needed}
            chunks.clear()
            yield self._batcher.batch(arrays, first_row, rows)

    def apply_to_chunks(self, function: Callable[[pa.StructArray], pa.Array]) -> None:
        self._call.on_chunk = function

    def surveyed(self, batches: Iterable[Batch]) -> Survey:
        survey = self._call.survey = Survey(self.selection)
        for batch in batches:
            survey.add(batch)
        return survey

    def release_rows(self) -> None:
        """Tell the query that it need not keep the rows that it sends."""
        self._call.needs_rows_kept = False

    def numeric_table(self, keep_originals: bool = False) -> NumericTable:
        return numeric_table(self._within_memory(), self.selection, keep_originals)

    def _within_memory(self) -> Iterator[Batch]:
        rows = size = 0
        for batch in self.batches():
            rows += batch.rows
            size += max(batch.nbytes, _BYTES_PER_VALUE * batch.rows * len(batch.columns))
            size += _BYTES_PER_ROW * batch.rows
            if size > self.memory_limit:
                raise self.too_large(
                    f"This method works in memory, and the first {rows:,} rows of {len(batch.columns):,} columns"
                )
            yield batch

    def too_large(self, what: str) -> OddduckError:
        return OddduckError(
            f"{what} already need more than the memory_limit of {size_text(self.memory_limit)}. Raise the limit, "
            "or use what streams: outliers with top, fit_outliers with score_outliers, or oddduck.search_cubes."
        )
