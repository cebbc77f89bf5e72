"""Which detector judges which `per` group."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Bools, Ints, Words
from oddduck.udfs.columns.groups import by_group
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS
from oddduck.udfs.detector.counts import KeyIndex
from oddduck.udfs.models.encoding import Encoded

# Each detector costs some tens of milliseconds, and a round of Python for each batch. More groups share one, whose
# checks are found in all groups together and then fitted within each.
MOST_OWN_DETECTORS = 64
NO_DETECTOR = -1


@dataclass(frozen=True, eq=False)
class Grouping:
    keys: Words  # of the groups, in the order of their numbers. One more number stands for any other group
    judges: Ints  # the detector of each of those numbers
    is_shared: bool  # detector 0 judges all known groups
    has_pool: bool  # the last detector is of all groups together, for those that training lacked

    @property
    def detector_count(self) -> int:
        return int(self.judges.max()) + 1

    def is_pool(self, detector: int) -> bool:
        return self.has_pool and detector == self.detector_count - 1

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    def groups_of(self, encoded: Encoded) -> Ints:
        if not encoded.batch.keys:
            return np.zeros(encoded.batch.rows, np.int64)
        groups = self._index.places(encoded.keys)
        groups[groups < 0] = len(self.keys)
        return groups

    def split(self, groups: Ints, is_wanted: Bools | None = None) -> Iterator[tuple[int, Ints | None]]:
        """Each detector with its rows, or with None if it has them all."""
        judges = self.judges[groups] if is_wanted is None else np.where(is_wanted, self.judges[groups], NO_DETECTOR)
        if len(judges) and judges.min() == judges.max():
            if judges[0] != NO_DETECTOR:
                yield judges.item(0), None
            return
        order, starts = by_group(judges + 1, self.detector_count + 1)
        for detector in np.flatnonzero(np.diff(starts[1:])).tolist():
            yield detector, order[starts[detector + 1] : starts[detector + 2]]

    def training(self, encoded: Encoded, is_wanted: Bools | None = None) -> Iterator[tuple[int, Ints | None]]:
        """Give each detector its training rows. It is like `split`, but the pool learns from every row."""
        for detector, chosen in self.split(self.groups_of(encoded), is_wanted):
            if not self.is_pool(detector):
                yield detector, chosen
        if self.has_pool and (is_wanted is None or is_wanted.any()):
            yield self.detector_count - 1, None if is_wanted is None else np.flatnonzero(is_wanted)


def grouping_of(keys: Words, sizes: Ints, for_new_rows: bool) -> Grouping:
    """Assign detectors to the groups of a census, which has none without `per`."""
    if not len(keys):
        return Grouping(np.zeros(1, np.uint64), np.array([0, NO_DETECTOR]), is_shared=False, has_pool=False)
    if for_new_rows:  # the model of a smaller group would give its rows away
        keys = keys[sizes >= FEWEST_PEERS]
    is_shared = len(keys) > MOST_OWN_DETECTORS
    judges = np.zeros(len(keys), np.int64) if is_shared else np.arange(len(keys))
    pool = judges.max(initial=-1) + 1 if for_new_rows else NO_DETECTOR
    return Grouping(keys, np.append(judges, pool), is_shared, has_pool=for_new_rows)
