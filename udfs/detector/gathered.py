"""A summary that simply holds some columns of all rows, for the checks that must sort them."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Array

MOST_GATHERED = 10_000_000  # rows


@dataclass
class Gathered:
    parts: list[list[Array]] = field(default_factory=list)  # the columns of each batch

    def merge(self, other: Self) -> None:
        self.parts += other.parts

    def column(self, index: int) -> Array:
        return np.concatenate([part[index] for part in self.parts])
