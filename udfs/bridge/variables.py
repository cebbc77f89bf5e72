"""The caller's Python variables, which DuckDB reads as tables."""

import traceback
from types import FrameType
from typing import Any


def may_scan_arrow_variable(source: str, caller: FrameType) -> bool:
    """Any bare name may be a CTE over such a variable. Those that oddduck registers are not."""
    if "." in source or "__oddduck_" in source:
        return False
    scopes = (scope for frame, _ in traceback.walk_stack(caller) for scope in (frame.f_locals, frame.f_globals))
    return any(_is_read_through_arrow(value) for scope in scopes for value in list(scope.values()))


def _is_read_through_arrow(value: Any) -> bool:
    kind = type(value)
    if not hasattr(kind, "__arrow_c_stream__"):
        return kind.__name__.endswith(("LazyFrame", "Dataset", "Scanner"))
    if kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas"):
        return any("[pyarrow]" in str(dtype) for dtype in value.dtypes)
    return kind.__name__ not in ("DuckDBPyRelation", "Series")
