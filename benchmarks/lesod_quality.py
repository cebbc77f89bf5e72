"""The AUC of lesod_outliers on the five data sets of the LESOD paper, beside the paper's own."""

from pathlib import Path

from sklearn.metrics import roc_auc_score

import oddduck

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
    print("| data set | rows | columns | LESOD paper | `lesod_outliers` | `knn_outliers` |")
    print("|---|--:|--:|--:|--:|--:|")
    lines = []
    with oddduck.connect() as con:
        for name, published in PAPER.items():
            data = con.read_parquet(str(DATA / f"{name}.parquet"))
            data.create_view("labelled")
            features = [column for column in data.columns if column != "label"]
            aucs = [published]
            for function in ("lesod_outliers", "knn_outliers"):
                query = f"SELECT label, outlier_score FROM {function}('labelled', columns => {features})"
                labels, scores = con.sql(query).fetchnumpy().values()
                aucs.append(100 * roc_auc_score(labels, scores))
            lines.append(aucs)
            print(f"| {name} | {len(labels)} | {len(features)} | {_cells(aucs)} |")
    print(f"| mean | | | {_cells([sum(column) / len(column) for column in zip(*lines, strict=True)])} |")


def _cells(aucs: list[float]) -> str:
    return " | ".join(f"{auc:.2f}" for auc in aucs)


if __name__ == "__main__":
    run()
