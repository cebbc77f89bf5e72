"""Finds sets of two or three columns whose rows leave holes: cubes far emptier than chance would have them.

Formulas and peer groups expect one cluster of values. Holes need no such shape, so they catch a row that lies
between clusters, or breaks a pattern that no single pair of columns shows.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.axes import RANGES, SPARE_CODES, cells_of
from oddduck.udfs.detector.checks import HOLE, Check
from oddduck.udfs.detector.readings import Role
from oddduck.udfs.detector.sample import Sample
from oddduck.udfs.runtime.compiled import kernel
from oddduck.udfs.runtime.simd import bit_count
from oddduck.udfs.runtime.work import checkpoint, each

_FEWEST_ROWS = 400
_MOST_AXES = 160
_MOST_CODES = 64
_PAIR_ROWS = 2048
_TRIPLE_WORDS = 8  # of 64 rows each: a pattern that leaves holes is plain in so few
_LEAST_INFORMATION = 0.08  # nats a row
_CREDIT = 6.0  # surprise for each nat: the stronger a pattern, the more it means to break it
_MOST_CHECKS = 12  # of each width
_CHECKS_PER_COLUMN = 2
_WIDTHS = (1, 2, 3, 4, 5)  # of a cube, in ranges
_SPARSE = math.log(16)  # unless some cube is this much emptier than chance, there is no hole
_LEAST_STEP = 0.7  # sparsities that differ by less are alike
_MOST_CELLS = 1 << 14


def hole_checks(sample: Sample, accounted_for: Sequence[set[int]]) -> list[Check]:
    """Sets of columns within one that is `accounted_for` are left out."""
    axes = [index for index, axis in enumerate(sample.axes) if axis.is_coarse and 1 < axis.size <= _MOST_CODES]
    axes = axes[:_MOST_AXES]
    if sample.rows < _FEWEST_ROWS or len(axes) < 2:
        return []
    chosen = [*_best(sample, axes, *_pairs(sample, axes)), *_best(sample, axes, *_triples(sample, axes))]
    chosen = [
        (pattern, information)
        for pattern, information in chosen
        if not any(map({sample.axes[axis].column for axis in pattern}.issubset, accounted_for))
    ]
    return [check for check in each(lambda pattern: _check(sample, *pattern), chosen) if check]


def _best(
    sample: Sample, axes: Sequence[int], sets: Ints, information: Floats
) -> Iterator[tuple[tuple[int, ...], float]]:
    uses: Counter[int] = Counter()
    strong = np.flatnonzero(information > _LEAST_INFORMATION)
    for index in strong[np.argsort(-information[strong].round(9), kind="stable")].tolist():
        chosen = tuple(axes[place] for place in sets[index])
        columns = {sample.axes[axis].column for axis in chosen}
        is_new = len(columns) == len(chosen) and all(uses[column] < _CHECKS_PER_COLUMN for column in columns)
        is_calendar = all(sample.readings[column].role in (Role.CALENDAR, Role.MOMENT) for column in columns)
        if (
            is_new
            and not is_calendar
            and math.prod(sample.axes[axis].size for axis in chosen) > 4
            and math.prod(sample.table_shape(chosen)) <= _MOST_CELLS
        ):
            yield chosen, float(information[index])
            uses.update(columns)
            if uses.total() >= _MOST_CHECKS * len(chosen):
                return


def _pairs(sample: Sample, axes: Sequence[int]) -> tuple[Ints, Floats]:
    """Each pair's mutual information, less what a straight line accounts for."""
    codes = np.ascontiguousarray(sample.codes[axes, :_PAIR_ROWS])
    sizes = np.array([sample.axes[axis].size for axis in axes])
    information = np.zeros((len(axes), len(axes)))
    _mutual_information(codes, sizes, _count_entropies(codes.shape[1]), information)
    checkpoint()
    is_known = codes < sizes[:, None]
    ranks = (codes - (codes * is_known).sum(axis=1)[:, None] / np.maximum(is_known.sum(axis=1), 1)[:, None]) * is_known
    ranks *= np.array([sample.axes[axis].kind == RANGES for axis in axes])[:, None]
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True) + 1e-9
    information += np.log(1.000001 - (ranks @ ranks.T) ** 2) / 2
    pairs = np.triu_indices(len(axes), 1)
    return np.stack(pairs, axis=1), information[pairs]


