"""Decides from a column's name and tally whether it is a feature, and how it is read."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.numeric_text import Notation
from oddduck.udfs.columns.tally import NumericTally, Tally, TextTally

_KEY_WORDS = frozenset({"id", "uuid", "guid", "key", "pk", "fk", "rowid"})
_SERIAL_WORDS = frozenset({"no", "nr", "num", "number", "ref", "code", "index", "idx", "serial", "seq", "row"})
_SHORTEST_RUN = 10
# Integers that never repeat, where measurements would have repeated this often, were handed out one by one.
_EXPECTED_REPEATS = 12
_FREE_TEXT_LENGTH = 60


class Role(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    KEY = "key"  # an identifier that repeats, such as customer_id
    IDENTIFIER = "identifier"
    FREE_TEXT = "free text"
    CONSTANT = "constant"
    EMPTY = "empty"


@dataclass(frozen=True)
class Use:
    """A column's role, and why it has it."""

    field: Field
    role: Role
    why: str
    present: int  # rows with a value
    named: bool = False  # listed in `columns`, so used whatever else holds
    notation: Notation | None = None  # set for text that is read as numbers

    @property
    def is_numeric(self) -> bool:
        return self.field.kind is not Kind.TEXT or self.notation is not None

    def numbers(self, column: Column) -> Floats:
        return self.notation.read(column) if self.notation else column.numbers()


def name_words(name: str) -> list[str]:
    """'customerID' and 'customer_id' both give ['customer', 'id']."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", name)]


def infer(tally: Tally, named: bool) -> Use:
    if isinstance(tally, TextTally):
        return _text_use(tally, named)
    role, why = _numeric_role(tally, named)
    return Use(tally.field, role, why, tally.present, named)


@lru_cache(maxsize=1 << 15)
def _is_named_as(field: Field, endings: frozenset[str]) -> bool:
    words = name_words(field.name)
    return bool(words) and (words[-1] in endings or words[0] == "id")


def _numeric_role(tally: NumericTally, named: bool) -> tuple[Role, str]:
    field, count = tally.field, tally.present
    if not count:
        return Role.EMPTY, "every value is NULL"
    if tally.constant:
        return Role.CONSTANT, "every value is the same"
    if not named and field.kind in (Kind.INTEGER, Kind.NUMBER) and _is_named_as(field, _KEY_WORDS):
        if field.kind is Kind.INTEGER and not tally.all_distinct():
            return Role.KEY, "its name marks it as an identifier, and its values repeat"
        return Role.IDENTIFIER, "its name marks it as an identifier"
    if not named and field.kind is Kind.INTEGER:
        span = tally.high - tally.low + 1
        is_serial = (
            (count == span and count >= _SHORTEST_RUN)
            or count * count > 2 * _EXPECTED_REPEATS * span
            or _is_named_as(field, _SERIAL_WORDS)
        )
        if is_serial and tally.all_distinct():
            return Role.IDENTIFIER, "its whole numbers never repeat, as in a serial number"
    return Role.NUMBER, f"its type is {field.sql_type}"


def _text_use(tally: TextTally, named: bool) -> Use:
    field, numbers, distinct = tally.field, tally.numbers, tally.distinct

    def use(role: Role, why: str) -> Use:
        return Use(field, role, why, tally.present, named)

    if not numbers.counts["present"] and field.sql_type != "UUID" and (distinct or 0) < 2:
        return use(Role.EMPTY, "every value is NULL or blank")
    is_key = not named and _is_named_as(field, _KEY_WORDS)
    is_serial = not named and _is_named_as(field, _SERIAL_WORDS) and distinct in (None, tally.present)
    code = numbers.code_example() if numbers.mostly_numbers else None
    if numbers.mostly_numbers and code is None and not is_key and not is_serial:
        why = "it is text that holds numbers"
        if unread := numbers.counts["present"] - numbers.counts["number"]:
            why += f"; {unread:,} other values count as NULL"
        role, why = (Role.CONSTANT, "every value is the same") if tally.constant else (Role.NUMBER, why)
        return Use(field, role, why, numbers.counts["number"], named, numbers.notation(field.name))
    if tally.constant:
        return use(Role.CONSTANT, "every value is the same")
    if not named:
        mostly_distinct = distinct is None or distinct == tally.present or distinct > max(20, tally.present / 2)
        is_long = tally.characters > _FREE_TEXT_LENGTH * tally.present
        if 2 * tally.with_spaces > tally.present and (mostly_distinct or is_long):
            return use(Role.FREE_TEXT, "its values are phrases that are long or seldom repeat")
        if mostly_distinct:
            return use(Role.IDENTIFIER, "it has too many different values to form peer groups")
    if is_key:
        return use(Role.KEY, "its name marks it as an identifier, and its values repeat")
    return use(Role.CATEGORY, f"values such as '{code}' mark it as a code" if code else "it is text that repeats")
