"""Rules for the parameters of the SQL functions. Their defaults stand in the macros."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_type_hints

import pyarrow as pa

from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.roles import GIVEN_ROLES, Role
from oddduck.udfs.columns.selection import Selection, folded, select
from oddduck.udfs.errors import OddduckError, listed, suggestion

_LARGEST_WHOLE = 2**63 - 1


class Rule(NamedTuple):
    wanted: str  # words the error
    accept: Callable[[Any], Any]  # gives a value as Python should see it, or None if it breaks the rule
    choices: tuple[str, ...] = ()


def whole(least: int, most: int = _LARGEST_WHOLE) -> Rule:
    wanted = f"a whole number from {least:,} " + (f"to {most:,}" if most < _LARGEST_WHOLE else "up")
    return Rule(wanted, lambda value: int(value) if _is_within(value, least, most) and value % 1 == 0 else None)


def one_of(*choices: str) -> Rule:
    wanted = "one of " + ", ".join(f"'{choice}'" for choice in choices)
    return Rule(wanted, lambda value: str(value).lower() if str(value).lower() in choices else None, choices)


def _of_type(kind: type, wanted: str) -> Rule:
    return Rule(wanted, lambda value: value if isinstance(value, kind) else None)


def _is_within(value: Any, least: int, most: int) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool) and least <= value <= most


def _texts(value: Any) -> tuple[str, ...] | None:
    texts = [value] if isinstance(value, str) else value
    return tuple(texts) if isinstance(texts, list) and all(isinstance(text, str) for text in texts) else None


def _roles(value: Any) -> dict[str, Role] | None:
    """Read a struct, which arrives as a dict, or a map, which arrives as a list of pairs."""
    pairs = list(value.items()) if isinstance(value, dict) else value
    if not isinstance(pairs, list) or not all(isinstance(pair, tuple) and isinstance(pair[0], str) for pair in pairs):
        return None
    rule = one_of(*GIVEN_ROLES)
    for name, role in pairs:
        if not rule.accept(role):
            nearest = suggestion(str(role), GIVEN_ROLES)
            raise OddduckError(f"roles gives '{name}' the role {_shown(role)}, which is not {rule.wanted}.{nearest}")
    return {name: Role(role.lower()) for name, role in pairs}


SHARE = Rule("a number from 0 to 1", lambda value: float(value) if _is_within(value, 0, 1) else None)
NAME = _of_type(str, "a column's name")
TABLE = _of_type(pa.Table, "the name of a table")
FLAG = _of_type(bool, "true or false")
NAMES = Rule("a list of column names, such as ['a', 'b']", _texts)
KEYS = Rule("a list of findings, such as ['placeholder: temp = -999']", _texts)
ROLES = Rule("a role for each of some columns, such as {'store': 'category'}", _roles)


@dataclass(frozen=True)
class FeatureOptions:
    """What every function takes. A field typed `| None` accepts NULL."""

    columns: Annotated[tuple[str, ...] | None, NAMES]
    exclude: Annotated[tuple[str, ...] | None, NAMES]
    per: Annotated[tuple[str, ...] | None, NAMES]
    seed: Annotated[int, whole(0)]
    roles: Annotated[Mapping[str, Role] | None, ROLES]

    def selection(self, schema: Sequence[Field]) -> Selection:
        return select(schema, self.columns, self.exclude, self.per, self.roles)


Top = Annotated[int | None, whole(1)]
Explain = Annotated[int, whole(0)]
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
            names = _texts(value) or ()  # as in outliers('taxis', 'fare'), whose second argument is top
            is_misplaced = names and {folded(each) for each in names} <= {folded(each) for each in columns}
            remedy = f" To judge by columns, write columns => {listed(names)}." if is_misplaced else ""
            raise OddduckError(f"{name} must be {rule.wanted}, not {_shown(value)}.{remedy}")
    return options(**checked)
