"""What pandas needs: a frame's index names its rows, and may hold their time."""

import sys
from typing import Any

from oddduck.udfs.columns.selection import folded


def loaded(module: str, name: str) -> tuple[type, ...]:
    """A class, without importing its library: if it is not loaded, there is no instance."""
    return (getattr(sys.modules[module], name),) if module in sys.modules else ()


def as_frame(data: Any) -> Any:
    """A Series as a frame of one column."""
    if isinstance(data, loaded("pandas", "Series") + loaded("polars", "Series")):
        data = data.to_frame("value" if data.name in (None, "") else data.name)  # type: ignore[attr-defined]
    return data


def extendable(frame: Any) -> Any:
    """A pandas frame to add columns to, at no cost, under the names that DuckDB would give its own."""
    return frame.copy(deep=False).set_axis([str(name) for name in frame.columns], axis="columns")


def with_time_index(data: Any) -> tuple[Any, str | None]:
    """If a pandas index holds times: the frame with the index's levels as its last columns, and the time's name.

    Times that never change give no name, since nothing can be judged in them.
    """
    if not isinstance(data, loaded("pandas", "DataFrame")):
        return data, None
    frame: Any = data
    pandas = sys.modules["pandas"]
    levels = [frame.index.get_level_values(place) for place in range(frame.index.nlevels)]
    levels = [each.to_timestamp() if isinstance(each, pandas.PeriodIndex) else each for each in levels]
    time = next((each for each in levels if isinstance(each, pandas.DatetimeIndex)), None)
    if time is None:
        return data, None
    frame, time_name = extendable(frame), None
    for level in (each for each in levels if each is time or each.name is not None):
        name = "time" if level.name is None else str(level.name)
        if not (name in frame and pandas.Index(frame[name]).equals(level)):
            while folded(name) in {folded(column) for column in frame.columns}:
                name += "_index"
            frame[name] = level
        time_name = name if level is time and time.min() < time.max() else time_name
    return frame, time_name
