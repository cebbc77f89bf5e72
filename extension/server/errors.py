"""Failures as Postgres reports them: a message and a SQLSTATE."""

import re

import duckdb
from pg_mimic.errors import PgError

_STATES_BY_WORDS = {
    "Referenced column": "42703",
    "Function with name": "42883",
    "No function matches": "42883",
    "Division by zero": "22012",
}
_STATES = (
    (duckdb.ParserException, "42601"),
    (duckdb.CatalogException, "42704"),
    (duckdb.BinderException, "42000"),
    (duckdb.PermissionException, "42501"),
    (duckdb.ConversionException, "22P02"),
    (duckdb.OutOfRangeException, "22003"),
    (duckdb.OutOfMemoryException, "53200"),
    (duckdb.InterruptException, "57014"),
    (duckdb.NotImplementedException, "0A000"),
    (duckdb.InternalException, "XX000"),
)


def refusal(message: str) -> PgError:
    return PgError("42501", message)


def not_reading() -> PgError:
    return PgError("25006", "This server is read-only: it answers SELECT, WITH, VALUES and TABLE alone.")


def unsupported(message: str, **fields: str) -> PgError:
    return PgError("0A000", message, **fields)


def past_limit(message: str) -> PgError:
    return PgError("54000", message)


def from_duckdb(error: duckdb.Error) -> PgError:
    state = next((state for kind, state in _STATES if isinstance(error, kind)), "22000")
    # The quoted line is of the translated SQL, which the client never wrote.
    message = str(error).split("\n\nLINE ")[0]
    state = next((each for words, each in _STATES_BY_WORDS.items() if words in message), state)
    return PgError(state, re.sub(r'\nDid you mean "[^"]*__oddduck_.*', "", message))
