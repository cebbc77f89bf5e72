"""Four vectors at a time, which is enough to keep a processor's arithmetic units busy."""

from typing import Any

from oddduck.udfs.arrays import Array
from oddduck.udfs.runtime.compiled import bare_subroutine
from oddduck.udfs.runtime.simd import lane_count, load, store


@bare_subroutine
def four(array: Array, at: int) -> Any:
    step = lane_count(array)
    return load(array, at), load(array, at + step), load(array, at + 2 * step), load(array, at + 3 * step)


@bare_subroutine
def store_four(array: Array, at: int, vectors: Any) -> None:
    step = lane_count(array)
    store(array, at, vectors[0])
    store(array, at + step, vectors[1])
    store(array, at + 2 * step, vectors[2])
    store(array, at + 3 * step, vectors[3])
