"""The exact neighbour searches that people export to."""

from collections.abc import Callable
from dataclasses import dataclass

import faiss
import numpy as np
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import Connection, export, once, seconds

Query = Callable[[np.ndarray], np.ndarray]
_TRIAL_QUERIES = 2048
_MOST_COLUMNS_FOR_TREES = 127  # pykdtree refuses more, and cKDTree takes minutes
_LONGEST_FULL_RUN = 8.0


def _pykdtree(points: np.ndarray, k: int) -> Query:
    tree = KDTree(points)
    return lambda queries: tree.query(queries, k + 1)[0]


def _ckdtree(points: np.ndarray, k: int) -> Query:
    tree = cKDTree(points)
    return lambda queries: tree.query(queries, k + 1, workers=-1)[0]


def _scikit_learn(points: np.ndarray, k: int) -> Query:
    fitted = NearestNeighbors(n_neighbors=k + 1, n_jobs=-1).fit(points)
    return lambda queries: fitted.kneighbors(queries)[0]


def _faiss(points: np.ndarray, k: int) -> Query:
    index = faiss.IndexFlatL2(points.shape[1])
    index.add(points.astype(np.float32))
    return lambda queries: index.search(queries.astype(np.float32), k + 1)[0]


PEERS = {"pykdtree": _pykdtree, "cKDTree": _ckdtree, "scikit-learn": _scikit_learn, "faiss": _faiss}


@dataclass(frozen=True)
class Fastest:
    name: str
    seconds: float
    is_scaled: bool  # timed on part of its queries
    work: Callable[[], object]

    def __str__(self) -> str:
        return self.name + " (scaled)" * self.is_scaled


def standardised(points: np.ndarray) -> np.ndarray:
    deviations = points.std(axis=0)
    return (points - points.mean(axis=0)) / np.where(deviations > 0, deviations, 1)


def fastest_peer(con: Connection, k: int) -> Fastest:
    """Each peer is tried on some queries. Those within twice the best then run in full, unless that is slow."""

    def fetched() -> np.ndarray:
        return standardised(export(con))

    def in_full(name: str) -> Callable[[], object]:
        return lambda: PEERS[name](points := fetched(), k)(points)

    def estimate(name: str) -> Fastest:
        queries: list[Query] = []
        fixed = once(fetched) + once(lambda: queries.append(PEERS[name](points, k)))
        trial = points[len(points) // 2 :][:_TRIAL_QUERIES]
        per_query = min(once(lambda: queries[0](trial)) for _ in range(2)) / len(trial)
        return Fastest(name, fixed + per_query * len(points), True, lambda: PEERS[name](fetched(), k)(trial))

    points = fetched()
    estimates = [
        estimate(name) for name in PEERS if points.shape[1] <= _MOST_COLUMNS_FOR_TREES or "tree" not in name.lower()
    ]
    within = min(2 * min(each.seconds for each in estimates), _LONGEST_FULL_RUN)
    measured = [
        Fastest(each.name, seconds(in_full(each.name)), False, in_full(each.name)) if each.seconds < within else each
        for each in estimates
    ]
    return min(measured, key=lambda each: each.seconds)
