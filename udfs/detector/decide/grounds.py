"""What a check tells `decide` of its hits."""

from enum import IntEnum, auto
from typing import NamedTuple

from oddduck.udfs.arrays import Array, Floats, Ints


class Basis(IntEnum):
    """What a hit rests on, from the weakest to the firmest."""

    STYLE = auto()  # the value is merely written in another way, or is one of the column's own quirks
    HUNCH = auto()  # it is far from a few peers, which do not show where their values end
    SWING = auto()  # it is far from its series, in a table that has many to show a swing somewhere
    TENDENCY = auto()  # it is far from what is usual
    HABIT = auto()  # it breaks what the other rows keep, though nothing says that they must: a postcode's one city
    LAW = auto()  # it breaks what must hold: a sum, the order of events, a key
    SYMPTOM = auto()  # it is known damage, unless a population explains it: a 0 far from all else, amounts in cents
    DAMAGE = auto()  # it is known damage: -999, a copy, a lost zero


class Amounts(NamedTuple):
    """The size of each hit, in the unit of the judged column."""

    actual: Floats
    expected: Floats
    threshold: Floats  # the furthest value on that side that the check lets pass


class Grounds(NamedTuple):
    """What some hits rest on. An array has an entry for each hit, and a single value stands for all."""

    basis: Basis | Array
    variants: Ints | int = 0  # the way in which each breaks the rule, such as too high or too low
    amounts: Amounts | None = None
