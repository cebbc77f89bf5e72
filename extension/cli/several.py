"""Fits one command's options to each of a database's tables."""

from collections.abc import Mapping
from typing import Any

from oddduck.udfs.columns.selection import folded
from oddduck.udfs.errors import OddduckError, suggestion

_OPTIONS = {"columns": "--column", "exclude": "--exclude", "per": "--per"}


class SharedParameters:
    """An option that names a column applies to the tables that have it."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self._parameters = parameters
        self._seen: dict[str, str] = {}

    def for_table(self, columns: list[str]) -> dict[str, Any] | None:
        """None for a table that has none of the columns to judge by."""
        own = {folded(name): name for name in columns}
        self._seen |= own
        fitted = dict(self._parameters)
        for parameter in _OPTIONS.keys() & fitted.keys():
            if kept := [name for name in fitted.pop(parameter) if _is_among(name, own)]:
                fitted[parameter] = kept
            elif parameter == "columns":
                return None
        return fitted

    def check_all_were_used(self) -> None:
        for parameter, option in _OPTIONS.items():
            for name in self._parameters.get(parameter, ()):
                if not _is_among(name, self._seen):
                    hint = suggestion(name, self._seen.values())
                    raise OddduckError(f"{option} names '{name}', but no table has such a column.{hint}")


def _is_among(name: str, columns: Mapping[str, str]) -> bool:
    """As a column, or as an array's element."""
    return folded(name) in columns or folded(name.rpartition("[")[0]) in columns
