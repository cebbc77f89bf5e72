"""Keeps the records of the sparsest cubes that a kernel has met, in a heap with the densest of them on top."""

from oddduck.udfs.arrays import Floats
from oddduck.udfs.cubes.sparsity import ROW_COUNT, SPARSITY
from oddduck.udfs.runtime.compiled import bare_subroutine


@bare_subroutine
def _follows(one: Floats, other: Floats) -> bool:
    for field in range(SPARSITY, len(one) + ROW_COUNT):
        if one[field] != other[field]:
            return one[field] > other[field]
    return False


@bare_subroutine
def _swap(heap: Floats, one: int, other: int) -> None:
    for field in range(heap.shape[1]):
        heap[one, field], heap[other, field] = heap[other, field], heap[one, field]


@bare_subroutine
def _sink_top(heap: Floats, size: int) -> None:
    place, child = 0, 1
    while child < size:
        child += child + 1 < size and _follows(heap[child + 1], heap[child])
        if not _follows(heap[child], heap[place]):
            return
        _swap(heap, place, child)
        place, child = child, 2 * child + 1


@bare_subroutine
def offer(heap: Floats, size: int) -> int:
    """Consider the record at heap[size], and return the new size. The last line is only ever a candidate's."""
    if size == len(heap) - 1:
        if _follows(heap[0], heap[size]):
            _swap(heap, 0, size)
            _sink_top(heap, size)
        return size
    place = size
    while place and _follows(heap[place], heap[(place - 1) // 2]):
        _swap(heap, place, (place - 1) // 2)
        place = (place - 1) // 2
    return size + 1


@bare_subroutine
def sort(heap: Floats, size: int) -> None:
    """Put the records in order, sparsest first."""
    for last in range(size - 1, 0, -1):
        _swap(heap, 0, last)
        _sink_top(heap, last)
