"""Fits one call's parameters to each of a database's tables."""

from collections.abc import Mapping
from typing import Any

from oddduck.connection.macros import names_in
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.detector.decide.gate import KINDS_OF_KEY, check_keys, names_a_column
from oddduck.udfs.errors import OddduckError, suggestion

_NAMING = ("columns", "exclude", "per", "roles", "time_column")


class SharedParameters:
    """Parameters for several tables. A column's name, alone or in a key, applies to the tables that have it."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self._parameters = parameters
        self._named = {each: names_in(parameters[each]) for each in _NAMING if parameters.get(each) is not None}
        self._accepted = names_in(parameters.get("accept"))
        self._seen: dict[str, str] = {}
        self._spellings: set[str] = set()  # a key must have its column's case
        check_keys([key for key in self._accepted if key.partition(": ")[0] not in KINDS_OF_KEY], [])

    def for_table(self, columns: list[str]) -> dict[str, Any] | None:
        """The parameters that apply to a table, or None if it has none of the columns to judge by."""
        own = {folded(name): name for name in columns}
        self._seen |= own
        self._spellings.update(columns)
        fitted = dict(self._parameters)
        if self._accepted:
            fitted["accept"] = [key for key in self._accepted if names_a_column(key, columns)] or None
        for parameter, names in self._named.items():
            given, kept = fitted.pop(parameter), [name for name in names if _is_among(name, own)]
            if not kept and parameter == "columns":
                return None
            if kept and isinstance(given, Mapping):
                fitted[parameter] = {name: given[name] for name in kept}
            elif kept:
                fitted[parameter] = given if isinstance(given, str) else kept
        return fitted

    def check_all_were_used(self, has_times: bool) -> None:
        """Refuse what applied to no table. `has_times` says whether any has a date or timestamp."""
        check_keys(self._accepted, sorted(self._spellings))
        if self._parameters.get("since") is not None and not has_times:
            raise OddduckError("since needs a date or timestamp, and no table has one in use.")
        for parameter, names in self._named.items():
            for name in names:
                if not _is_among(name, self._seen):
                    hint = suggestion(name, self._seen.values())
                    raise OddduckError(f"{parameter} names '{name}', but no table has such a column.{hint}")


def _is_among(name: str, columns: Mapping[str, str]) -> bool:
    """Whether the name is that of one of the columns, or of an element of one."""
    return folded(name) in columns or folded(name.rpartition("[")[0]) in columns
