"""The running cutoff of a search for each group's best rows."""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.groups import places_in_groups


class Leaders:
    """Each group's `top` greatest scores so far. A group's cutoff is the least of them, once it has that many."""

    def __init__(self, top: int, group_count: int) -> None:
        self.cutoffs = np.zeros(group_count)
        self._top = top
        self._scores, self._groups = [np.empty(0)], [np.empty(0, np.int64)]
        self._unsorted = 0

    def add(self, scores: Floats, groups: Ints) -> None:
        better = scores > self.cutoffs[groups]
        if better.any():
            self._scores.append(scores[better])
            self._groups.append(groups[better])
            self._unsorted += len(self._scores[-1])
        # Sorting only once enough is new keeps the total work near linear.
        if 16 * self._unsorted > len(self._scores[0]):
            self._raise_cutoffs()

    def _raise_cutoffs(self) -> None:
        scores, groups = np.concatenate(self._scores), np.concatenate(self._groups)
        order = np.lexsort((-scores, groups))
        place = places_in_groups(groups[order]) + 1
        last, best = order[place == self._top], order[place <= self._top]
        self.cutoffs[groups[last]] = scores[last]
        self._scores, self._groups, self._unsorted = [scores[best]], [groups[best]], 0
