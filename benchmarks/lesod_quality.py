"""The AUC of the three published methods on the five data sets of the LESOD paper, beside its own and two baselines."""

from pathlib import Path

from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import oddduck
from benchmarks.cells import rarity

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "lesod"
PAPER = {
    "arrhythmia": 72.53,
    "ionosphere": 93.03,
    "breast_diagnostic": 70.40,
    "diabetes": 67.09,
    "glass": 87.96,
}


def run() -> None:
    if not DATA.is_dir():
        print("LESOD quality is skipped: it needs the data in ../shared.")
        return
    methods = "`lesod_outliers` | `knn_outliers` | `cube_outliers` | IsolationForest | rarest values"
    print(f"| data set | rows | columns | LESOD paper | {methods} |")
    print("|---" + "|--:" * 8 + "|")
    lines = []
    with oddduck.connect() as con:
        for name, published in PAPER.items():
            data = con.read_parquet(str(DATA / f"{name}.parquet"))
            data.create_view("labelled")
            features = [column for column in data.columns if column != "label"]
            aucs = [published]
            for function in ("lesod_outliers", "knn_outliers", "cube_outliers"):
                query = f"SELECT label, outlier_score FROM {function}('labelled', columns => {features})"
                labels, scores = con.sql(query).fetchnumpy().values()
                aucs.append(100 * roc_auc_score(labels, scores))
            frame = data.df()
            forest = -IsolationForest(random_state=0).fit(frame[features]).score_samples(frame[features])
            aucs += [100 * roc_auc_score(frame["label"], peer) for peer in (forest, rarity(frame[features]))]
            lines.append(aucs)
            print(f"| {name} | {len(labels)} | {len(features)} | {_cells(aucs)} |")
    print(f"| mean | | | {_cells([sum(column) / len(column) for column in zip(*lines, strict=True)])} |")


def _cells(aucs: list[float]) -> str:
    return " | ".join(f"{auc:.2f}" for auc in aucs)
