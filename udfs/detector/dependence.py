"""Screens pairs and triples of axes for dependence that no straight line, or no single pair, accounts for.

Both take [group, place] axes. They return sets of places, and the information that each holds, in nats a row.
"""

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.axes import RANGES, SPARE_CODES
from oddduck.udfs.detector.samples import Samples
from oddduck.udfs.runtime.blas import product
from oddduck.udfs.runtime.compiled import kernel
from oddduck.udfs.runtime.simd import bit_count
from oddduck.udfs.runtime.work import checkpoint

MOST_CODES = 64
_WIDTH = MOST_CODES + SPARE_CODES
_PAIR_ROWS = 2048
_TRIPLE_WORDS = 8  # of 64 rows each: a pattern that leaves holes is plain in so few


def pairs(samples: Samples, axes: Ints) -> tuple[Ints, Floats]:
    """Each pair's mutual information, less what a straight line accounts for."""
    codes, sizes = samples.codes[axes, :_PAIR_ROWS], samples.axes["size"][axes]
    information = np.zeros((*axes.shape, axes.shape[1]))
    _mutual_information(np.ascontiguousarray(codes), sizes, _count_entropies(codes.shape[2]), information)
    checkpoint()
    is_known = (codes < sizes[..., None]) & (samples.axes["kind"][axes] == RANGES)[..., None]
    ranks = codes * is_known.astype(float)
    ranks -= is_known * (ranks.sum(axis=2, keepdims=True) / np.maximum(is_known.sum(axis=2, keepdims=True), 1))
    ranks /= np.linalg.norm(ranks, axis=2, keepdims=True) + 1e-9
    information += np.log(1.000001 - product(ranks, ranks.mT) ** 2) / 2
    first, second = np.triu_indices(axes.shape[1], 1)
    return np.tile(np.column_stack((first, second)), (len(axes), 1, 1)), information[:, first, second]


def triples(samples: Samples, axes: Ints) -> tuple[Ints, Floats]:
    """For each pair, the third axis with which it shares most information beyond that of the three pairs."""
    codes = samples.codes[axes.ravel(), : 64 * _TRIPLE_WORDS]
    (groups, count), rows = axes.shape, codes.shape[1]
    cells = codes + _WIDTH * np.arange(len(codes))[:, None]
    counts = np.bincount(cells.ravel(), minlength=_WIDTH * len(codes)).reshape(-1, _WIDTH)
    third = (3 * (counts.cumsum(axis=1) - counts / 2) / rows).astype(np.uint8)
    third[~counts[:, 3:].any(axis=1), :3] = np.arange(3)
    thirds = np.zeros((len(codes), 3, 64 * _TRIPLE_WORDS), bool)
    thirds[..., :rows] = third.take(cells)[:, None] == np.arange(3, dtype=np.uint8)[:, None]
    entropies, flat = _count_entropies(rows), thirds.reshape(groups, 3 * count, -1).astype(np.float32)
    of_pairs = entropies[product(flat, flat.mT).astype(np.intp)].reshape(groups, count, 3, count, 3).sum(axis=(2, 4))
    best, synergy = np.zeros(of_pairs.shape, np.int64), np.zeros(of_pairs.shape)
    bits = np.packbits(thirds, axis=2).view(np.int64).reshape(groups, count, 3, -1)
    _synergies(bits, of_pairs, entropies, best, synergy)
    first, second = np.triu_indices(count, 1)
    sets = np.stack(np.broadcast_arrays(first, second, best[:, first, second]), axis=2)
    return sets, synergy[:, first, second] / rows


def _count_entropies(rows: int) -> Floats:
    counts = np.arange(rows + 1.0)
    return counts * np.log(np.maximum(counts, 1))


@kernel
def _mutual_information(codes: Array, sizes: Ints, entropies: Floats, information: Floats) -> None:
    counts, (groups, axes, length) = np.empty(_WIDTH * _WIDTH, np.int64), codes.shape
    for place in range(groups * axes):
        group, a = place // axes, place % axes
        for b in range(a + 1, axes):
            first, second, height, width = codes[group, a], codes[group, b], sizes[group, a], sizes[group, b]
            stride = width + SPARE_CODES
            for cell in range((height + SPARE_CODES) * stride):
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
            information[group, a, b] = (total + entropies[rows] - 0.7 * cells) / length  # less what chance gives


@kernel
def _synergies(all_bits: Ints, all_pairs: Floats, entropies: Floats, best: Ints, synergy: Floats) -> None:
    both, axes = np.empty((9, _TRIPLE_WORDS), np.int64), all_bits.shape[1]
    for place in range(len(all_bits) * axes):
        group, a = place // axes, place % axes
        bits, of_pairs = all_bits[group], all_pairs[group]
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
                if total > synergy[group, a, b]:
                    best[group, a, b], synergy[group, a, b] = c, total
