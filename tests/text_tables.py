"""A table of orders to plant wrong text in, and what outlier_cells says of it."""

from typing import NamedTuple

import numpy as np
from helpers import store


class Cell(NamedTuple):
    evidence: str
    suggestion: str | None
    finding: str
    reason: str


def orders(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    return {
        "order_id": list(range(1000, 1000 + rows)),
        "country": random.choice(["Germany", "France", "Australia", "Côte d'Ivoire"], rows).tolist(),
        "sku": [f"SK-{each:05}" for each in random.integers(0, rows // 2, rows)],
        "email": [f"u{each}@example.com" for each in random.integers(0, 10**7, rows)],
        "amount": random.uniform(10, 90, rows).round(2).tolist(),
    }


def cells(con, columns=None, arguments=""):
    """By row, counted from 0, and column."""
    if columns is not None:
        store(con, **columns)
    fields = ", ".join(f"outlier_{each}" for each in ("column", *Cell._fields))
    found = con.sql(f"SELECT outlier_row - 1, {fields} FROM outlier_cells('t'{arguments})").fetchall()
    return {(row, column): Cell(*rest) for row, column, *rest in found}


def suggestions(found):
    return {place: cell.suggestion for place, cell in found.items()}


def new_cells(con, history, new):
    store(con, "history", **history)
    con.execute("CREATE OR REPLACE TABLE model AS FROM fit_outliers('history')")
    return cells(con, new, ", model => 'model'")


def assert_rules_select_their_rows(con):
    findings = con.sql("SELECT finding, severity, rule FROM outlier_findings('t')").fetchall()
    assert findings
    for finding, severity, rule in findings:
        query = "SELECT DISTINCT outlier_row - 1 FROM outlier_cells('t')"
        query += " WHERE (outlier_finding, outlier_severity) = (?, ?) ORDER BY 1"
        selected = con.sql(f"SELECT rowid FROM t WHERE {rule} ORDER BY 1").fetchall()
        assert selected == con.execute(query, [finding, severity]).fetchall(), rule
