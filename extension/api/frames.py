"""What data frames need: types that DuckDB knows, and a pandas index, which may hold the rows' time."""

import re
import sys
from typing import Any

import pyarrow as pa

from oddduck.udfs.columns.selection import folded

_REFUSED_IN_PANDAS = "period|interval|complex|Sparse|float128|halffloat|decimal256|>"  # the last is big-endian


def loaded(module: str, name: str) -> tuple[type, ...]:
    """A class, without importing its library: if it is not loaded, there is no instance."""
    return (getattr(sys.modules[module], name),) if module in sys.modules else ()


def as_frame(data: Any) -> Any:
    """A Series as a frame of one column."""
    if isinstance(data, loaded("pandas", "Series") + loaded("polars", "Series")):
        data = data.to_frame("value" if data.name in (None, "") else data.name)  # type: ignore[attr-defined]
    return data


def with_known_types(data: Any) -> Any:
    """A frame or Arrow table in which each column of a type that DuckDB refuses has the nearest that it knows."""
    frame: Any = data
    if isinstance(data, loaded("pandas", "DataFrame")):
        for place, dtype in enumerate(frame.dtypes):
            if re.match(_REFUSED_IN_PANDAS, str(dtype.categories.dtype if dtype == "category" else dtype)):
                frame = frame.copy(deep=False)
                frame.isetitem(place, _known_to_pandas(frame.iloc[:, place]))
    elif isinstance(data, loaded("polars", "DataFrame")):
        refused = [name for name, dtype in frame.schema.items() if re.search("Int128|Float16|Object", str(dtype))]
        frame = frame.with_columns(_known_to_polars(frame[name]) for name in refused)
    elif isinstance(data, pa.Table):
        for place, each in enumerate(data.schema):
            if known := {"halffloat": pa.float32(), "decimal256": pa.string()}.get(str(each.type).partition("(")[0]):
                frame = frame.set_column(place, each.name, data.column(place).cast(known))
    return frame


def _known_to_pandas(column: Any) -> Any:
    name = str(column.dtype)
    if name.startswith("period"):
        return column.dt.to_timestamp()
    if name.startswith("Sparse"):
        return column.sparse.to_dense()
    if column.dtype.kind in "fiu":
        return column.astype(f"{column.dtype.kind}8")
    return column.astype(object).map(str, na_action="ignore")


def _known_to_polars(column: Any) -> Any:
    polars = sys.modules["polars"]
    if column.dtype.is_float():
        return column.cast(polars.Float32)
    if column.dtype.is_integer() and max(column.max() or 0, -(column.min() or 0)) < 10**38:
        return column.cast(polars.Decimal(38, 0))
    texts = [None if value is None else str(value) for value in column.to_list()]
    return polars.Series(column.name, texts, polars.String)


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
