"""outliers on real tables of mixed types, beside IsolationForest on their columns as codes."""

from functools import partial

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

from benchmarks.corpus import FOLDER, loaded
from benchmarks.harness import Connection, connect, duration, geometric_mean, header, once, row


def run() -> None:
    if not FOLDER.is_dir():
        print("These tables need the data in ../shared.")
        return
    con = connect()
    sides = partial(_forest, con), lambda: con.sql("FROM outliers('t')").to_arrow_table()
    names = sorted(path.stem for path in FOLDER.glob("*.parquet"))
    theirs, ours = np.array([[min(once(each), once(each)) for each in sides] for _ in loaded(con, names)]).T
    ratios = theirs / ours
    header("tables", "IsolationForest, median", "outliers, median", "geometric mean of the ratios", "worst")
    medians = duration(np.median(theirs)), duration(np.median(ours))
    row(len(names), *medians, f"{geometric_mean(ratios):.1f}x", f"{ratios.min():.1f}x")


def _forest(con: Connection) -> None:
    """Export the table, with every column that is not a number as codes, then fit and score."""
    frame = con.sql("FROM t").df()
    columns = [each if each.dtype.kind in "if" else pd.factorize(each)[0] for _, each in frame.items()]
    points = np.nan_to_num(np.column_stack([pd.Series(each).astype(float) for each in columns])).clip(-1e30, 1e30)
    with joblib.parallel_config("threading", n_jobs=-1):
        IsolationForest(n_jobs=-1, random_state=0).fit(points).score_samples(points)
