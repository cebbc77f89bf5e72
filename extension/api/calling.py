"""Runs one SQL function and keeps its rows."""

import inspect
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import duckdb

from oddduck.api.frames import as_frame, with_time_index
from oddduck.api.progress import showing_progress
from oddduck.api.sources import Data, source_name
from oddduck.connection.macros import defaults, is_selected, run_macro
from oddduck.connection.workspace import Workspace, workspace

Connection: TypeAlias = duckdb.DuckDBPyConnection | None  # None stands for a private database


class ReadingWarning(UserWarning):
    """Part of a file was left out, or could not be read."""


@contextmanager
def opened(
    connection: Connection, *sources: Data, function: str | None = None
) -> Iterator[tuple[Workspace, list[str]]]:
    """A workspace in which the sources have names, with progress shown while it is open."""
    for_model = function == "fit_outliers" or len(sources) > 1
    with workspace(connection, function) as space, showing_progress(space):
        yield space, [source_name(space, data, connection is not None, for_model) for data in sources]
    for note in space.notes:
        warnings.warn(note, ReadingWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    """The stack level of the first frame that is neither ours nor contextlib's."""
    frame, depth = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("oddduck", "contextlib"):
        frame, depth = frame.f_back, depth + 1
    return depth


def call(
    function: str, connection: Connection, parameters: Mapping[str, Any], data: Data, model: Data | None = None
) -> duckdb.DuckDBPyRelation:
    # To the other functions a time would be one more coordinate, which nobody means by an index.
    if "time_column" in defaults(function) or function == "score_outliers":
        data, parameters = in_time(function, data, parameters, may_choose=model is None)
    sources = [data] if model is None else [data, model]
    with opened(connection, *sources, function=function) as (space, names):
        # CALL runs at once, and its relation holds the rows itself: no table is left to outlive it.
        # A SELECT with parameters would deadlock on DuckDB 1.5, which fetches its rows while holding the GIL.
        return run_macro(space, "CALL", function, names, parameters)


def in_time(
    function: str, data: Data, parameters: Mapping[str, Any], may_choose: bool = True
) -> tuple[Data, Mapping[str, Any]]:
    """Makes a pandas DatetimeIndex the time column, unless the caller or a model has chosen."""
    data, time = with_time_index(as_frame(data))
    is_open = may_choose and parameters.get("time_column") is None and "time_column" in defaults(function)
    if time and is_open and is_selected(time, parameters, ruled_out_by=("exclude", "per", "roles")):
        parameters = {**parameters, "time_column": time}
    return data, parameters
