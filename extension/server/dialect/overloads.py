"""Chooses among the typed functions and operators of functions.sql, as Postgres does among its own."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from sqlglot import exp

from oddduck.server import datatypes as pg
from oddduck.server.dialect.casts import common_type, convert
from oddduck.server.dialect.nodes import OWN, call, cast, own, type_of, typed
from oddduck.server.errors import PgError

_DEFINITION = re.compile(r"(?ms)^CREATE FUNCTION (.+?)\((.*?)\)(?: RETURNS( SETOF)?(?: (\w+))?)? AS\s(.*?);$")
_PARAMETER = re.compile(r"(:?)(\w+)(?: (\w+))?( := [^,]+)?")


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
        converted = [
            convert(each, wanted) if wanted != pg.OPAQUE and _fits(type_of(each), wanted) else each
            for each, wanted in zip(arguments, self.types, strict=False)
        ]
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
    return min(candidates, key=lambda each: each.distance(arguments)).applied(arguments)


def operator(name: str, left: exp.Expr, right: exp.Expr) -> exp.Expr | None:
    """Apply an operator, or give None if no overload fits both operands."""
    best = min(OVERLOADS[name], key=lambda each: each.distance([left, right]))
    misfits, _ = best.distance([left, right])
    return None if misfits else best.applied([left, right])


def _fits(found: pg.Type, wanted: pg.Type) -> bool:
    return wanted == pg.OPAQUE or common_type([found, wanted]).among(wanted)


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
        types=[pg.BY_NAME[kind] if kind else pg.OPAQUE for kind, _ in given],
        required=sum(not default for _, default in given),
        repeats=None if OWN in body else max([1, *(words.count(name) for _, name, _, _ in parameters)]),
        is_set=bool(setof),
        result=pg.BY_NAME[result] if result else None,
    )


def _source(name: str) -> str:
    return (files("oddduck.server.dialect") / name).read_text("utf-8")


_ALL = [_overload(number, *parts) for number, parts in enumerate(_DEFINITION.findall(_source("functions.sql")))]
OVERLOADS = {name: [each for each in _ALL if name in each.names] for overload in _ALL for name in overload.names}
MACROS = _source("parts.sql") + "\n".join(each.definition for each in _ALL)
