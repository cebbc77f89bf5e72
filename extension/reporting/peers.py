"""The rows that a stored result's reason compares its row with."""

import re
from dataclasses import dataclass

import sqlglot
from sqlglot import exp

_LONGEST_NAME = 160
_HAS_A_VALUE = re.compile(r"(?i)isfinite\(|NOT isnan\(|NOT .* IS NULL$|.* IS NOT NULL$|true$")
_SIGNS = {" >= ": " ≥ ", " <= ": " ≤ ", " <> ": " ≠ "}


@dataclass(frozen=True)
class Peers:
    predicate: str = "true"
    words: str | None = ""  # empty for all rows, and None if the predicate is no plain one


def peers_of(predicate: str | None) -> Peers:
    if not predicate:
        return Peers()
    # A stored result may come from anywhere, so its predicate may read the row and nothing else.
    try:
        [condition] = sqlglot.parse(predicate, "duckdb")
    except (sqlglot.errors.SqlglotError, ValueError):
        return Peers()
    if not isinstance(condition, exp.Condition) or condition.find(exp.Query):
        return Peers()
    return Peers(f"coalesce(({predicate}\n), false)", _words(condition))


def _words(condition: exp.Condition) -> str | None:
    """The predicate itself, if it is plain once its casts and its tests for having a value are gone."""
    for cast in list(condition.find_all(exp.Cast)):
        cast.replace(exp.var(cast.this.name) if isinstance(cast.this, exp.Literal) else cast.this)
    parts = condition.flatten() if isinstance(condition, exp.And) else [condition]
    telling = [part for part in parts if not _goes_without_saying(part)]
    if any(part.find(exp.Func) for part in telling):
        return None
    words = " and ".join(part.sql("duckdb").replace('"', "") for part in telling)
    for operator, sign in _SIGNS.items():
        words = words.replace(operator, sign)
    return words if len(words) <= _LONGEST_NAME else None


def _goes_without_saying(test: exp.Expr) -> bool:
    """That a row has a value, a logarithm, or an end that is not before its start."""
    text = test.sql("duckdb")
    compares_columns = isinstance(test, exp.GT | exp.GTE) and isinstance(test.right, exp.Column)
    return compares_columns or text.endswith(" > 0") or bool(_HAS_A_VALUE.match(text))
