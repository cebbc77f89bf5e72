"""Screens pairs and triples of axes for dependence that no straight line, or no single pair, accounts for.

Both take the [axis, row] classes of a sample, in which an axis's size stands for NULL. They return sets of axes,
and the information that each holds, in nats a row.
"""

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.detector.columns.pairs import unit_rows
from oddduck.udfs.runtime.blas import product
from oddduck.udfs.runtime.compiled import kernel
from oddduck.udfs.runtime.simd import bit_count

MOST_CLASSES = 32
PAIR_ROWS = 2048
_WIDTH = MOST_CLASSES + 1
_TRIPLE_WORDS = 8  # of 64 rows each: a pattern that leaves holes is plain in so few
_MOSTLY_STRAIGHT = 0.6  # of the variance of ranks; formulas and peer groups judge such a pair better
_CHANCE_PER_CELL = 0.7  # the information that independent axes seem to have, in nats


def rank_correlations(classes: Array, sizes: Ints, is_ordered: Bools) -> Floats:
    """Correlate the ranks of each pair of ordered axes. An unordered axis has 0 with all."""
    is_known = (classes < sizes[:, None]) & is_ordered[:, None]
    ranks = unit_rows(np.where(is_known, classes, np.float32(np.nan)))
    return product(ranks, ranks.T).astype(np.float64)


def pairs(classes: Array, sizes: Ints, correlations: Floats) -> tuple[Ints, Floats]:
    """Each pair's mutual information, less what a straight line accounts for."""
    information = np.zeros((len(classes), len(classes)))
    _mutual_information(classes, sizes, _count_entropies(classes.shape[1]), information)
    first, second = np.triu_indices(len(classes), 1)
    straight = correlations[first, second] ** 2
    beyond_line = information[first, second] + np.log(1.00001 - straight) / 2
    return np.column_stack((first, second)), np.where(straight < _MOSTLY_STRAIGHT, beyond_line, 0)


def triples(classes: Array, correlations: Floats) -> tuple[Ints, Floats]:
    """Find each pair's third axis that adds the most information beyond that of the pairs, and of a plane."""
    classes = classes[:, : 64 * _TRIPLE_WORDS]
    count, rows = classes.shape
    thirds = np.zeros((count, 3, 64 * _TRIPLE_WORDS), bool)
    thirds[..., :rows] = _thirds(classes)[:, None] == np.arange(3, dtype=np.uint8)[:, None]
    entropies, flat = _count_entropies(rows), thirds.reshape(3 * count, -1).astype(np.float32)
    of_pairs = entropies[product(flat, flat.T).astype(np.intp)].reshape(count, 3, count, 3).sum(axis=(1, 3))
    best, synergy = np.zeros(of_pairs.shape, np.int64), np.zeros(of_pairs.shape)
    _synergies(np.packbits(thirds, axis=2).view(np.int64), of_pairs, entropies, best, synergy)
    first, second = np.triu_indices(count, 1)
    third = best[first, second]
    # What three normal columns with the same correlations would show.
    a, b, c = correlations[first, second], correlations[first, third], correlations[second, third]
    volume = np.maximum(1 - a * a - b * b - c * c + 2 * a * b * c, 1e-6)
    by_plane = np.log(np.maximum((1 - a * a) * (1 - b * b) * (1 - c * c) / volume, 1)) / 2
    return np.column_stack((first, second, third)), synergy[first, second] / rows - by_plane


def _thirds(classes: Array) -> Array:
    """Each axis merged into three classes of about equal depth, unless it has no more."""
    cells = classes + _WIDTH * np.arange(len(classes))[:, None]
    counts = np.bincount(cells.ravel(), minlength=_WIDTH * len(classes)).reshape(-1, _WIDTH)
    third = (3 * (counts.cumsum(axis=1) - counts / 2) / classes.shape[1]).astype(np.uint8)
    third[~counts[:, 3:].any(axis=1), :3] = np.arange(3)
    return third.take(cells)


def _count_entropies(rows: int) -> Floats:
    counts = np.arange(rows + 1.0)
    return counts * np.log(np.maximum(counts, 1))


@kernel
def _mutual_information(classes: Array, sizes: Ints, entropies: Floats, information: Floats) -> None:
    counts, (axes, length) = np.empty(_WIDTH * _WIDTH, np.int64), classes.shape
    for a in range(axes):
        for b in range(a + 1, axes):
            first, second, height, width = classes[a], classes[b], sizes[a], sizes[b]
            stride = width + 1
            for cell in range((height + 1) * stride):
                counts[cell] = 0
            for row in range(length):
                counts[np.uint32(first[row] * stride + second[row])] += 1
            total, rows, cells = 0.0, 0, 0
            for i in range(height):
                margin = 0
                for j in range(width):
                    margin += counts[i * stride + j]
                    total += entropies[counts[i * stride + j]]
                    cells += counts[i * stride + j] > 0
                total -= entropies[margin]
                rows += margin
            for j in range(width):
                margin = 0
                for i in range(height):
                    margin += counts[i * stride + j]
                total -= entropies[margin]
            information[a, b] = (total + entropies[rows] - _CHANCE_PER_CELL * cells) / length


@kernel
def _synergies(bits: Ints, of_pairs: Floats, entropies: Floats, best: Ints, synergy: Floats) -> None:
    both, axes = np.empty((9, _TRIPLE_WORDS), np.int64), len(bits)
    for a in range(axes):
        for b in range(a + 1, axes):
            for cell in range(9):
                for word in range(_TRIPLE_WORDS):
                    both[cell, word] = bits[a, cell // 3, word] & bits[b, cell % 3, word]
            for c in range(b + 1, axes):
                total = of_pairs[a, a] + of_pairs[b, b] + of_pairs[c, c] - entropies[-1]
                total -= of_pairs[a, b] + of_pairs[a, c] + of_pairs[b, c]
                for cell in range(9):
                    for third in range(3):
                        count = 0
                        for word in range(_TRIPLE_WORDS):
                            count += bit_count(both[cell, word] & bits[c, third, word])
                        total += entropies[count]
                if total > synergy[a, b]:
                    best[a, b], synergy[a, b] = c, total
