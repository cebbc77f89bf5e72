"""Puts results beside a pandas frame's own rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyRelation

from oddduck.api.frames import as_frame, extendable, loaded
from oddduck.api.functions import outliers
from oddduck.api.options import names_in
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted

if TYPE_CHECKING:
    import pandas as pd

_PLACE = "oddduck row number"


def annotate(
    data: "pd.DataFrame | pd.Series", by: Callable[..., DuckDBPyRelation] = outliers, **parameters: Any
) -> "pd.DataFrame":
    """A copy of a pandas frame with the outlier columns added. Its index, values and dtypes are untouched.

    Args:
        data: A DataFrame or a Series.
        by: Any function that gives the source's rows, such as `knn_outliers` or `score_outliers`.
        parameters: Those of `by`. With `top` only those rows come back, each under its own label.
    """
    frame = as_frame(data)
    if not isinstance(frame, loaded("pandas", "DataFrame")):
        raise OddduckError(f"annotate takes a pandas DataFrame or Series, not {type(data).__name__}.")
    return _annotated(frame, by, parameters)


def _annotated(frame: Any, by: Callable[..., DuckDBPyRelation], parameters: dict[str, Any]) -> Any:
    # Each row carries its own number through the query, so no order is relied on.
    numbered = extendable(frame)
    numbered[_PLACE] = range(len(frame))
    if parameters.get("model") is None and parameters.get("columns") is None:  # otherwise it is no feature anyway
        parameters["exclude"] = [*names_in(parameters.get("exclude")), _PLACE]
    result = by(numbered, **parameters)
    if _PLACE not in result.columns:
        raise OddduckError(f"{by.__name__} does not give the source's rows, so call it directly.")
    after = result.columns[result.columns.index(_PLACE) + 1 :]
    names = [name for name in after if name.startswith("outlier_") or name == "is_outlier"]
    added = result.project(", ".join(map(quoted, [_PLACE, *names]))).df()
    if parameters.get("top") is None:
        added = added.sort_values(_PLACE, kind="stable")
    rows = frame.iloc[added.pop(_PLACE).to_numpy(), [folded(str(each)) not in names for each in frame.columns]]
    rows, lower_levels = rows.copy(), ("",) * (rows.columns.nlevels - 1)
    for name in names:
        rows[(name, *lower_levels) if lower_levels else name] = added[name].array
    return rows
