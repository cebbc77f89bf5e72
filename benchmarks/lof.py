"""lof_outliers beside scikit-learn's LocalOutlierFactor, at its default of 20 neighbours."""

import warnings

from sklearn.neighbors import LocalOutlierFactor

from benchmarks.harness import connect, duration, export, geometric_mean, header, once, row, shape, sql_seconds, store
from benchmarks.knn_peers import standardised
from benchmarks.knn_tables import small_tables

K = 20


def run() -> None:
    warnings.filterwarnings("ignore", "Duplicate values")
    con, ratios = connect(), []
    header("table", "size", "scikit-learn", "lof_outliers", "ratio")
    for name, matrix in small_tables():
        store(con, matrix)
        ours = sql_seconds(con, f"FROM lof_outliers('t', k => {K})")
        peer = min(once(lambda: LocalOutlierFactor(K, n_jobs=-1).fit(standardised(export(con)))) for _ in range(3))
        ratios.append(peer / ours)
        row(name, shape(con), duration(peer), duration(ours), f"{ratios[-1]:.1f}x")
    row("geometric mean", "", "", "", f"**{geometric_mean(ratios):.1f}x**")