def _count_entropies(rows: int) -> Floats:
    counts = np.arange(rows + 1.0)
    return counts * np.log(np.maximum(counts, 1))


@kernel
def _mutual_information(codes: Array, sizes: Ints, entropies: Floats, information: Floats) -> None:
    width = _MOST_CODES + 2
    counts = np.zeros(width * width, np.int64)
    for a in range(len(codes)):
        for b in range(a + 1, len(codes)):
            first, second, stride = codes[a], codes[b], sizes[b] + 2
            for cell in range((sizes[a] + 2) * stride):
                counts[cell] = 0
            for row in range(len(first)):
                counts[first[row] * stride + second[row]] += 1
            total, rows, cells = 0.0, 0, 0
            for i in range(sizes[a]):
                margin = 0
                for j in range(sizes[b]):
                    margin += counts[i * stride + j]
                    total += entropies[counts[i * stride + j]]
                    cells += counts[i * stride + j] > 0
                total -= entropies[margin]
                rows += margin
            for j in range(sizes[b]):
                margin = 0
                for i in range(sizes[a]):
                    margin += counts[i * stride + j]
                total -= entropies[margin]
            information[a, b] = (total + entropies[rows] - 0.7 * cells) / len(first)  # less what chance gives


def _triples(sample: Sample, axes: Sequence[int]) -> tuple[Ints, Floats]:
    """For each pair, the third axis with which it shares most information beyond that of the three pairs."""
    codes = sample.codes[axes, : 64 * _TRIPLE_WORDS]
    rows = codes.shape[1]
    thirds = np.zeros((len(axes), 3, 64 * _TRIPLE_WORDS), bool)
    for place, code in enumerate(codes):
        counts = np.bincount(code)
        third = (3 * (np.cumsum(counts) - counts / 2) / rows).astype(np.intp) if len(counts) > 3 else np.arange(3)
        thirds[place, :, :rows] = third[code] == np.arange(3)[:, None]
    entropies, flat = _count_entropies(rows), thirds.reshape(3 * len(axes), -1).astype(np.float32)
    of_pairs = entropies[(flat @ flat.T).astype(np.intp)].reshape(len(axes), 3, len(axes), 3).sum(axis=(1, 3))
    best, synergy = np.zeros(of_pairs.shape, np.int64), np.zeros(of_pairs.shape)
    _synergies(np.packbits(thirds, axis=2).view(np.int64), of_pairs, entropies, best, synergy)
    pairs = np.triu_indices(len(axes), 1)
    return np.stack([*pairs, best[pairs]], axis=1), synergy[pairs] / rows


