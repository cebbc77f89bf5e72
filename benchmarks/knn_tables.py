"""Small and wide tables for the neighbour sections. No constant of the search was tuned on them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import DATA

_LEAST_ROWS, _LEAST_VALUES = 3000, 120_000  # below these, every peer takes a few milliseconds


def _clusters(rows: int, columns: int) -> np.ndarray:
    """Thirty clusters of unequal size, each drawn out along a few directions of its own."""
    rng = np.random.default_rng(columns)
    parts = [
        3 * rng.normal(size=columns) + rng.laplace(size=(size, 6)) @ rng.normal(size=(6, columns))
        for size in rng.multinomial(rows, rng.dirichlet(np.ones(30)))
    ]
    return rng.permutation(np.concatenate(parts) + rng.normal(size=(rows, columns)))


def small_tables() -> Iterator[tuple[str, np.ndarray]]:
    """Three made ones, then the numbers in the complete rows of every OddBench table that is large enough."""
    yield "clusters", _clusters(3062, 166)
    for rows in (60_000, 245_000):
        yield "clusters, whole numbers", np.rint(3 * _clusters(rows, 3))
    for path in sorted((DATA / "oddbench").glob("*.parquet")):
        table = pq.read_table(path).drop_columns(["__label", "__is_test"])
        numbers = [each for each in table.columns if pa.types.is_floating(each.type) or pa.types.is_integer(each.type)]
        matrix = np.array([each.to_numpy() for each in numbers], float).reshape(len(numbers), len(table)).T
        matrix = matrix[np.isfinite(matrix).all(axis=1)]
        if len(matrix) >= _LEAST_ROWS and matrix.size >= _LEAST_VALUES:
            yield path.stem, matrix
