"""Sparse cubes by brute force, in exact arithmetic."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
from helpers import rows


def call(function, source="t", **parameters):
    given = "".join(f", {name} => {'NULL' if value is None else repr(value)}" for name, value in parameters.items())
    return f"FROM {function}('{source}'{given})"


def ranges_of(values, tiles):
    """Each value's range, from 0; None for NaN."""
    ordered = sorted(value for value in values if not math.isnan(value))
    size, larger = divmod(len(ordered), tiles)
    tile_of_place = [tile for tile in range(tiles) for _ in range(size + (tile < larger))]
    tiles_of = {}
    for value, tile in zip(ordered, tile_of_place, strict=True):
        tiles_of.setdefault(value, []).append(tile)
    label = {value: (each[0] + each[-1]) // 2 for value, each in tiles_of.items()}
    labels = sorted(set(label.values()))
    return [None if math.isnan(value) else labels.index(label[value]) for value in values]


def all_cubes(matrix, dims, tiles):
    """Every non-empty cube as (columns, rows inside, expected, sparsity), by sparsity and then name."""
    matrix = np.where(np.isinf(matrix).any(axis=1, keepdims=True), np.nan, matrix)
    codes = [ranges_of(column.tolist(), tiles) for column in matrix.T]
    depths = [Counter(code for code in column if code is not None) for column in codes]
    cubes = []
    for columns in combinations([index for index, each in enumerate(depths) if len(each) > 1], dims):
        members = {}
        for row, cell in enumerate(zip(*(codes[column] for column in columns), strict=True)):
            if None not in cell:
                members.setdefault(cell, []).append(row)
        complete = sum(map(len, members.values()))
        for cell, inside in members.items():
            share = math.prod(
                Fraction(depths[column][code], depths[column].total())
                for column, code in zip(columns, cell, strict=True)
            )
            excess, variance = len(inside) - complete * share, complete * share * (1 - share)
            exact_order = (excess * abs(excess) / variance, columns, cell)
            cubes.append((exact_order, (columns, inside, float(complete * share), excess / math.sqrt(variance))))
    return [cube for _, cube in sorted(cubes)]


def sparse_cubes(matrix, dims, tiles, most):
    return [cube for cube in all_cubes(matrix, dims, tiles) if cube[3] < 0][:most]


def pruned_cubes(matrix, dims, tiles):
    """Those of 2 to `dims` columns of which most rows lie in no sparser one."""
    cubes = [cube for size in range(2, dims + 1) for cube in sparse_cubes(matrix, size, tiles, None)]
    kept, seen = [], set()
    for cube in sorted(cubes, key=lambda cube: round(cube[3], 11)):
        if 2 * len(set(cube[1]) - seen) > len(cube[1]):
            kept.append(cube)
        seen.update(cube[1])
    return kept


def selected(con, rule, table="t"):
    return [row for (row,) in rows(con, f"SELECT rowid FROM {table} WHERE {rule} ORDER BY 1")]


def messy_matrix(seed, count, width, nulls=0.1, infinities=0.0):
    """Dependent columns with few or many different values."""
    random = np.random.default_rng(seed)
    spread = random.choice([0.3, 1, 3, 1000], width)
    matrix = np.round((random.normal(size=(count, width)) + random.normal(size=(count, 1))) * spread)
    matrix[random.random(matrix.shape) < nulls * random.integers(0, 2, width)] = np.nan
    is_infinite = random.random(matrix.shape) < infinities
    return np.where(is_infinite, random.choice([-np.inf, np.inf], matrix.shape), matrix)
