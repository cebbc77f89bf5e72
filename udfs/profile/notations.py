"""The ways in which text can hold numbers or dates."""

from oddduck.udfs.profile.dates import DateNotation
from oddduck.udfs.profile.numbers import Notation

TextNotation = Notation | DateNotation
NOTATIONS: dict[str, TextNotation] = {**Notation.__members__, **DateNotation.__members__}  # by their stored names
