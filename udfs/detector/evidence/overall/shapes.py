"""Checks the shapes of arrays, since kernels check no bounds and a stored model may be damaged."""

import numpy as np

from oddduck.udfs.arrays import Array


def require_shape(array: Array, dtype: type[np.generic], *shape: int) -> None:
    if array.dtype != dtype or array.shape != shape or not array.flags.c_contiguous:
        raise ValueError("a part of the overall distance is out of shape")
