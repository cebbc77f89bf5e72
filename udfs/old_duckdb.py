"""All that depends on whether DuckDB is 1.5. Delete it with the support for that version.

Other detours cost nothing on DuckDB 2, and so are always taken. Their comments say "DuckDB 1.5".
"""

import traceback
from types import FrameType
from typing import Any

import duckdb

IS_DUCKDB_1 = duckdb.__version__.startswith("1.")

# A part of a table's name, as a function's argument. DuckDB 1.5 drops a doubled quote there, and reads another table.
NAME_PART = r'"[^"]+"|[^."]+' if IS_DUCKDB_1 else r'"(?:[^"]|"")+"|[^."]+'


def may_read_twice(source: str, caller: FrameType | None) -> bool:
    """DuckDB 1.5 crashes if it copies the scan of a Python variable with Arrow data.

    Any bare name may be a CTE over such a variable. Those that oddduck registers are not.
    """
    if not IS_DUCKDB_1 or caller is None or "." in source or "__oddduck_" in source:
        return True
    scopes = (scope for frame, _ in traceback.walk_stack(caller) for scope in (frame.f_locals, frame.f_globals))
    return not any(_is_read_through_arrow(value) for scope in scopes for value in list(scope.values()))


def _is_read_through_arrow(value: Any) -> bool:
    kind = type(value)
    if not hasattr(kind, "__arrow_c_stream__"):
        return kind.__name__.endswith(("LazyFrame", "Dataset", "Scanner"))
    if kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas"):
        return any("[pyarrow]" in str(dtype) for dtype in value.dtypes)
    return kind.__name__ not in ("DuckDBPyRelation", "Series")
