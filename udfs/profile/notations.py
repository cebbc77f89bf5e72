"""The ways in which text can hold numbers or dates."""

from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.profile.dates import DateNotation
from oddduck.udfs.profile.numbers import Notation

TextNotation = Notation | DateNotation


class _ByName(dict[str, TextNotation]):
    def __missing__(self, name: str) -> Notation:
        """A notation of numbers may have any unit, so its name spells it out."""
        point, group, unit, width = name.split("|")
        return Notation(point, group, unit, bool(width))


NOTATIONS = _ByName(DateNotation.__members__, POINT=Notation(".", ",", None), COMMA=Notation(",", ".", None))


def plain_notation(field: Field) -> TextNotation | None:
    """How programs write the values of a typed column."""
    if field.kind in (Kind.DATE, Kind.TIMESTAMP):
        return DateNotation.ISO_WITH_ZONE if "ZONE" in field.sql_type else DateNotation.ISO
    return Notation() if field.kind in (Kind.INTEGER, Kind.NUMBER) else NOTATIONS.get(field.sql_type)
