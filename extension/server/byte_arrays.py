"""Arrow's arrays of byte strings, as the NumPy arrays that they are made of."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

BYTES = pa.large_binary()


def buffers(array: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Where each value starts, and the bytes of all."""
    _, offsets, data = array.buffers()
    return np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset), np.frombuffer(data or b"", np.uint8)


def from_offsets(offsets: NDArray[np.int64], data: NDArray[np.uint8]) -> pa.Array:
    return pa.Array.from_buffers(BYTES, len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def masked(array: pa.Array, is_valid: pa.Array) -> pa.Array:
    return pc.if_else(is_valid, array, pa.scalar(None, BYTES)) if is_valid.false_count else array
