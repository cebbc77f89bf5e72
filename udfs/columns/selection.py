"""Resolves `columns`, `exclude` and `per` against the source's column names."""

import re
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.roles import UNUSED_ROLES, Role
from oddduck.udfs.errors import OddduckError, suggestion

RESERVED_PREFIX = "__oddduck_"
ADDED_COLUMNS = frozenset(
    {
        "outlier_score",
        "outlier_rank",
        "outlier_columns",
        "outlier_subspace",
        "outlier_rule",
        "outlier_reason",
        "outlier_details",
        "outlier_row",
        "outlier_column",
        "outlier_value",
        "outlier_suggestion",
        "outlier_evidence",
        "outlier_finding",
        "outlier_severity",
        "is_outlier",
    }
)
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def folded(name: str) -> str:
    """The form in which DuckDB compares names: only ASCII letters lose their case."""
    return name.translate(_ASCII_LOWER)


def name_order(field: Field) -> tuple[str, int]:
    return folded(field.column), field.element or 0


@dataclass(frozen=True)
class Selection:
    schema: Sequence[Field]
    per: Sequence[Field]
    named: frozenset[str] | None  # names of columns or array elements; None when the choice is ours
    excluded: frozenset[str]
    roles: Mapping[str, Role]  # those that the user has given, by the name of a column or array element

    def given_role(self, field: Field) -> Role | None:
        return self.roles.get(field.name) or self.roles.get(field.column)

    def is_named(self, field: Field) -> bool:
        return self.named is not None and (field.column in self.named or field.name in self.named)

    def left_out(self, field: Field) -> tuple[str, str] | None:
        """The role and reason of a field that is no feature whatever its values."""
        if field.column in self.excluded or field.name in self.excluded:
            return "excluded", "it is listed in exclude"
        if field in self.per:
            return "group", "it is listed in per"
        if folded(field.column) in ADDED_COLUMNS:
            return "replaced", "it has the name of a column that oddduck adds"
        if self.is_named(field) or self._has_named_element(field):
            return None
        if self.named is not None:
            return "excluded", "it is not listed in columns"
        if field.kind is Kind.LIST and field.column not in self.roles:
            return "unsupported", "lists are used only when named in columns, and of one length"
        if field.kind is Kind.OTHER:
            return "unsupported", f"values of type {field.sql_type} have no order or magnitude"
        return None

    def width(self, field: Field) -> int:
        """How many features a column that is not left out may give; 1 for a list, whose length is not known yet."""
        is_whole_array = field.kind is Kind.ARRAY and (self.named is None or self.is_named(field))
        return (declared_width(field) or 1) if is_whole_array else 1

    def _has_named_element(self, field: Field) -> bool:
        is_array = field.kind in (Kind.ARRAY, Kind.LIST)
        return is_array and any(name.startswith(field.column + "[") for name in self.named or ())


def select(
    schema: Sequence[Field],
    columns: Iterable[str] | None,
    exclude: Iterable[str] | None,
    per: Iterable[str] | None,
    roles: Mapping[str, Role] | None = None,
) -> Selection:
    by_name = {folded(field.column): field for field in schema}
    for name, field in by_name.items():
        if name.startswith(RESERVED_PREFIX):
            raise OddduckError(f"Rename column '{field.column}': names that start with __oddduck_ are reserved.")

    def resolve(parameter: str, names: Iterable[str] | None) -> list[Field]:
        return list(dict.fromkeys(_find(name, by_name, parameter) for name in names or ()))

    named, excluded, groups = resolve("columns", columns), resolve("exclude", exclude), resolve("per", per)
    given = {_find(name, by_name, "roles"): role for name, role in (roles or {}).items()}
    for field, role in given.items():
        if role in UNUSED_ROLES and field in named:
            raise OddduckError(f"Column '{field.name}' is listed in columns, but the role {role} would leave it out.")
    if columns is not None and not named:
        raise OddduckError("columns is empty. Name at least one column, or leave the parameter out.")
    for field in named:
        if field in excluded or field in groups:
            other = "exclude" if field in excluded else "per"
            raise OddduckError(f"Column '{field.name}' is listed in both columns and {other}. Keep it in one.")
        if folded(field.column) in ADDED_COLUMNS:
            raise OddduckError(f"'{field.name}' is the name of a column that oddduck adds. Rename it to use it.")
    for field in (*named, *(field for field, role in given.items() if role not in UNUSED_ROLES)):
        if field.kind is Kind.OTHER:
            raise OddduckError(
                f"Column '{field.name}' has type {field.sql_type}, which cannot be a feature. "
                "Cast or unpack it in a CTE."
            )
    for field in groups:
        if field.element is not None:
            raise OddduckError(f"per takes whole columns, and '{field.name}' is an array element.")
    return Selection(
        schema,
        groups,
        None if columns is None else frozenset(field.name for field in named),
        frozenset(field.name for field in excluded),
        {field.name: role for field, role in given.items()},
    )


def element_of(array: Field, index: int) -> Field:
    return Field(array.column, array.sql_type.rpartition("[")[0], index)


def declared_width(array: Field) -> int | None:
    size = array.sql_type.rpartition("[")[2][:-1]
    return int(size) if size else None


def _find(name: str, by_name: dict[str, Field], parameter: str) -> Field:
    if field := by_name.get(folded(name)):
        return field
    if match := re.fullmatch(r"(.*)\[([1-9]\d*)\]", name, re.DOTALL):
        array, index = by_name.get(folded(match[1])), int(match[2])
        if array and array.kind in (Kind.ARRAY, Kind.LIST) and index <= (declared_width(array) or index):
            return element_of(array, index)
    known = (field.column for field in by_name.values())
    raise OddduckError(f"{parameter} names '{name}', but the source has no such column.{suggestion(name, known)}")
