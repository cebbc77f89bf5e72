"""What the values of a text column show about the way to read it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from oddduck.udfs.columns.column import Kind

# Fewer values than this share may be slips of the pen, and do not decide how the others are read.
LEAST_PROOF = 0.05

N = TypeVar("N", covariant=True)


@dataclass(frozen=True)
class Verdict(Generic[N]):
    """A way is a decimal mark, '.' or ',', or an order of dates, 'day-first' or 'month-first'."""

    notation: N | None  # None if it would be a guess
    kind: Kind
    readable: int  # values
    ways: Mapping[str, N]
    shown: Collection[str] = ()  # the ways that some value needs
    proven: str | None = None  # the way that so many need that it is the column's custom
    doubt: str | None = None  # a value that the ways read differently, if no others settle it

    @property
    def holds_numbers(self) -> bool:
        return self.kind in (Kind.INTEGER, Kind.NUMBER)
