"""How close the genetic search comes to the exact one, with each crossover."""

from pathlib import Path
from statistics import mean

import duckdb

import oddduck

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CASES = [
    ("lesod/ionosphere", 3),
    ("lesod/arrhythmia", 3),
    ("adbench/satellite", 3),
    ("lesod/arrhythmia", 4),
    ("lesod/arrhythmia", 5),
]
MOST_EXACT_DIMS = 4
SEEDS = range(5)
SETTINGS = {
    "optimized + local search (default)": "crossover => 'optimized'",
    "two-point + local search": "crossover => 'two_point'",
    "optimized alone": "crossover => 'optimized', local_search => false",
    "two-point alone": "crossover => 'two_point', local_search => false",
}


def mean_sparsity(connection: duckdb.DuckDBPyConnection, parameters: str) -> float:
    """Of the best 20. A cube that was not found counts as 0."""
    query = f"SELECT coalesce(sum(sparsity), 0) / 20 FROM sparse_cubes('t', cubes => 20, {parameters})"
    return connection.sql(query).fetchall()[0][0]


def run() -> None:
    if not DATA.is_dir():
        print("The quality of the genetic search is skipped: it needs the data in ../shared.")
        return
    print("| data | rows x columns | dims | exact | " + " | ".join(SETTINGS) + " |")
    print("|---" * (4 + len(SETTINGS)) + "|")
    with oddduck.connect() as connection:
        for name, dims in CASES:
            source = [str(DATA / f"{name}.parquet")]
            connection.execute("CREATE OR REPLACE TABLE t AS SELECT * EXCLUDE (label) FROM read_parquet(?)", source)
            rows, columns = connection.table("t").shape
            exact = mean_sparsity(connection, f"dims => {dims}, method => 'exact'") if dims <= MOST_EXACT_DIMS else None
            cells = [
                Path(name).name,
                f"{rows:,} x {columns}",
                str(dims),
                f"{exact:.3f}" if exact else "not run",
            ]
            for settings in SETTINGS.values():
                found = [
                    mean_sparsity(connection, f"dims => {dims}, method => 'genetic', seed => {seed}, {settings}")
                    for seed in SEEDS
                ]
                shares = f" ({mean(found) / exact:.1%}, worst {max(found) / exact:.1%})" if exact else ""
                cells.append(f"{mean(found):.3f}{shares}")
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    run()
