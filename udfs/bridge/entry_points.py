"""The UDFs that the macros in `sql/bridge` call.

Each takes Arrow columns of one length and returns one more. All but the row numbers and the rows
themselves are the same in every row. DuckDB keeps bare pointers to these, so they live in a module.
"""

import importlib
import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from oddduck.udfs import old_duckdb
from oddduck.udfs.bridge import calls, replaced, schemas
from oddduck.udfs.bridge.call import Call, State
from oddduck.udfs.bridge.parameters import parse
from oddduck.udfs.bridge.reread import Reread
from oddduck.udfs.bridge.schemas import FUNCTIONS, sql_type
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.column import Field
from oddduck.udfs.errors import OddduckError, suggestion


def _first(column: pa.ChunkedArray) -> Any:
    return column[0].as_py()


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


@lru_cache(maxsize=16)
def _repeated(value: bool | str | None, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, pa.bool_()) if value is None else value, count)


def _run(call: Call, request: Mapping[str, Any]) -> Any:
    name = request["function"]
    if name not in FUNCTIONS:
        raise OddduckError(f"There is no function '{name}'.{suggestion(name, FUNCTIONS)}")
    # Imported only now, because most bring Numba with them.
    function = importlib.import_module(f"oddduck.udfs.functions.{name}")
    options = parse(function.Options, request["options"], request["names"])
    selection = options.selection(_schema(request))
    source = Source(call, selection, request["memory_limit"], request["temp_directory"], request["rereads"])
    result = function.run(source, options)
    if source.released is not None:
        call.on_chunk = Reread(source.released, source.batcher, result.positions)
    return result


def _schema(request: Mapping[str, Any]) -> list[Field]:
    probes = request["collations"] or repeat("")
    collations = (probe.split("'")[1] if "'" in probe else Field.collation for probe in probes)
    described = zip(request["names"], request["types"], collations, strict=False)
    next(described)  # the row's number
    return [Field(name, column_type, collation=collation) for name, column_type, collation in described]


def _model(rows: pa.Scalar) -> pa.Table | None:
    """What `sql/bridge/model.sql` gives."""
    if not pa.types.is_nested(rows.type) or "__oddduck_is_absent" in rows.type.value_type.names:
        return None
    return pa.Table.from_struct_array(rows.values) if rows.is_valid else pa.table({})


def open_call(*arguments: pa.ChunkedArray) -> pa.Array:
    """Take a request, and the rows of a model as a list, or NULL. Gives NULL if asked for several calls at once."""
    if len(arguments[0]) > 1:
        return pa.nulls(len(arguments[0]))
    request = _first(arguments[0])
    request["options"]["model"] = _model(arguments[1][0])
    call = Call(request["threads"])
    token = calls.add(calls.Origin(**request["origin"]), call)
    call.start(lambda: _run(call, request))
    return pa.array([token])


def gather(*arguments: pa.ChunkedArray) -> pa.Array:
    """Take (token, rows). Says whether the query must keep those rows; NULL if the call has failed."""
    tokens, rows = arguments
    call = calls.get(_first(tokens))
    call.offer(_whole(rows))
    return _repeated(None if call.failure else call.needs_rows_kept, len(rows))


def on_chunk(*arguments: pa.ChunkedArray) -> pa.Array:
    """Take (token, rows), and apply the function that the call has set. NULL if that fails."""
    tokens, rows = arguments
    call = calls.get(_first(tokens))
    try:
        if call.on_chunk and not call.failure:
            return call.on_chunk(_whole(rows))
    except OddduckError as error:
        call.fail(str(error))
    return pa.nulls(len(rows))


def poll(tokens: pa.ChunkedArray, ticks: pa.ChunkedArray) -> pa.Array:
    """Wait briefly for a call. True once it has its result; NULL if it has failed."""
    token = _first(tokens)
    state = calls.get(token).poll()
    if state is State.WORKING:
        calls.note_progress(token)
    return _repeated(None if state is State.FAILED else state is State.DONE, len(tokens))


def _repeating(function: Callable[[Any], Any]) -> Callable[[pa.ChunkedArray], pa.Array]:
    """The UDF for a function of one value, which is the same in every row."""
    return lambda values: _repeated(function(_first(values)), len(values))


def may_read_twice(sources: pa.ChunkedArray) -> pa.Array:
    return _repeated(old_duckdb.may_read_twice(_first(sources) or "", sys._getframe().f_back), len(sources))


def picked_rows(tokens: pa.ChunkedArray, rows_found: pa.ChunkedArray) -> pa.Array:
    """The numbers under which the query has the rows of the result. NULL if a second read gave other rows."""
    call = calls.get(_first(tokens))
    try:
        if not call.failure:
            numbers = call.on_chunk.numbers() if isinstance(call.on_chunk, Reread) else call.result.positions
            return pa.ListArray.from_arrays([0, len(numbers)], pa.array(numbers, pa.int64()))
    except OddduckError as error:
        call.fail(str(error))
    return pa.nulls(len(tokens))


def attach(tokens: pa.ChunkedArray, places: pa.ChunkedArray) -> pa.Array:
    token = _first(tokens)
    results = calls.get(token).result
    added = results.serve(np.asarray(_whole(places)))
    if not results.unserved:
        calls.drop(token)
    return added


def table(tokens: pa.ChunkedArray) -> pa.Array:
    """The rows of a function that returns a table of its own, as one list."""
    token = _first(tokens)
    rows = calls.get(token).result
    calls.drop(token)
    return pa.ListArray.from_arrays([0, len(rows)], _whole(rows.to_struct_array()))


# By SQL name after `__oddduck_`: the callable, its parameter types (None for any) and its result type.
ENTRY_POINTS: dict[str, tuple[Callable[..., Any], list[str] | None, str]] = {
    "open_call": (open_call, None, "BIGINT"),
    "gather": (gather, None, "BOOLEAN"),
    "poll": (poll, ["BIGINT", "BIGINT"], "BOOLEAN"),
    "may_tick": (_repeating(calls.may_tick), ["BIGINT"], "BOOLEAN"),
    "failure": (_repeating(lambda token: calls.get(token).failure), ["BIGINT"], "VARCHAR"),
    "on_main_thread": (_repeating(lambda _: calls.watch_for_interrupt()), ["BOOLEAN"], "BOOLEAN"),
    "may_read_twice": (may_read_twice, ["VARCHAR"], "BOOLEAN"),
    "unreplaced": (_repeating(replaced.unreplaced), ["VARCHAR"], "VARCHAR"),
    "wants_reread": (_repeating(lambda token: not calls.get(token).needs_rows_kept), ["BIGINT"], "BOOLEAN"),
    "locate": (on_chunk, None, "BIGINT"),
    "picked_rows": (picked_rows, ["BIGINT", "BIGINT"], "BIGINT[]"),
    **{f"{name}_results": (attach, ["BIGINT"] * 2, sql_type(added)) for name, added in schemas.ADDED_TO_ROWS.items()},
    **{f"{name}_results": (on_chunk, None, sql_type(added)) for name, added in schemas.ADDED_TO_CHUNKS.items()},
    **{f"{name}_results": (table, ["BIGINT"], f"{sql_type(own)}[]") for name, own in schemas.OWN_TABLES.items()},
}
# The optimizer evaluates these while it plans, on the caller's thread. It must not move or repeat the rest.
EVALUATED_IN_PLANNING = frozenset({"on_main_thread", "may_read_twice", "unreplaced"})
