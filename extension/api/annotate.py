"""Puts results beside a pandas or Polars frame's own rows."""

from collections.abc import Callable
from typing import Any

from duckdb import DuckDBPyRelation

from oddduck.api.frames import as_frame, extendable, loaded
from oddduck.api.functions import outliers
from oddduck.connection.macros import names_in
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted

_PLACE = "oddduck row number"


def annotate(data: Any, by: Callable[..., DuckDBPyRelation] = outliers, **parameters: Any) -> Any:
    """A copy of a pandas or Polars frame with the outlier columns added. Its index, values and dtypes are untouched.

    Args:
        data: A DataFrame, a Series or a LazyFrame.
        by: Any function that gives the source's rows, such as `knn_outliers` or `score_outliers`.
        parameters: Those of `by`. With `top` only those rows come back, in pandas each under its own label.
    """
    frame: Any = as_frame(data)
    if isinstance(frame, loaded("pandas", "DataFrame")):
        return _with_pandas(frame, by, parameters)
    if isinstance(frame, loaded("polars", "DataFrame") + loaded("polars", "LazyFrame")):
        return _with_polars(frame, by, parameters)
    raise OddduckError(f"annotate takes a pandas or Polars DataFrame or Series, not {type(data).__name__}.")


def _with_pandas(frame: Any, by: Callable[..., DuckDBPyRelation], parameters: dict[str, Any]) -> Any:
    numbered = extendable(frame)
    numbered[_PLACE] = range(len(frame))
    added = _added_columns(numbered, by, parameters).df()
    if parameters.get("top") is None:
        added = added.sort_values(_PLACE, kind="stable")
    rows = frame.iloc[added.pop(_PLACE).to_numpy(), [folded(str(each)) not in added for each in frame.columns]]
    rows, lower_levels = rows.copy(), ("",) * (rows.columns.nlevels - 1)
    for name in added:
        rows[(name, *lower_levels) if lower_levels else name] = added[name].array
    return rows


def _with_polars(frame: Any, by: Callable[..., DuckDBPyRelation], parameters: dict[str, Any]) -> Any:
    frame = frame.lazy().collect()
    numbered = frame.with_row_index(_PLACE)[[*frame.columns, _PLACE]]
    added = _added_columns(numbered, by, parameters).pl()
    if parameters.get("top") is None:
        added = added.sort(_PLACE, maintain_order=True)
    replaced = [name for name in frame.columns if folded(name) in added.columns]
    return frame.drop(replaced)[added[_PLACE]].hstack(added.drop(_PLACE))


def _added_columns(numbered: Any, by: Callable[..., DuckDBPyRelation], parameters: dict[str, Any]) -> DuckDBPyRelation:
    """What `by` adds to each row, beside the number that the row carried through the query."""
    if parameters.get("model") is None and parameters.get("columns") is None:  # otherwise it is no feature anyway
        parameters["exclude"] = [*names_in(parameters.get("exclude")), _PLACE]
    result = by(numbered, **parameters)
    if _PLACE not in result.columns:
        raise OddduckError(f"{by.__name__} does not give the source's rows, so call it directly.")
    after = result.columns[result.columns.index(_PLACE) + 1 :]
    names = [name for name in after if name.startswith("outlier_") or name == "is_outlier"]
    return result.project(", ".join(map(quoted, [_PLACE, *names])))
