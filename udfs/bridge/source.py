"""The rows of a call, as its function reads them."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from oddduck.udfs.bridge.call import Call
from oddduck.udfs.bridge.features import Features, working_bytes
from oddduck.udfs.columns.batch import Batch, Batcher
from oddduck.udfs.columns.column import Column
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.errors import OddduckError, size_text
from oddduck.udfs.profile.survey import Survey
from oddduck.udfs.runtime.spool import Spool

POSITION = "__oddduck_row"  # the field in which each row carries its place in the source
# A batch costs a round of Python for each column and each group, so wide or grouped rows come in longer runs.
_RUN_BYTES_PER_COLUMN = 1 << 17
_LONGEST_RUN_BYTES = 1 << 25
_MOST_FEATURE_BYTES_HELD = 1 << 28  # DuckDB keeps the rows too, and a method makes its own working copy


class Source:
    def __init__(self, call: Call, selection: Selection, memory_limit: int, temp_directory: str, rereads: bool) -> None:
        """With `rereads` the query can read the source again for the picked rows, and so need not keep them."""
        self.selection = selection
        self.memory_limit = memory_limit
        self.temp_directory = temp_directory
        self.batcher = Batcher(selection)
        self.released: Iterable[Batch] | None = None  # the rows, once the query has stopped keeping them
        self._call = call
        self._rereads = rereads
        self._is_read = False
        wanted = _LONGEST_RUN_BYTES if selection.per else _RUN_BYTES_PER_COLUMN * self.batcher.width
        call.run_bytes = max(call.run_bytes, min(wanted, _LONGEST_RUN_BYTES, memory_limit // 64))

    def batches(self) -> Iterator[Batch]:
        """The only pass over the rows, in no fixed order. A `Replay` gives more."""
        assert not self._is_read
        self._is_read = True
        needed = [POSITION, *self.batcher.needed]
        for chunks in self._call.runs():
            if 2 * len(needed) > chunks[0].type.num_fields:  # one copy of everything is quicker than many of parts
                joined = pa.concat_arrays(chunks)
                arrays = dict(zip(joined.type.names, joined.flatten(), strict=True))
                del joined
            else:
                arrays = {name: pa.concat_arrays([chunk.field(name) for chunk in chunks]) for name in needed}
            chunks.clear()
            yield self.batcher.batch(arrays, arrays[POSITION].to_numpy())

    def summaries(self) -> pa.Table:
        """Read all that a macro sends if it sums the rows up itself. This takes the place of `batches`."""
        chunks = [pa.RecordBatch.from_struct_array(chunk) for run in self._call.runs() for chunk in run]
        return pa.Table.from_batches(chunks) if chunks else pa.table({})

    def apply_to_chunks(self, function: Callable[[pa.StructArray], pa.Array]) -> None:
        self._call.on_chunk = function

    def reselect(self, selection: Selection) -> None:
        """Read other columns than the parameters chose, as a stored model needs."""
        self.selection, self.batcher = selection, Batcher(selection)

    def show(self, judgement: object) -> None:
        """Hand the judgement to whoever watches the call. It holds all the rows, so it is kept for nobody else."""
        if self._call.is_watched:
            self._call.judgement = judgement

    def release_rows(self, spooled: Iterable[Batch]) -> None:
        """Spare the query from keeping the rows that it sends, if it can read them again."""
        if self._rereads:
            self.released = spooled
            self._call.needs_rows_kept = False

    def features(self) -> Features:
        """Read the whole source for a method that works in memory, or refuse one that would not fit."""
        survey, spool = Survey(self.selection), Spool[Column](self.temp_directory, _MOST_FEATURE_BYTES_HELD)
        features = Features(self._within_memory(survey), survey, spool)
        if not spool.is_held:
            pa.default_memory_pool().release_unused()  # Arrow would keep what the batches took, unused by NumPy
        return features

    def _within_memory(self, survey: Survey) -> Iterator[Batch]:
        size = 0
        for batch in self.batches():
            survey.add(batch)
            size += working_bytes(batch)
            if size > self.memory_limit:
                shape = f"{survey.rows:,} rows of {len(batch.columns):,} columns"
                raise self.too_large(f"This method works in memory, and the first {shape}")
            yield batch

    def too_large(self, what: str) -> OddduckError:
        return OddduckError(
            f"{what} already need more than the memory_limit of {size_text(self.memory_limit)}. Raise the limit, "
            "or use what streams: outliers or knn_outliers with top, fit_outliers with score_outliers, "
            "or oddduck.search_cubes."
        )
