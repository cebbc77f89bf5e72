"""Keyword arguments as a function's options, for callers that do not go through its macro."""

import ast
import re
from collections.abc import Mapping, Set
from difflib import get_close_matches
from functools import cache
from typing import Any

from oddduck.connection.registration import SQL_FOLDER
from oddduck.udfs.bridge.parameters import Options, parse
from oddduck.udfs.errors import OddduckError, suggestion

_SQL_WORDS = {"NULL": None, "true": True, "false": False}


@cache
def defaults(function: str) -> dict[str, Any]:
    """Each named parameter's default. They stand once, in the macro."""
    signature = (SQL_FOLDER / f"{function}.sql").read_text("utf-8").partition(" AS TABLE")[0]
    found = re.findall(r"(\w+) := ([^,\s)]+)", signature)
    return {name: _SQL_WORDS[text] if text in _SQL_WORDS else ast.literal_eval(text) for name, text in found}


def plain(function: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters, with NumPy and pandas values, tuples and sets as DuckDB takes them."""
    for name in parameters:
        if name not in defaults(function):
            known = defaults(function)
            hint = suggestion(name, get_close_matches(name, known)) or f" It takes {', '.join(known)}."
            raise OddduckError(f"{function} has no parameter '{name}'.{hint}")
    return {name: _plain(value) for name, value in parameters.items()}


def checked(options: type[Options], function: str, parameters: Mapping[str, Any]) -> Options:
    return parse(options, defaults(function) | plain(function, parameters))


def names_in(given: Any) -> list[str]:
    """The columns that a parameter names, in whichever form it was given."""
    if given is None:
        return []
    return [given] if isinstance(given, str) else list(given)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple | Set) else value
