"""How well `outlier_score` orders the rows of labelled tables, through SQL and with its defaults, beside two peers."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import DATA, SPLITS, Connection, connect, header, row

_LARGEST = 1e30  # the peers work in single precision


class Labelled(NamedTuple):
    name: str
    rows: pd.DataFrame
    truth: np.ndarray
    history: pd.DataFrame | None = None  # normal rows to fit on; without them the rows are judged by themselves


def run() -> None:
    if not DATA.is_dir():
        print("The labelled tables need the data in ../shared.")
        return
    con = connect()
    collections = {
        "OddBench": _oddbench,
        "OddBench, fitted on normal rows": _oddbench_with_history,
        "ADBench": _adbench,
    }
    header("tables", "count", "`outlier_score`", "IsolationForest", "kNN")
    for split, folder in SPLITS.items():
        for title, tables in collections.items():
            if figures := [_figures(con, table) for table in tables(folder)]:
                row(f"{title}, {split}", len(figures), *[*_pairs(np.mean(figures, axis=0)), ""][:3])


def _pairs(figures: np.ndarray) -> list[str]:
    return [f"{auc:.3f} / {precision:.3f}" for auc, precision in figures]


def _files(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    for path in sorted(folder.glob("*.parquet")):
        yield path.stem, pd.read_parquet(path)


def _adbench(folder: Path) -> Iterator[Labelled]:
    for name, table in _files(folder / "adbench"):
        yield Labelled(name, table.drop(columns="label"), table["label"].to_numpy())


def _oddbench(folder: Path) -> Iterator[Labelled]:
    for name, table in _files(folder / "oddbench"):
        shuffled = table.iloc[np.random.default_rng(0).permutation(len(table))].reset_index(drop=True)
        yield Labelled(name, shuffled.drop(columns=["__label", "__is_test"]), shuffled["__label"].to_numpy())


def _oddbench_with_history(folder: Path) -> Iterator[Labelled]:
    for name, table in _files(folder / "oddbench"):
        truth, is_test = table.pop("__label"), table.pop("__is_test")
        yield Labelled(name, table[is_test], truth[is_test].to_numpy(), table[~is_test])


def _figures(con: Connection, table: Labelled) -> np.ndarray:
    """[ours, IsolationForest or kNN; ROC-AUC or average precision]"""
    scores = (_our_scores(con, table), *_peer_scores(table))
    return np.array([(roc_auc_score(table.truth, each), average_precision_score(table.truth, each)) for each in scores])


def _our_scores(con: Connection, table: Labelled) -> np.ndarray:
    """A table that is refused counts as chance."""
    con.register("t", table.rows)
    call = "outliers('t', explain => 0)"
    try:
        if table.history is not None:
            con.register("history", table.history)
            con.execute("CREATE OR REPLACE TABLE model AS FROM fit_outliers('history')")
            call = "score_outliers('t', 'model')"
        return con.sql(f"SELECT coalesce(outlier_score, 0) AS score FROM {call}").fetchnumpy()["score"]
    except duckdb.InvalidInputException as error:
        print(f"{table.name} was refused: {error}")
        return np.zeros(len(table.rows))


def _peer_scores(table: Labelled) -> list[np.ndarray]:
    """IsolationForest and, with a history, the mean distance to its five nearest rows, on standardised columns."""
    known = (table.rows if table.history is None else table.history).to_numpy(float).clip(-_LARGEST, _LARGEST)
    centres, spreads = known.mean(axis=0), np.where(known.std(axis=0) > 0, known.std(axis=0), 1)
    known = (known - centres) / spreads
    judged = ((table.rows.to_numpy(float) - centres) / spreads).clip(-_LARGEST, _LARGEST)
    forest = -IsolationForest(random_state=0).fit(known).score_samples(judged)
    if table.history is None:
        return [forest]
    distances, _ = NearestNeighbors(n_neighbors=5).fit(known).kneighbors(judged)
    return [forest, distances.mean(axis=1)]
