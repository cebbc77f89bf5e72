"""`outliers` on 1,000 daily series of 1,000 readings, beside statsmodels' robust STL."""

import numpy as np
import pyarrow as pa
from statsmodels.tsa.seasonal import STL

from benchmarks.harness import connect, duration, header, once, row, sql_seconds

SERIES = DAYS = 1000
_PEER_SERIES = 100  # STL takes each series alone, so its time is scaled up from these


def run() -> None:
    random, days = np.random.default_rng(0), np.arange(DAYS)
    sizes, growth = random.lognormal(6, 1, (SERIES, 1)), random.uniform(0, 1, (SERIES, 1))
    sales = sizes * np.where(days % 7 < 5, 1, 0.4) * (1 + growth * days / DAYS) * random.normal(1, 0.05, (SERIES, DAYS))
    sales[np.arange(SERIES), random.integers(0, DAYS, SERIES)] *= 3
    columns = {
        "shop": np.repeat([f"shop {number}" for number in range(SERIES)], DAYS),
        "day": np.tile(np.datetime64("2022-01-03") + days, SERIES),
        "sales": sales.ravel().round(2),
    }
    con = connect().register("made", pa.table(columns))
    con.execute("CREATE TABLE t AS FROM made ORDER BY day, shop")

    peer = once(lambda: [STL(each, period=7, robust=True).fit() for each in sales[:_PEER_SERIES]])
    peer *= SERIES / _PEER_SERIES
    header("1,000 series, each with one spike", "flagged", "oddduck", "robust STL", "times as fast")
    for call in ("outliers('t')", "outliers('t', per => ['shop'])"):
        query = f"FROM {call} WHERE is_outlier"
        taken = sql_seconds(con, query)
        row(f"`{call}`", f"{len(con.sql(query).fetchall()):,}", duration(taken), duration(peer), f"{peer / taken:.0f}")
