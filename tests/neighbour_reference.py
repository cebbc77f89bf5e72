"""Neighbour scores by plain brute force, and tables that trouble a search."""

import numpy as np

METRICS = ["euclidean", "manhattan", "chebyshev"]
SCALES = ["standard", "robust", "minmax", "none"]


def unit_of(values, scale):
    values = values[~np.isnan(values)].astype(np.longdouble)
    if not len(values) or np.ptp(values) == 0:
        return np.inf
    low, median, high = np.percentile(values, [25, 50, 75])
    robust = high - low or np.abs(values - median).mean()
    return {"standard": values.std(), "robust": robust, "minmax": np.ptp(values), "none": 1}[scale]


def all_distances(matrix, scale, metric):
    """[row, other], in extended precision, whose range holds every square. NaN where `other` is no neighbour."""
    matrix = np.where(np.isinf(matrix).any(axis=1)[:, None], np.nan, matrix).astype(np.longdouble)
    units = np.array([unit_of(values, scale) for values in matrix.T], np.longdouble)
    found = np.full((len(matrix), len(matrix)), np.nan, np.longdouble)
    for row, point in enumerate(matrix):
        has = ~np.isnan(point)
        if has.any():
            gaps = np.abs(matrix - point)[:, has] / units[has]
            stretch = len(has) / has.sum()
            if metric == "euclidean":
                found[row] = np.sqrt((gaps**2).sum(axis=1) * stretch)
            else:
                found[row] = gaps.sum(axis=1) * stretch if metric == "manhattan" else gaps.max(axis=1)
    found[:, np.isnan(matrix).any(axis=1)] = np.nan
    np.fill_diagonal(found, np.nan)
    return found


def kth_distances(matrix, k, scale="standard", metric="euclidean"):
    found = np.full(len(matrix), np.nan)
    if np.isfinite(matrix).all(axis=1).sum() > k:
        found[:] = np.partition(all_distances(matrix, scale, metric), k - 1)[:, k - 1]
    return np.where(np.isinf(matrix).any(axis=1), np.inf, found)


def outlier_factors(matrix, k, scale="standard", metric="euclidean"):
    found = np.full(len(matrix), np.nan)
    if np.isfinite(matrix).all(axis=1).sum() > k:
        distances = all_distances(matrix, scale, metric)
        by_values = np.lexsort(matrix.T[::-1])
        nearest = by_values[np.argsort(distances[:, by_values], kind="stable")[:, :k]]
        to_nearest = np.take_along_axis(distances, nearest, 1)
        k_distances = to_nearest[:, -1].copy()
        for row in np.flatnonzero(k_distances == 0):
            others = distances[row][distances[row] > 0]
            k_distances[row] = (others.min() if len(others) else 1) * k / (1 + np.sum(distances[row] == 0))
        densities = 1 / np.maximum(to_nearest, k_distances[nearest]).mean(axis=1)
        found[:] = densities[nearest].mean(axis=1) / densities
    return np.where(np.isinf(matrix).any(axis=1), np.inf, found)


def make_table(rng, shape, count, width):
    normal = rng.normal(size=(count, width))
    return {
        "normal": lambda: normal @ rng.normal(size=(width, width)),
        "grid": lambda: rng.integers(0, 4, (count, width)).astype(float),
        "binary": lambda: (normal > 1).astype(float),
        "copies": lambda: normal[rng.integers(0, count // 8 + 1, count)],
        "heavy": lambda: np.exp(12 * normal),
        "offset": lambda: np.round(normal * 5) + 1e12 * rng.integers(0, 2, (count, 1)),
        "clusters": lambda: (
            normal * 10.0 ** rng.integers(-4, 0) + rng.normal(size=(5, width))[rng.integers(0, 5, count)]
        ),
        "sorted": lambda: np.sort(normal, axis=0),
        "huge": lambda: normal * 1e299,
        "tiny": lambda: normal * 1e-299,
        "sentinel": lambda: np.where(rng.random((count, width)) < 0.01, 1e300, normal),
    }[shape]()


SHAPES = ["normal", "grid", "binary", "copies", "heavy", "offset", "sorted", "huge", "tiny", "sentinel"]
