"""knn_outliers with top on clustered rows from Parquet: ten million in memory, and a hundred million beyond it."""

import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import header
from benchmarks.memory import LIMIT, PARTS, ROWS_PER_PART, TITLES, measure

_CLUSTERS, _COLUMNS = 50, 10


def write_clusters(folder: str) -> None:
    """Normal clusters of different spreads. No outlier is planted, since those would make the search easier."""
    rng = np.random.default_rng(0)
    centres, spreads = rng.uniform(-10, 10, (_COLUMNS, _CLUSTERS)), rng.uniform(0.5, 1.5, _CLUSTERS)
    for part in range(PARTS):
        cluster = rng.integers(0, _CLUSTERS, ROWS_PER_PART)
        columns = {f"c{index}": rng.normal(centre[cluster], spreads[cluster]) for index, centre in enumerate(centres)}
        pq.write_table(pa.table(columns), f"{folder}/{part}.parquet", 122_880, use_dictionary=False, compression="none")


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_clusters(folder)
        header(*TITLES)
        statement = "con.sql(\"FROM knn_outliers('t', top => 100)\").fetchall()"
        for parts, setting in ((1, ""), (PARTS, LIMIT)):
            measure(folder, "knn_outliers, top 100", parts, setting, statement)
