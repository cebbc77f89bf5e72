"""How well `outliers` finds the right rows, through SQL and with its defaults, beside IsolationForest."""

import json
import runpy
from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks import accuracy_tables as tables
from benchmarks.harness import DATA, Connection, connect, header, row


def run() -> None:
    con = connect()
    clean_tables(con)
    planted_errors(con)
    if not DATA.is_dir():
        print("\nThe other tables need the data in ../shared.")
        return
    hidden_outliers(con)
    known_rows(con)
    verdicts(con)


def titled(*titles: str) -> None:
    print()
    header(*titles)


def judged(con: Connection, table: pd.DataFrame) -> pd.DataFrame:
    con.register("t", table)
    return con.sql("FROM outliers('t')").df()


def forest(table: pd.DataFrame, seed: int = 0) -> np.ndarray:
    """It takes only numbers, so categories become their codes and NULLs the median."""
    numbers = pd.DataFrame(
        {
            name: column.astype(float) if column.dtype.kind in "biuf" else column.rank(method="dense")
            for name, column in table.items()
        }
    )
    matrix = numbers.fillna(numbers.median()).to_numpy(float)
    return -IsolationForest(random_state=seed).fit(matrix).score_samples(matrix)


def quality(truth: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    return roc_auc_score(truth, scores), average_precision_score(truth, scores)


def real_table(name: str) -> pd.DataFrame:
    return pd.read_parquet(DATA / "tables" / f"{name}.parquet")


def clean_tables(con: Connection) -> None:
    titled("flagged in clean tables of 8 correlated columns", "100 rows", "1,000 rows", "100,000 rows")
    for kind in ("normal", "lognormal", "Poisson"):
        shares = [
            np.mean([judged(con, tables.clean(kind, rows, seed)).is_outlier.mean() for seed in range(repeats)])
            for rows, repeats in ((100, 100), (1000, 20), (100_000, 2))
        ]
        row(kind, *(f"{share:.3%}" for share in shares))


def planted_errors(con: Connection) -> None:
    sources = {"orders": tables.orders(), "sensors": tables.sensors()}
    sources |= {name: tables.bundled(name) for name in ("wine", "breast_cancer", "diabetes")}
    if DATA.is_dir():
        sources |= {name: real_table(name) for name in ("weather", "penguins")}
    titled(
        "errors planted in",
        "rows",
        "average precision",
        "IsolationForest",
        "errors flagged",
        "other rows flagged",
    )
    by_kind = defaultdict(list)
    for name, table in sources.items():
        numbers = table.select_dtypes("number").drop(columns=["day", "hour"], errors="ignore")
        measures = [column for column in numbers if table[column].nunique() > 12]
        results = []
        for seed in range(10, 13 if len(table) > 5000 else 20):
            damaged, kinds = tables.with_errors(table, measures, seed)
            found, is_error = judged(con, damaged), kinds != ""
            ours, theirs = quality(is_error, found.outlier_score)[1], quality(is_error, forest(damaged))[1]
            results.append((ours, theirs, found.is_outlier[is_error].mean(), found.is_outlier[~is_error].mean()))
            for kind in tables.ERRORS:
                by_kind[kind] += found.is_outlier[kinds == kind].tolist()
        ours, theirs, recall, false_alarms = np.mean(results, axis=0)
        row(name, f"{len(table):,}", f"{ours:.2f}", f"{theirs:.2f}", f"{recall:.0%}", f"{false_alarms:.2%}")
    titled("kind of error", "planted", "flagged")
    for kind, flags in by_kind.items():
        row(kind, len(flags), f"{np.mean(flags):.0%}")


def hidden_outliers(con: Connection) -> None:
    planted = runpy.run_path(str(DATA.parent / "planted.py"))["planted"]
    titled("columns", "hidden in", "ROC-AUC", "worst seed", "IsolationForest", "`outlier_columns` exactly right")
    for columns, width in ((10, 2), (40, 2), (100, 2), (12, 3), (30, 3), (60, 3)):
        ours, theirs, named = [], [], []
        for seed in range(10, 15):
            matrix, truth = planted(5000, columns, width, seed)
            table = pd.DataFrame(matrix, columns=[f"c{index:03}" for index in range(columns)])
            found, is_hidden = judged(con, table), np.isin(np.arange(len(table)), list(truth))
            ours.append(quality(is_hidden, found.outlier_score)[0])
            theirs.append(quality(is_hidden, forest(table))[0])
            for place, hidden in truth.items():
                said = found.outlier_columns[place]
                named.append(np.ndim(said) > 0 and sorted(said) == list(table.columns[hidden]))
        figures = (f"{figure:.3f}" for figure in (np.mean(ours), min(ours), np.mean(theirs)))
        row(columns, width, *figures, f"{np.mean(named):.0%}")


def known_rows(con: Connection) -> None:
    cases = json.loads((DATA / "tables" / "known_rows.json").read_text())
    titled("table", "wrong rows", "worst rank", "flagged", "IsolationForest")
    for name in dict.fromkeys(case["table"] for case in cases):
        path, wrong = (
            DATA / "tables" / f"{name}.parquet",
            [c for c in cases if (c["table"], c["kind"]) == (name, "wrong")],
        )
        con.execute(f"CREATE OR REPLACE TABLE found AS FROM outliers('{path}')")
        theirs = pd.Series(forest(real_table(name))).rank(ascending=False, method="min").to_numpy()
        for case in wrong:
            found = con.sql(f"SELECT rowid, outlier_rank, is_outlier FROM found WHERE {case['predicate']}").df()
            flags, forest_rank = f"{found.is_outlier.sum()} of {len(found)}", f"{theirs[found.rowid].max():,.0f}"
            row(name, f"`{case['predicate']}`", found.outlier_rank.max(), flags, forest_rank)


def verdicts(con: Connection) -> None:
    titled("table", "rows", "labelled", "flagged")
    for case in json.loads((DATA / "tables" / "verdicts.json").read_text()):
        query = f"""SELECT count(*), count_if(is_outlier)
            FROM outliers('{DATA}/tables/{case["table"]}.parquet') WHERE {case["predicate"]}"""
        [(rows, flagged)] = con.execute(query).fetchall()
        row(case["table"], f"`{case['predicate']}`", case["kind"], f"{flagged} of {rows}")
