"""Decides from a column's name and tally whether it is a feature, and how it is read."""

from dataclasses import dataclass, replace
from functools import lru_cache

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import EXACT_INTEGERS, Column, Field, Kind
from oddduck.udfs.columns.roles import LABEL_ROLES, MEASURED_ROLES, UNUSED_ROLES, Role, name_words
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.profile.notations import TextNotation
from oddduck.udfs.profile.tally import NumericTally, Tally, TextTally
from oddduck.udfs.profile.verdict import Verdict

_KEY_WORDS = frozenset({"id", "uuid", "guid", "key", "pk", "fk", "rowid"})
_SERIAL_WORDS = frozenset({"no", "nr", "num", "number", "ref", "code", "index", "idx", "serial", "seq", "row"})
_SHORTEST_RUN = 10
# Integers that never repeat, where measurements would have repeated this often, were handed out one by one.
_EXPECTED_REPEATS = 12
_MOST_LONG_KEYS = 20  # nothing is measured to 16 digits and has so few values
_FREE_TEXT_LENGTH = 60
_NAMED_KEY = "its name marks it as an identifier"
_REPEATING_KEY = f"{_NAMED_KEY}, and its values repeat"
_UNCLEAR_ORDER = "its dates do not show whether the day or the month comes first; read it with strptime in a CTE"


@dataclass(frozen=True)
class Use:
    """A column's role, and why it has it."""

    field: Field
    role: Role
    why: str
    present: int  # rows with a value
    named: bool = False  # listed in `columns`, or given a feature's role, so used whatever else holds
    notation: TextNotation | None = None  # set for text that is read as numbers or dates
    text_kind: Kind = Kind.NUMBER  # what such text holds
    origin: int = 0  # what integers too long for doubles are counted from
    is_given: bool = False  # the role is the user's

    @property
    def kind(self) -> Kind:
        """The kind of the values as they are read."""
        return self.text_kind if self.notation else self.field.kind

    @property
    def is_numeric(self) -> bool:
        return self.kind is not Kind.TEXT and not (self.is_given and self.role in LABEL_ROLES)

    def numbers(self, column: Column) -> Floats:
        return self.notation.read(column) if self.notation else column.numbers(self.origin)


def infer(tally: Tally, named: bool, given: Role | None = None) -> Use:
    if given and tally.present:
        return _given_use(tally, given)
    if isinstance(tally, TextTally):
        return _text_use(tally, named)
    role, why = _numeric_role(tally, named)
    return Use(tally.field, role, why, tally.present, named, origin=tally.origin if role is Role.NUMBER else 0)


def _given_use(tally: Tally, role: Role) -> Use:
    use = Use(tally.field, role, "roles says so", tally.present, named=role not in UNUSED_ROLES, is_given=True)
    if role not in MEASURED_ROLES:
        return use
    if isinstance(tally, NumericTally):
        return replace(use, origin=tally.origin)
    if (verdict := tally.verdict()) is None:
        raise OddduckError(
            f"roles makes '{tally.field.name}' a {role}, but most of its text is neither a number nor a date. "
            "Convert it in a CTE."
        )
    if verdict.notation is None and not verdict.holds_numbers:
        raise OddduckError(f"roles makes '{tally.field.name}' a {role}, but {_UNCLEAR_ORDER}.")
    return _read_by(use, tally, verdict)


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
            return Role.KEY, _REPEATING_KEY
        return Role.IDENTIFIER, _NAMED_KEY
    if not named and field.kind is Kind.INTEGER:
        long = tally.long_integers
        if long and abs(long.median) >= EXACT_INTEGERS and long.distinct <= min(_MOST_LONG_KEYS, long.sampled / 2):
            return Role.KEY, "its few values repeat, and are too long for measurements"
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
    field, distinct = tally.field, tally.distinct
    if not tally.numbers.present and field.sql_type != "UUID" and (distinct or 0) < 2:
        return Use(field, Role.EMPTY, "every value is NULL or blank", tally.present, named)
    is_key = not named and _is_named_as(field, _KEY_WORDS)
    is_serial = not named and _is_named_as(field, _SERIAL_WORDS) and distinct in (None, tally.present)
    if (verdict := tally.verdict()) is None:
        return _label_use(tally, named, is_key)
    holds_numbers = verdict.holds_numbers
    if holds_numbers and (code := tally.code_example() or tally.numbers.long_example()):
        return _label_use(tally, named, is_key, code)
    if holds_numbers and (is_key or is_serial):
        return _numbered_use(tally, verdict) or _label_use(tally, named, is_key)
    if not holds_numbers and verdict.notation is None:
        label = _label_use(tally, named, is_key)
        return replace(label, why=f"{label.why}; {_UNCLEAR_ORDER}")
    held = "numbers" if holds_numbers else "dates" if verdict.kind in (Kind.DATE, Kind.TIMESTAMP) else "times"
    use = _read_by(Use(field, Role.NUMBER, f"it is text that holds {held}", tally.present, named), tally, verdict)
    return replace(use, role=Role.CONSTANT, why="every value is the same") if tally.constant else use


def _numbered_use(tally: TextTally, verdict: Verdict[TextNotation]) -> Use | None:
    """Use an identifier whose text is all whole numbers as the integers that a file's reader makes of it."""
    if verdict.kind is not Kind.INTEGER or verdict.readable < tally.present or not verdict.notation or tally.constant:
        return None
    repeats = tally.distinct not in (None, tally.present)
    role, why = (Role.KEY, _REPEATING_KEY) if repeats else (Role.IDENTIFIER, _NAMED_KEY)
    return _read_by(Use(tally.field, role, why, tally.present), tally, verdict)


def _read_by(use: Use, tally: TextTally, verdict: Verdict[TextNotation]) -> Use:
    if verdict.notation is None:
        raise OddduckError(
            f"Column '{use.field.name}' holds numbers as text, and in '{verdict.doubt}' the mark may stand for "
            "decimals or for thousands. Convert it in a CTE, as with replace(x, ',', '')::DOUBLE, or exclude it."
        )
    unread = tally.numbers.present - verdict.readable
    why = f"{use.why}; {unread:,} of its values cannot be read" if unread else use.why
    return replace(use, why=why, present=verdict.readable, notation=verdict.notation, text_kind=verdict.kind)


def _label_use(tally: TextTally, named: bool, is_key: bool, code: str | None = None) -> Use:
    distinct = tally.distinct

    def use(role: Role, why: str) -> Use:
        return Use(tally.field, role, why, tally.present, named)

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
        return use(Role.KEY, _REPEATING_KEY)
    if units := tally.numbers.mixed_units():
        return use(Role.CATEGORY, f"it mixes units, such as {units}")
    return use(Role.CATEGORY, f"values such as '{code}' mark it as a code" if code else "it is text that repeats")
