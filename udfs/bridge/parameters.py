"""Rules for the parameters of the SQL functions. Their defaults stand in the macros.

A rule's `accept` gives a value as Python should see it, or None if it breaks the rule. Its `wanted` words the error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

import pyarrow as pa

from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.roles import GIVEN_ROLES, Role
from oddduck.udfs.columns.selection import Selection, folded, select
from oddduck.udfs.errors import OddduckError, listed, suggestion


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


@dataclass(frozen=True)
class Whole:
    least: int
    most: int = 2**63 - 1

    @property
    def wanted(self) -> str:
        upper = f"to {self.most:,}" if self.most < 2**63 - 1 else "up"
        return f"a whole number from {self.least:,} {upper}"

    def accept(self, value: Any) -> int | None:
        return int(value) if _is_number(value) and self.least <= value <= self.most and value % 1 == 0 else None


@dataclass(frozen=True)
class Between:
    least: float
    most: float

    @property
    def wanted(self) -> str:
        return f"a number from {self.least} to {self.most}"

    def accept(self, value: Any) -> float | None:
        return float(value) if _is_number(value) and self.least <= float(value) <= self.most else None


class OneOf:
    def __init__(self, *choices: str) -> None:
        self.choices = choices
        self.wanted = "one of " + ", ".join(f"'{choice}'" for choice in choices)

    def accept(self, value: Any) -> str | None:
        return value.lower() if isinstance(value, str) and value.lower() in self.choices else None


class Names:
    wanted = "a list of column names, such as ['a', 'b']"

    def accept(self, value: Any) -> tuple[str, ...] | None:
        names = [value] if isinstance(value, str) else value
        return tuple(names) if isinstance(names, list) and all(isinstance(name, str) for name in names) else None


@dataclass(frozen=True)
class OfType:
    kind: type
    wanted: str

    def accept(self, value: Any) -> Any:
        return value if isinstance(value, self.kind) else None


Name = partial(OfType, str, "a column's name")
Rows = partial(OfType, pa.Table, "the name of a table")
Flag = partial(OfType, bool, "true or false")


class Keys(Names):
    wanted = "a list of findings, such as ['placeholder: temp = -999']"


class Roles:
    wanted = "a role for each of some columns, such as {'store': 'category'}"

    def accept(self, value: Any) -> dict[str, Role] | None:
        """Read a struct, which arrives as a dict, or a map, which arrives as a list of pairs."""
        pairs = list(value.items()) if isinstance(value, dict) else value
        if not isinstance(pairs, list) or not all(
            isinstance(pair, tuple) and isinstance(pair[0], str) for pair in pairs
        ):
            return None
        for name, role in pairs:
            if not isinstance(role, str) or role.lower() not in GIVEN_ROLES:
                raise OddduckError(
                    f"roles gives '{name}' the role {_shown(role)}, which is not {OneOf(*GIVEN_ROLES).wanted}."
                    + suggestion(str(role), GIVEN_ROLES)
                )
        return {name: Role(role.lower()) for name, role in pairs}


@dataclass(frozen=True)
class FeatureOptions:
    """What every function takes. A field typed `| None` accepts NULL."""

    columns: Annotated[tuple[str, ...] | None, Names()]
    exclude: Annotated[tuple[str, ...] | None, Names()]
    per: Annotated[tuple[str, ...] | None, Names()]
    seed: Annotated[int, Whole(0)]
    roles: Annotated[Mapping[str, Role] | None, Roles()]

    def selection(self, schema: Sequence[Field]) -> Selection:
        return select(schema, self.columns, self.exclude, self.per, self.roles)


Top = Annotated[int | None, Whole(1)]
Explain = Annotated[int, Whole(0)]
Options = TypeVar("Options")


def _shown(value: Any) -> str:
    if isinstance(value, pa.MonthDayNano):
        return "an INTERVAL"
    return "NULL" if value is None else f"'{value}'" if isinstance(value, str) else str(value)


@cache
def _hints(options: type) -> dict[str, Any]:
    return get_type_hints(options, include_extras=True)


def parse(options: type[Options], given: Mapping[str, Any], columns: Sequence[str] = ()) -> Options:
    """Check `given` against the rules with which the fields of `options` are annotated. What it lacks is NULL."""
    checked = {}
    for name, hint in _hints(options).items():  # type: ignore[arg-type]  # a class is hashable
        python_type, rule = get_args(hint)
        value = given.get(name)
        checked[name] = None if value is None else rule.accept(value)
        if checked[name] is None and not (value is None and type(None) in get_args(python_type)):
            names = Names().accept(value) or ()  # as in outliers('taxis', 'fare'), whose second argument is top
            is_misplaced = names and {folded(each) for each in names} <= {folded(each) for each in columns}
            remedy = f" To judge by columns, write columns => {listed(names)}." if is_misplaced else ""
            raise OddduckError(f"{name} must be {rule.wanted}, not {_shown(value)}.{remedy}")
    return options(**checked)
