"""Moves test data in and out of DuckDB."""

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest


def load(con, matrix, name="t", **more_columns):
    """Store a [row, column] matrix as a table of c00, c01, ..., with NaN as NULL. Returns those names."""
    matrix = np.asarray(matrix, float)
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    columns = {f"c{index:02}": pa.array(values, from_pandas=True) for index, values in enumerate(matrix.T)}
    store(con, name, **columns, **more_columns)
    return list(columns)


def store(con, name="t", /, **columns):
    """Store these columns as a table, with NaN as NULL."""
    con.register("loaded", pa.table({key: _arrow(values) for key, values in columns.items()}))
    con.execute(f"CREATE OR REPLACE TABLE {name} AS FROM loaded")
    con.unregister("loaded")


def _arrow(values):
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)


def flagged_rows(con, call="outliers('t')"):
    return np.flatnonzero(column(con, f"SELECT is_outlier FROM {call}", "is_outlier")).tolist()


def rows(con, query, parameters=None):
    return con.execute(query, parameters).fetchall()


def column(con, query, name="outlier_score"):
    return con.sql(query).to_arrow_table()[name].to_pylist()


def scores(con, query):
    """outlier_score as an array, with NaN for NULL."""
    return np.array(column(con, query), float)


def run_python(code, **options):
    """Run code as a script in a new process, and return what it printed."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.py")
        script.write_text(textwrap.dedent(code))
        done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def require(is_present, what):
    """CI installs every program, so there a missing one is a fault."""
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
