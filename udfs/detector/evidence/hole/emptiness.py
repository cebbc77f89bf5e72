"""How much emptier than chance the cubes around each cell of a table of counts are.

A cube spans a few neighbouring classes of an ordered axis, and one class of any other. Its *sparsity* is the
logarithm of the rows that independence would put in it, over those that it has.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints

_MOST_WIDTH = 5  # of a cube, in classes


class Emptiness(NamedTuple):
    """Three measures of how empty the table is around each cell. Each is [cell...]."""

    emptiest: Floats  # the greatest sparsity of a cube that holds the cell; this finds any hole
    typical: Floats  # the mean over such cubes of one width; this tells a hole's middle from its rim
    around: Floats  # of the cube that is centred on the cell; this tells whether it borders on usual rows
    cubes: Ints  # [cell..., axis, first or last class] of the emptiest


def emptiness_of(counts: Ints, is_ordered: Sequence[bool]) -> Emptiness:
    """Measure the emptiness around each cell of a table of counts.

    >>> counts = np.array([[50, 1], [50, 50]])
    >>> emptiness_of(counts, [False, False]).emptiest.round(1).tolist()
    [[-0.4, 2.9], [0.3, -0.4]]
    """
    emptiest = typical = np.full(counts.shape, -np.inf)
    cubes = np.zeros((*counts.shape, counts.ndim, 2), np.int64)
    for reaches, sparsity in _sparsities(counts, is_ordered):
        # Complex numbers compare by their real part, so the imaginary part can say which cube won, or count cubes.
        numbered = sparsity + 1j * np.arange(sparsity.size).reshape(sparsity.shape)
        winners = _over_cubes(numbered, reaches, np.maximum, -np.inf)
        firsts = np.stack(np.unravel_index(winners.imag.astype(np.intp), sparsity.shape), axis=-1)
        is_better = winners.real > emptiest
        cubes[is_better] = np.stack([firsts, firsts + reaches - 1], axis=-1)[is_better]
        emptiest = np.maximum(emptiest, winners.real)
        total = _over_cubes(sparsity + 1j, reaches, np.add, 0)
        typical = np.maximum(typical, total.real / total.imag)
    return Emptiness(emptiest, typical, _around(counts, is_ordered), cubes)


def _around(counts: Ints, is_ordered: Sequence[bool]) -> Floats:
    padded = np.pad(counts, [(1, 1) if ordered else (0, 0) for ordered in is_ordered])
    return _sparsity(padded, [3 if ordered else 1 for ordered in is_ordered])


def _sparsities(counts: Ints, is_ordered: Sequence[bool]) -> Iterator[tuple[list[int], Floats]]:
    """Yield for each width the cubes' reach along each axis, and each cube's sparsity by its first cell."""
    longest = [(size + 1) // 2 if ordered else 1 for size, ordered in zip(counts.shape, is_ordered, strict=True)]
    for width in range(1, min(max(longest), _MOST_WIDTH) + 1):
        reaches = [min(width, each) for each in longest]
        yield reaches, _sparsity(counts, reaches)


def _sparsity(counts: Ints, reaches: Sequence[int]) -> Floats:
    axes, rows = range(counts.ndim), max(counts.sum(), 1)
    inside, expected = counts, rows
    for axis, reach in zip(axes, reaches, strict=True):
        margin = counts.sum(axis=tuple(set(axes) - {axis}), keepdims=True) / rows
        inside = reduce(np.add, _windows(inside, axis, reach))
        expected = expected * reduce(np.add, _windows(margin, axis, reach))
    return np.log((expected + 1) / np.maximum(inside, 1))  # the row itself is one of those inside


def _over_cubes(by_cube: Array, reaches: Sequence[int], combine: np.ufunc, neutral: float) -> Array:
    """Combine for each cell the values of all the cubes that hold it."""
    for axis, reach in enumerate(reaches):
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
