"""Counts the rows that keep a simple rule, and those that break it."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Bools
from oddduck.udfs.detector.summaries import Additive

_HANDFUL, _HANDFUL_SHARE = 5, 0.06  # in a small table, so many rows are few even as such a share


@dataclass
class Exceptions(Additive):
    keeping: int = 0
    breaking: int = 0

    def add(self, keeps: Bools, breaks: Bools) -> None:
        self.keeping += int(np.count_nonzero(keeps))
        self.breaking += int(np.count_nonzero(breaks))

    def are_few(self, share: float) -> bool:
        """Whether some rows break the rule, but few enough to leave it standing."""
        return 0 < self.breaking <= max(share * self.keeping, min(_HANDFUL, _HANDFUL_SHARE * self.keeping))
