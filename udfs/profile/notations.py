"""The ways in which text can hold numbers or dates."""

from oddduck.udfs.profile.dates import DateNotation
from oddduck.udfs.profile.numbers import Notation

TextNotation = Notation | DateNotation


class _ByName(dict[str, TextNotation]):
    def __missing__(self, name: str) -> Notation:
        """A notation of numbers may have any unit, so its name spells it out."""
        point, group, unit, width = name.split("|")
        return Notation(point, group, unit, bool(width))


NOTATIONS = _ByName(DateNotation.__members__, POINT=Notation(".", ",", None), COMMA=Notation(",", ".", None))
