"""Calls a function's macro with Python's keyword arguments, or checks them as the macro would."""

import ast
import re
from collections.abc import Mapping, Sequence, Set
from difflib import get_close_matches
from functools import cache
from typing import Any

import duckdb

from oddduck.connection.registration import SQL_FOLDER
from oddduck.connection.workspace import Workspace
from oddduck.udfs.bridge.parameters import Options, parse
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.errors import OddduckError, suggestion
from oddduck.udfs.sqlgen.literals import quoted

_SQL_WORDS = {"NULL": None, "true": True, "false": False}


@cache
def defaults(function: str) -> dict[str, Any]:
    """Each named parameter's default. They stand once, in the macro."""
    signature = (SQL_FOLDER / f"{function}.sql").read_text("utf-8").partition(" AS TABLE")[0]
    found = re.findall(r"(\w+) := ([^,\s)]+)", signature)
    return {name: _SQL_WORDS[text] if text in _SQL_WORDS else ast.literal_eval(text) for name, text in found}


def stored(space: Workspace, function: str, source: str, parameters: Mapping[str, Any]) -> str:
    """The name of a scratch table that holds the function's result."""
    name = space.reserve()
    run_macro(space, f"CREATE TEMP TABLE {name} AS FROM", function, [source], parameters)
    return name


def run_macro(
    space: Workspace, verb: str, function: str, sources: Sequence[str], parameters: Mapping[str, Any]
) -> duckdb.DuckDBPyRelation:
    """Run the function's macro on `sources`: the data's name and, if there is one, the model's or the old table's."""
    second = "model => ?" if "model" in defaults(function) else "?"
    arguments = ["?", second][: len(sources)] + [f"{quoted(name)} => ?" for name in parameters]
    values = [*sources, *plain(function, parameters).values()]
    return space.connection.sql(f"{verb} {function}({', '.join(arguments)})", params=values)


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


def is_selected(column: str, parameters: Mapping[str, Any], ruled_out_by: Sequence[str] = ("exclude",)) -> bool:
    """Whether `columns` leaves the column in, and none of some other parameters names it."""

    def is_in(parameter: str) -> bool:
        return folded(column) in {folded(str(name)) for name in names_in(parameters.get(parameter))}

    return (parameters.get("columns") is None or is_in("columns")) and not any(map(is_in, ruled_out_by))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple | Set) else value
