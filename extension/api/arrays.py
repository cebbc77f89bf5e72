"""NumPy arrays as tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from oddduck.udfs.errors import OddduckError


def array_as_table(array: np.ndarray[Any, Any], names: Sequence[str] | None = None) -> pa.Table:
    """A table with NaN as NULL. The columns of a matrix are x0, x1 and so on, as in scikit-learn."""
    if array.dtype.names and array.ndim == 1:
        columns = {name: array[name] for name in array.dtype.names}
    elif array.ndim == 1:
        columns = {"value": array}
    elif array.ndim == 2 and array.shape[1]:
        names = [f"x{place}" for place in range(array.shape[1])] if names is None else names
        rows = array.A if isinstance(array, np.matrix) else array
        columns = dict(zip(names, rows.T, strict=True))
    else:
        raise OddduckError(f"An array must be one column, or rows of columns. This one has the shape {array.shape}.")
    return pa.table({name: _column(name, values) for name, values in columns.items()})


def _column(name: str, values: np.ndarray[Any, Any]) -> pa.Array:
    dtype = np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("=")  # as DuckDB can read it
    try:
        return pa.array(values.astype(dtype, copy=False), from_pandas=True)
    except pa.ArrowException as error:
        raise OddduckError(f"Column '{name}' of the array cannot be read: {error}.") from None
