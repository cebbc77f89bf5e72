"""Samples that depend on the rows' values and the seed, never on row order.

A row's hash gives it a number u in 0..1. The j-th of its c copies has priority (u + j) / c, and a
sample is the copies of least priority, so a repeated row is drawn in proportion to its count.
"""

import math
from collections.abc import Sequence

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Words, read_only
from oddduck.udfs.runtime.compiled import kernel, subroutine

_NULL_BITS = np.uint64(0x7FF8000000000000)


@subroutine
def mixed(word: np.uint64) -> np.uint64:
    """SplitMix64's step: each bit of the result depends on every bit of `word`."""
    word += np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def _absorb(values: Floats, hashes: Words) -> None:
    for row in range(len(values)):
        value = values[row] + 0.0  # -0.0 equals 0.0
        bits = np.float64(value).view(np.uint64) if value == value else _NULL_BITS
        hashes[row] = mixed(hashes[row] ^ bits)


def row_hashes(values: Floats | Sequence[Floats], seed: int) -> Words:
    """A hash of each row of a [feature, row] matrix."""
    hashes = np.full(len(values[0]), seed * 0xD1342543DE82EF95 % 2**64, np.uint64)
    for feature in values:
        _absorb(read_only(feature), hashes)
    return hashes


def uniform(hashes: Words) -> Floats:
    return (hashes >> np.uint64(11)).astype(np.float64) * 2.0**-53


def priority_limit(size: int, population: int | Ints) -> float | Floats:
    """A priority that all of a sample lies below, but for a chance of about 1e-15."""
    return (size + 8 * math.sqrt(size) + 32) / np.maximum(population, 1)


def draw(hashes: Words, counts: Ints, limits: Floats) -> Ints:
    """Indices into the distinct `hashes`, one for each copy of a priority below its limit, in order of priority."""
    first = uniform(hashes)
    copies = np.clip(np.ceil(limits * counts - first), 0, counts).astype(np.int64)
    drawn = np.repeat(np.arange(len(hashes)), copies)
    return drawn[np.argsort(_priorities(first, copies, counts))]


def shuffled(hashes: Words) -> Ints:
    """For each row of `hashes`, its places in order of priority."""
    order = np.argsort(hashes)
    hashes = np.take_along_axis(hashes, order, -1)
    is_new = np.ones(hashes.shape, bool)
    is_new[..., 1:] = hashes[..., 1:] != hashes[..., :-1]
    counts = np.diff(np.flatnonzero(is_new), append=hashes.size)
    priorities = _priorities(uniform(hashes[is_new]), counts, counts).reshape(hashes.shape)
    return np.take_along_axis(order, np.argsort(priorities, kind="stable"), -1)


def sample_rows(values: Floats, size: int, seed: int) -> Ints:
    """`size` different rows of a [feature, row] matrix, or all of them. Any prefix is a fair sample too."""
    return shuffled(row_hashes(values, seed))[:size]


def _priorities(first: Floats, copies: Ints, counts: Ints) -> Floats:
    """Of the first `copies` of each distinct row."""
    copy_numbers = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
    return (first.repeat(copies) + copy_numbers) / counts.repeat(copies)
