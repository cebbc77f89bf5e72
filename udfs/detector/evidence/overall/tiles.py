"""Lays rows across the SIMD lanes of a quad, so that each gets the same arithmetic wherever it stands in a table."""

import numpy as np

from oddduck.udfs.arrays import Singles
from oddduck.udfs.runtime.compiled import bare_subroutine

TILE = 64  # rows


@bare_subroutine
def fill_tile(coordinates: Singles, start: int, tile: Singles) -> bool:
    """Copy the rows from `start` of the first columns into a [column, TILE] tile. True if one holds a NULL."""
    has_nulls = False
    for column in range(len(tile)):
        source, target = coordinates[column, start : start + TILE], tile[column]
        for row in range(len(source)):
            target[row] = source[row]
            has_nulls |= np.isnan(source[row])
    return has_nulls