@kernel
def _synergies(bits: Ints, of_pairs: Floats, entropies: Floats, best: Ints, synergy: Floats) -> None:
    both = np.empty((9, _TRIPLE_WORDS), np.int64)
    for a in range(len(bits)):
        for b in range(a + 1, len(bits)):
            for cell in range(9):
                for word in range(_TRIPLE_WORDS):
                    both[cell, word] = bits[a, cell // 3, word] & bits[b, cell % 3, word]
            for c in range(b + 1, len(bits)):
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


def _counts(codes: Array, sizes: Sequence[int]) -> Ints:
    """The rows in each cell, without the spare codes."""
    shape = [size + SPARE_CODES for size in sizes]
    counts = np.bincount(cells_of(codes, range(len(sizes)), sizes), minlength=math.prod(shape))
    return counts.reshape(shape)[tuple(map(slice, sizes))]


def _cubes(counts: Ints, is_ordered: Sequence[bool]) -> Iterator[tuple[list[int], Floats]]:
    """For each width, the cubes' reach along each axis, and by its first cell how sparse each cube is."""
    rows, dimensions = max(int(counts.sum()), 1), range(counts.ndim)
    margins = [counts.sum(axis=tuple(set(dimensions) - {axis})) / rows for axis in dimensions]
    for width in _WIDTHS if any(is_ordered) else (1,):
        reaches = [min(width, (size + 1) // 2) if is_ordered[at] else 1 for at, size in enumerate(counts.shape)]
        inside, shares = counts, []
        for margin, reach in zip(margins, reaches, strict=True):
            shifted = [inside[at : len(margin) - reach + 1 + at] for at in range(reach)]
            inside = np.moveaxis(reduce(np.add, shifted), 0, -1)
            shares.append(np.convolve(margin, np.ones(reach), "valid"))
        expected = rows * reduce(np.multiply.outer, shares)
        yield reaches, np.log((expected + 1) / np.maximum(inside, 1))  # the row itself is one of those inside


def _over_cubes(by_cube: Array, reaches: Sequence[int], combine: np.ufunc, neutral: float) -> Array:
    """For each cell, combine the values of all the cubes that hold it."""
    for reach in reaches:
        by_cell = np.full((len(by_cube) + reach - 1, *by_cube.shape[1:]), neutral, by_cube.dtype)
        for offset in range(reach):
            part = by_cell[offset : offset + len(by_cube)]
            combine(part, by_cube, out=part)
        by_cube = np.moveaxis(by_cell, 0, -1)
    return by_cube


def _check(sample: Sample, axes: tuple[int, ...], information: float) -> Check | None:
    counts = _counts(sample.codes[list(axes)], [sample.axes[axis].size for axis in axes])
    # The emptiest cube around a cell finds any hole; the mean of them tells its middle from its rim.
    emptiest = typical = np.full(counts.shape, -np.inf)
    for reaches, sparsity in _cubes(counts, [sample.axes[axis].kind == RANGES for axis in axes]):
        emptiest = np.maximum(emptiest, _over_cubes(sparsity, reaches, np.maximum, -np.inf))
        total = _over_cubes(sparsity + 1j, reaches, np.add, 0)  # the imaginary part counts the cubes
        typical = np.maximum(typical, total.real / total.imag)
    if emptiest.max() < _SPARSE:
        return None
    gains = emptiest + typical
    gains -= (gains * counts).sum() / counts.sum()
    gains = np.pad(gains, (0, SPARE_CODES), constant_values=np.nan).ravel()
    return Check(
        HOLE,
        0,
        axes,
        np.zeros(len(gains)),
        gains,
        _LEAST_STEP,
        credit=min(_CREDIT * (information - _LEAST_INFORMATION), 1.5),
    )


def emptiest_cubes(codes: Array, sizes: Sequence[int], is_ordered: Sequence[bool]) -> Ints:
    """[cell..., axis, first or last code]: the emptiest cube that holds each cell."""
    best, found = np.full(sizes, -np.inf), np.zeros((*sizes, len(sizes), 2), np.int64)
    for reaches, sparsity in _cubes(_counts(codes, sizes), is_ordered):
        # Complex numbers compare by their real part, so the imaginary part can say which cube won.
        numbered = sparsity + 1j * np.arange(sparsity.size).reshape(sparsity.shape)
        winners = _over_cubes(numbered, reaches, np.maximum, -np.inf)
        firsts = np.stack(np.unravel_index(winners.imag.astype(np.intp), sparsity.shape), axis=-1)
        is_better = winners.real > best
        found[is_better] = np.stack([firsts, firsts + reaches - 1], axis=-1)[is_better]
        best = np.maximum(best, winners.real)
    return found
