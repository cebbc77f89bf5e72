"""Turns a source column into the doubles that the detector works on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Array, Floats, Words, read_only
from oddduck.udfs.columns.column import EXACT_INTEGERS, Column, Field, Kind
from oddduck.udfs.columns.fingerprints import text_hashes
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.profile.notations import TextNotation


class Texts(NamedTuple):
    """A column as the source writes it."""

    indices: Array  # each row's entry of `distinct`, or -1 for NULL
    distinct: pa.Array  # may hold more than these rows use


NO_TEXTS = Texts(np.empty(0, np.int64), pa.array([], pa.large_string()))


@dataclass(frozen=True)
class Reading:
    """How a column is read, which is the same for every `per` group."""

    field: Field
    kind: Kind  # of what is read, so NUMBER for text that holds numbers
    role: Role  # as the survey of all rows has it; the sample refines it
    notation: TextNotation | None = None
    is_given: bool = False  # the role is the user's
    is_hashed: bool = False  # its values are labels
    origin: int = 0  # what integers too long for doubles are counted from

    @property
    def is_time(self) -> bool:
        return not self.is_hashed and (self.kind in (Kind.DATE, Kind.TIMESTAMP) or self.role is Role.TIME)

    def values(self, column: Column, texts: Callable[[], Texts]) -> Floats:
        """Read a column as numbers, or as the code of each label, with NaN for NULL. Times are in seconds."""
        if self.is_hashed:
            return read_only(label_codes(column, texts))
        return read_only(self.notation.read(column) if self.notation else column.numbers(self.origin))


def label_codes(column: Column, texts: Callable[[], tuple[Array, pa.Array]]) -> Floats:
    """Give each label a code: an integer that a double holds exactly is its own, and any other label is hashed."""

    def hashed() -> Floats:
        indices, distinct = texts()
        return np.append(text_codes(distinct), np.nan)[indices]

    if column.field.kind is not Kind.INTEGER:
        return hashed()
    numbers = column.numbers()
    is_large = np.abs(numbers) >= EXACT_INTEGERS
    return np.where(is_large, hashed(), numbers) if is_large.any() else numbers


def hashed_codes(*columns: Floats) -> Floats:
    """Hash each row's values to one code, which a model may hold in place of private values."""
    return as_codes(row_hashes(list(columns), 0))


def as_codes(hashes: Words) -> Floats:
    """Turn hashes into codes, by keeping the 53 bits that a double holds exactly."""
    return (hashes >> np.uint64(11)).astype(np.float64)


def text_codes(texts: pa.Array) -> Floats:
    """Hash texts to whole doubles. Stored models hold these codes, so they must never change.

    >>> text_codes(pa.array(["Germany", ""])).tolist()
    [2029147823659506.0, 7956156453446585.0]
    """
    return as_codes(text_hashes(texts))
