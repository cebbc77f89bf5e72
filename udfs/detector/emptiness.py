"""How much emptier than chance the cubes around each cell of a table of counts are.

A cube spans a few neighbouring ranges of an ordered axis, and one value of any other. Arrays are
[table, cell...], for tables of one shape.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints

_WIDTHS = (1, 2, 3, 4, 5)  # of a cube, in ranges


def emptiness(counts: Ints, is_ordered: Iterable[bool]) -> tuple[Floats, Floats]:
    """The sparsity of each cell's emptiest cube, and the mean of its cubes of the width at which that is greatest."""
    emptiest = typical = np.full(counts.shape, -np.inf)
    for reaches, sparsity in _cubes(counts, is_ordered):
        emptiest = np.maximum(emptiest, _over_cubes(sparsity, reaches, np.maximum, -np.inf))
        total = _over_cubes(sparsity + 1j, reaches, np.add, 0)  # the imaginary part counts the cubes
        typical = np.maximum(typical, total.real / total.imag)
    return emptiest, typical


def emptiest_cubes(counts: Ints, is_ordered: Iterable[bool]) -> Ints:
    """[table, cell..., axis, first or last code]: the emptiest cube that holds each cell."""
    best, found = np.full(counts.shape, -np.inf), np.zeros((*counts.shape, counts.ndim - 1, 2), np.int64)
    for reaches, sparsity in _cubes(counts, is_ordered):
        # Complex numbers compare by their real part, so the imaginary part can say which cube won.
        numbered = sparsity + 1j * np.arange(sparsity.size).reshape(sparsity.shape)
        winners = _over_cubes(numbered, reaches, np.maximum, -np.inf)
        firsts = np.stack(np.unravel_index(winners.imag.astype(np.intp), sparsity.shape)[1:], axis=-1)
        is_better = winners.real > best
        found[is_better] = np.stack([firsts, firsts + reaches - 1], axis=-1)[is_better]
        best = np.maximum(best, winners.real)
    return found


def _cubes(counts: Ints, is_ordered: Iterable[bool]) -> Iterator[tuple[list[int], Floats]]:
    """For each width, the cubes' reach along each axis, and by its first cell how sparse each cube is."""
    axes = tuple(range(1, counts.ndim))
    rows = np.maximum(counts.sum(axis=axes, keepdims=True), 1)
    margins = [counts.sum(axis=tuple(set(axes) - {axis}), keepdims=True) / rows for axis in axes]
    longest = [(size + 1) // 2 if ordered else 1 for size, ordered in zip(counts.shape[1:], is_ordered, strict=True)]
    for width in _WIDTHS[: max(longest)]:
        reaches = [min(width, each) for each in longest]
        inside, expected = counts, rows
        for axis, margin, reach in zip(axes, margins, reaches, strict=True):
            inside = reduce(np.add, _windows(inside, axis, reach))
            expected = expected * reduce(np.add, _windows(margin, axis, reach))
        yield reaches, np.log((expected + 1) / np.maximum(inside, 1))  # the row itself is one of those inside


def _over_cubes(by_cube: Array, reaches: Sequence[int], combine: np.ufunc, neutral: float) -> Array:
    """For each cell, combine the values of all the cubes that hold it."""
    for axis, reach in enumerate(reaches, 1):
        shape = [size + (reach - 1) * (each == axis) for each, size in enumerate(by_cube.shape)]
        by_cell = np.full(shape, neutral, by_cube.dtype)
        for part in _windows(by_cell, axis, reach):
            combine(part, by_cube, out=part)
        by_cube = by_cell
    return by_cube


def _windows(by_cell: Array, axis: int, reach: int) -> list[Array]:
    """Views that give each cube's first cell along an axis, its second, and so on."""
    cubes = by_cell.shape[axis] - reach + 1
    return [by_cell[(slice(None),) * axis + (slice(offset, offset + cubes),)] for offset in range(reach)]
