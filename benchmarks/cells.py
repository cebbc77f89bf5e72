"""How well `outlier_cells` names the wrong cells of tables that have a dirty and a clean copy."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import forest, titled
from benchmarks.harness import DATA, SPLITS, Connection, connect, row

_ERROR_SHARE, _FEWEST_ERRORS = 0.01, 5
_SEEDS = (0, 1)
_CSV_OPTIONS = "header = true, delim = ',', quote = '\"', escape = '\"', sample_size = -1"


def run() -> None:
    if not DATA.is_dir():
        print("These tables need the data in ../shared.")
        return
    con = connect()
    titled(
        "tables", "recall", "precision", "right suggestions", "clean rows flagged",
        "wrong rows found", "IsolationForest", "rarest values", "F1, all errors",
    )  # fmt: skip
    for split, data in SPLITS.items():
        for folder in sorted((data / "cells").iterdir()):
            paths = sorted(folder.glob("*.dirty.parquet"))
            report(f"{folder.name}, {split} ({len(paths)})", sum((measured(con, each) for each in paths), Counter()))


def report(name: str, counts: Counter[str]) -> None:
    def share(part: str, whole: str) -> float:
        return counts[part] / max(counts[whole], 1)

    row(
        name,
        f"{share('found', 'planted'):.2f}",
        f"{share('found', 'named'):.2f}",
        f"{counts['suggested rightly']:,} of {counts['suggested']:,}",
        f"{share('clean flagged', 'clean'):.1%}",
        *(f"{share(each, 'planted rows'):.2f}" for each in ("found rows", "forest", "rarest")),
        f"{2 * counts['dirty found'] / (counts['dirty named'] + counts['dirty']):.2f}",
    )


def measured(con: Connection, path: Path) -> Counter[str]:
    dirty, clean = (pd.read_parquet(str(path).replace(".dirty.", f".{each}.")) for each in ("dirty", "clean"))
    wrong = (dirty != clean).to_numpy()
    named, _, suggestions = judged(con, dirty)
    suggestions = {cell: text for cell, text in suggestions.items() if wrong[cell]}
    always, flagged, _ = judged(con, clean)
    counts = Counter(
        {
            "dirty": wrong.sum(),
            "dirty named": named.sum(),
            "dirty found": (named & wrong).sum(),
            "suggested": len(suggestions),
            "suggested rightly": sum(is_same(text, clean.iat[cell]) for cell, text in suggestions.items()),
            "clean": len(clean),
            "clean flagged": flagged.sum(),
        }
    )
    for seed in _SEEDS:
        errors = max(_FEWEST_ERRORS, int(len(dirty) * _ERROR_SHARE))
        kept = np.random.default_rng(seed).permutation(np.flatnonzero(wrong.any(axis=1)))[:errors]
        thinned = clean.copy()
        thinned.iloc[kept] = dirty.iloc[kept]
        planted = (thinned != clean).to_numpy()
        named, flagged, _ = judged(con, thinned)
        counts.update(
            {
                "planted": planted.sum(),
                "named": (named & (planted | ~always)).sum(),
                "found": (named & planted).sum(),
                "planted rows": len(kept),
                "found rows": flagged[kept].sum(),
            }
        )
        # A peer has no threshold, so it gets as many rows as we flag, and at least as many as are wrong.
        allowed = max(flagged.sum(), len(kept))
        for peer, scores in (("forest", forest(con.table("t").df())), ("rarest", rarity(thinned))):
            counts[peer] += np.isin(np.argsort(-scores, kind="stable")[:allowed], kept).sum()
    return counts


def judged(con: Connection, text: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, dict[tuple[int, int], str]]:
    """The named cells, the flagged rows and the suggestions, once DuckDB has read the table as a CSV file."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        text.to_csv(file.name, index=False)
        con.execute(f"CREATE OR REPLACE TABLE t AS FROM read_csv(?, {_CSV_OPTIONS})", [file.name])
    names, named, flagged = con.table("t").columns, np.zeros(text.shape, bool), np.zeros(len(text), bool)
    suggestions = {}
    query = "SELECT outlier_row - 1, outlier_column, outlier_suggestion FROM outlier_cells('t')"
    for place, name, suggestion in con.sql(query).fetchall():
        flagged[place] = True
        if name is not None:
            named[place, names.index(name)] = True
            if suggestion is not None:
                suggestions[place, names.index(name)] = suggestion
    return named, flagged, suggestions


def rarity(text: pd.DataFrame) -> np.ndarray:
    """How much rarer each row's rarest value is than its column's usual one."""
    copies = np.column_stack([column.map(column.value_counts()) for _, column in text.items()])
    return (np.median(copies, axis=0) / copies).max(axis=1)


def is_same(suggestion: str, clean: str) -> bool:
    try:
        return float(suggestion) == float(clean)
    except ValueError:
        return suggestion == clean
