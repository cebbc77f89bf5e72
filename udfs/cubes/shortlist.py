"""Keeps the sparsest cubes that a kernel has met, in a heap with the densest of them on top.

The heap holds line numbers of `records`, and the entry after its last names a spare line for the next
candidate. It is full when that is the array's last entry.
"""

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.cubes.sparsity import ROW_COUNT, SPARSITY
from oddduck.udfs.runtime.compiled import subroutine


@subroutine
def _follows(records: Floats, a: int, b: int) -> bool:
    for field in range(SPARSITY, records.shape[1] + ROW_COUNT):
        if records[a, field] != records[b, field]:
            return records[a, field] > records[b, field]
    return False


@subroutine
def _replace_top(records: Floats, heap: Ints, size: int, line: int) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _follows(records, heap[child + 1], heap[child])
        if not _follows(records, heap[child], line):
            break
        heap[place], place = heap[child], child
    heap[place] = line


@subroutine
def spare_line(heap: Ints, size: int) -> int:
    """Where to write a candidate before `offer`."""
    return heap[size] if size else 0


@subroutine
def offer(records: Floats, heap: Ints, size: int) -> int:
    """Consider the candidate on the spare line. Returns the new size."""
    line = spare_line(heap, size)
    if size == len(heap) - 1:
        if _follows(records, heap[0], line):
            heap[size] = heap[0]
            _replace_top(records, heap, size, line)
        return size
    place = size
    while place and _follows(records, line, heap[(place - 1) // 2]):
        heap[place], place = heap[(place - 1) // 2], (place - 1) // 2
    heap[place] = line
    heap[size + 1] = size + 1
    return size + 1


@subroutine
def drain(records: Floats, heap: Ints, size: int, out: Floats, first: int) -> None:
    """Write the records to `out` from line `first` on, sparsest first."""
    for last in range(size - 1, -1, -1):
        for field in range(records.shape[1]):
            out[first + last, field] = records[heap[0], field]
        _replace_top(records, heap, last, heap[last])
