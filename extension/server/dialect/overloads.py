"""Chooses among the typed functions and operators of functions.sql, as Postgres does among its own."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.casts import common_type, convert
from oddduck.server.dialect.nodes import OWN, call, cast, own, type_of, typed
from oddduck.server.dialect.output import text_of
from oddduck.server.errors import PgError

_DEFINITION = re.compile(r"(?ms)^CREATE FUNCTION (.+?)\((.*?)\)(?: RETURNS( SETOF)?(?: (\w+))?)? AS\s(.*?);$")
_PARAMETER = re.compile(r"(:?)(\w+)(?: (\w+))?( := [^,]+)?")
_SHOWN = pg.Type(pg.OPAQUE.oid, "shown")  # a parameter that takes any value, as the text that a client would get
_TYPES = pg.BY_NAME | {"": pg.OPAQUE, "shown": _SHOWN}
_PARTS, _FUNCTIONS = (files(__package__).joinpath(name).read_text("utf-8") for name in ("parts.sql", "functions.sql"))
_CALL_OF_PART = re.compile(r"(?<!MACRO )\b(?=({})\()".format("|".join(re.findall(r"CREATE MACRO (\w+)", _PARTS))))


class Overload(NamedTuple):
    names: list[str]
    macro: str
    definition: str  # of that macro
    facts: list[str]  # of the session, which it takes before the client's arguments
    types: list[pg.Type]  # of the parameters; OPAQUE takes any
    required: int
    repeats: int | None  # how often it uses an argument, if it calls no other macro
    is_set: bool
    result: pg.Type | None

    def distance(self, arguments: Sequence[exp.Expr]) -> tuple[int, int]:
        """How many arguments do not fit, and how many are not of the very type."""
        pairs = list(zip(map(type_of, arguments), self.types, strict=False))
        return sum(not _fits(*pair) for pair in pairs), sum(not found.among(wanted) for found, wanted in pairs)

    def applied(self, arguments: Sequence[exp.Expr]) -> exp.Expr:
        """Call the macro. An argument that does not fit is left for DuckDB, which may take it or refuse it."""
        converted = map(_converted, arguments, self.types)
        value = own(self.macro, *(exp.Placeholder(this=fact) for fact in self.facts), *converted)
        value.meta["repeats"] = self.repeats
        if self.is_set:
            rows = call("unnest", value)
            return typed(rows, self.result) if self.result else rows
        return cast(value, self.result) if self.result else value


def function(name: str, *arguments: exp.Expr) -> exp.Expr:
    """Call the overload that fits best, or of equals the first."""
    candidates = [each for each in OVERLOADS.get(name, []) if each.required <= len(arguments) <= len(each.types)]
    if not candidates:
        raise PgError("42883", f"{name} does not take {len(arguments)} arguments on this server.")
    best = min(candidates, key=lambda each: each.distance(arguments))
    misfits, _ = best.distance(arguments)
    if misfits and len({each.result for each in candidates} - {None}) > 1:  # the type of the result would be a guess
        raise PgError("42883", f"{name} does not take arguments of these types on this server.")
    return best.applied(arguments)


def operator(name: str, left: exp.Expr, right: exp.Expr) -> exp.Expr | None:
    """Apply an operator, or give None if no overload fits both operands."""
    best = min(OVERLOADS[name], key=lambda each: each.distance([left, right]))
    misfits, _ = best.distance([left, right])
    return None if misfits else best.applied([left, right])


def _fits(found: pg.Type, wanted: pg.Type) -> bool:
    return wanted.among(pg.OPAQUE) or common_type([found, wanted]).among(wanted)


def _converted(value: exp.Expr, wanted: pg.Type) -> exp.Expr:
    if wanted == _SHOWN:
        return text_of(value)
    if wanted == pg.OPAQUE or not _fits(type_of(value), wanted):
        return value
    return convert(value, wanted)


def _overload(number: int, names: str, signature: str, setof: str, result: str, body: str) -> Overload:
    parameters = _PARAMETER.findall(signature)
    words = re.findall(r"\w+", body)
    macro = f"function_{number}"
    untyped = ", ".join(name + default for _, name, _, default in parameters)
    given = [(kind, default) for is_fact, _, kind, default in parameters if not is_fact]
    return Overload(
        names=re.split(r",\s+", names),
        macro=macro,
        definition=f"CREATE MACRO {macro}({untyped}) AS {body};",
        facts=[name for is_fact, name, _, _ in parameters if is_fact],
        types=[_TYPES[kind] for kind, _ in given],
        required=sum(not default for _, default in given),
        repeats=None if _CALL_OF_PART.search(body) else max([1, *(words.count(name) for _, name, _, _ in parameters)]),
        is_set=bool(setof),
        result=pg.BY_NAME[result] if result else None,
    )


_ALL = [_overload(number, *parts) for number, parts in enumerate(_DEFINITION.findall(_FUNCTIONS))]
OVERLOADS = {name: [each for each in _ALL if name in each.names] for overload in _ALL for name in overload.names}
# A client's cursor does not have their schema on its path.
MACROS = _CALL_OF_PART.sub(OWN, _PARTS + "\n".join(each.definition for each in _ALL))
