"""What some rows add up to, in forms that merge alike however the rows were ordered or split."""

from dataclasses import dataclass, field, fields
from typing import Any, Protocol, Self

import numpy as np

from oddduck.udfs.arrays import Array

MOST_GATHERED = 10_000_000  # rows


class Summary(Protocol):
    def merge(self, other: Self) -> None: ...


@dataclass
class Additive:
    """A summary that merges field by field. Each is a count, an array of counts, a summary, or a list of those."""

    def merge(self, other: Self) -> None:
        for each in fields(self):
            setattr(self, each.name, _merged(getattr(self, each.name), getattr(other, each.name)))


@dataclass
class Summaries(Additive):
    parts: list[Any]  # None for a proposal or check that needs no summary


@dataclass
class Gathered:
    """A summary that simply holds some columns of all rows, for the checks that must sort them."""

    parts: list[list[Array]] = field(default_factory=list)  # the columns of each batch

    def merge(self, other: Self) -> None:
        self.parts += other.parts

    def column(self, index: int) -> Array:
        return np.concatenate([part[index] for part in self.parts])


def _merged(own: Any, other: Any) -> Any:
    if isinstance(own, list):
        return [_merged(*pair) for pair in zip(own, other, strict=True)]
    if isinstance(own, int | np.ndarray):
        return own + other
    if own is not None:
        own.merge(other)
    return own
