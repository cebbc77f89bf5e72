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

from oddduck.udfs.bridge import calls, schemas
from oddduck.udfs.bridge.call import Call, State
from oddduck.udfs.bridge.parameters import parse
from oddduck.udfs.bridge.schemas import sql_type
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.bridge.variables import may_scan_arrow_variable
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.selection import select
from oddduck.udfs.errors import OddduckError, suggestion

_FUNCTIONS = (
    "cube_outliers",
    "fit_outliers",
    "knn_outliers",
    "lesod_outliers",
    "lof_outliers",
    "outlier_profile",
    "outliers",
    "score_outliers",
    "sparse_cubes",
)


def _first(column: pa.ChunkedArray) -> Any:
    return column[0].as_py()


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


@lru_cache(maxsize=16)
def _flags(value: bool | None, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, pa.bool_()), count)


def _run(call: Call, request: Mapping[str, Any]) -> Any:
    name = request["function"]
    if name not in _FUNCTIONS:
        raise OddduckError(f"There is no function '{name}'.{suggestion(name, _FUNCTIONS)}")
    # Imported only now, because most bring Numba with them.
    function = importlib.import_module(f"oddduck.udfs.functions.{name}")
    options = parse(function.Options, request["options"])
    described = zip(request["schema"], request["collations"] or repeat(Field.collation), strict=False)
    schema = [Field(each["name"], each["type"], collation=collation) for each, collation in described]
    selection = select(schema, options.columns, options.exclude, options.per)
    return function.run(Source(call, selection, request["memory_limit"]), options)


def open_call(*arguments: pa.ChunkedArray) -> pa.Array:
    """Take a request, and the rows of a model as a list, or NULL."""
    request, model = _first(arguments[0]), arguments[1][0]
    if pa.types.is_nested(model.type):
        request["options"]["model"] = pa.Table.from_struct_array(model.values) if model.is_valid else pa.table({})
    call = Call(request["threads"])
    token = calls.add(calls.Origin(**request["origin"]), call)
    call.start(lambda: _run(call, request))
    return pa.array([token] * len(arguments[0]))


def gather(*arguments: pa.ChunkedArray) -> pa.Array:
    """Take (token, rows). Says whether the query must keep those rows; NULL if the call has failed."""
    tokens, rows = arguments
    call, chunk = calls.get(_first(tokens)), _whole(rows)
    if call.state is State.READING:
        is_numbered = chunk.type.field(0).name == "__oddduck_row"
        call.offer(_first(chunk.field(0)) if is_numbered else None, chunk)
    return _flags(None if call.failure else call.needs_rows_kept, len(chunk))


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


def end_pass(tokens: pa.ChunkedArray, rows_sent: pa.ChunkedArray) -> pa.ChunkedArray:
    calls.get(_first(tokens)).end_pass()
    return tokens


def poll(tokens: pa.ChunkedArray, ticks: pa.ChunkedArray) -> pa.Array:
    """True once the call needs the query again."""
    token = _first(tokens)
    is_working = calls.get(token).poll() is State.WORKING
    if is_working:
        calls.note_progress(token)
    return _flags(not is_working, len(tokens))


def may_tick(registrations: pa.ChunkedArray) -> pa.Array:
    return _flags(calls.may_tick(_first(registrations)), len(registrations))


def state(tokens: pa.ChunkedArray) -> pa.Array:
    token = _first(tokens)
    calls.note_progress(token)
    return pa.repeat(calls.get(token).state.value, len(tokens))


def failure(tokens: pa.ChunkedArray) -> pa.Array:
    return pa.repeat(calls.get(_first(tokens)).failure, len(tokens))


def on_main_thread(anything: pa.ChunkedArray) -> pa.Array:
    return pa.repeat(calls.watch_for_interrupt(), len(anything))


def may_scan_variable(sources: pa.ChunkedArray) -> pa.Array:
    source, caller = _first(sources), sys._getframe().f_back
    return pa.repeat(bool(source and caller and may_scan_arrow_variable(source, caller)), len(sources))


def _as_list(values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays([0, len(values)], values)


def kept_rows(tokens: pa.ChunkedArray) -> pa.Array:
    return _as_list(pa.array(calls.get(_first(tokens)).result.kept))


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
    return _as_list(_whole(rows.to_struct_array()))


# By SQL name after `__oddduck_`: the callable, its parameter types (None for any) and its result type.
ENTRY_POINTS: dict[str, tuple[Callable[..., Any], list[str] | None, str]] = {
    "open_call": (open_call, None, "BIGINT"),
    "gather": (gather, None, "BOOLEAN"),
    "end_pass": (end_pass, ["BIGINT", "BIGINT"], "BIGINT"),
    "poll": (poll, ["BIGINT", "BIGINT"], "BOOLEAN"),
    "may_tick": (may_tick, ["BIGINT"], "BOOLEAN"),
    "state": (state, ["BIGINT"], "VARCHAR"),
    "failure": (failure, ["BIGINT"], "VARCHAR"),
    "on_main_thread": (on_main_thread, ["BOOLEAN"], "BOOLEAN"),
    "may_scan_variable": (may_scan_variable, ["VARCHAR"], "BOOLEAN"),
    "kept_rows": (kept_rows, ["BIGINT"], "BIGINT[]"),
    "knn_columns": (attach, ["BIGINT", "BIGINT"], sql_type(schemas.RANKED)),
    "lesod_columns": (attach, ["BIGINT", "BIGINT"], sql_type(schemas.WITH_SUBSPACE)),
    "cube_columns": (attach, ["BIGINT", "BIGINT"], sql_type(schemas.WITH_RULE)),
    "outliers_columns": (attach, ["BIGINT", "BIGINT"], sql_type(schemas.WITH_VERDICT)),
    "contends": (on_chunk, None, "BOOLEAN"),
    "scored": (on_chunk, None, sql_type(schemas.SCORED)),
    "model_table": (table, ["BIGINT"], f"{sql_type(schemas.MODEL)}[]"),
    "cube_table": (table, ["BIGINT"], f"{sql_type(schemas.CUBES)}[]"),
    "profile_table": (table, ["BIGINT"], f"{sql_type(schemas.PROFILE)}[]"),
}
# The optimizer evaluates these while it plans, on the caller's thread. It must not move or repeat the rest.
EVALUATED_IN_PLANNING = frozenset({"on_main_thread", "may_scan_variable"})
