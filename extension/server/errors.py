"""Failures as Postgres reports them: a message and a SQLSTATE."""

import re

_STATES_BY_WORDS = {
    "Referenced column": "42703",
    "Function with name": "42883",
    "No function matches": "42883",
    "Division by zero": "22012",
}
_STATES_BY_KIND = {
    "Parser": "42601",
    "Catalog": "42704",
    "Binder": "42000",
    "Permission": "42501",
    "Conversion": "22P02",
    "Out of Range": "22003",
    "Out of Memory": "53200",
    "INTERRUPT": "57014",
    "Not implemented": "0A000",
    "INTERNAL": "XX000",
}
# How a failure of ours reads, when it was raised inside a query by a macro or a Python function.
_OWN_FAILURE = re.compile(r"SQLSTATE (\w{5}): (.*)")


class PgError(Exception):
    def __init__(self, sqlstate: str, message: str, routine: str = "") -> None:
        super().__init__(f"SQLSTATE {sqlstate}: {message}")
        self.sqlstate = sqlstate
        self.message = message
        self.routine = routine  # some drivers decide by it whether to try again


def refusal(message: str) -> PgError:
    return PgError("42501", message)


def not_reading() -> PgError:
    return PgError("25006", "This server is read-only: it answers SELECT, WITH, VALUES and TABLE alone.")


def unsupported(message: str) -> PgError:
    return PgError("0A000", message)


def past_limit(message: str) -> PgError:
    return PgError("54000", message)


def bad_input(type_name: str, text: str) -> PgError:
    is_time = type_name.startswith(("date", "time", "interval"))
    return PgError("22007" if is_time else "22P02", f'invalid input syntax for type {type_name}: "{text}"')


def from_duckdb(error: Exception) -> PgError:
    """The Postgres error for one of DuckDB's, told by its text: no more is left of one that came through Arrow."""
    # The quoted line is of the translated SQL, which the client never wrote.
    message = str(error).split("\n\nLINE ")[0]
    if own := _OWN_FAILURE.search(message):
        return PgError(own[1], own[2])
    state = _STATES_BY_KIND.get(message.split(" Error: ")[0], "22000")
    state = next((each for words, each in _STATES_BY_WORDS.items() if words in message), state)
    return PgError(state, re.sub(r'\nDid you mean "[^"]*__oddduck_.*', "", message))
