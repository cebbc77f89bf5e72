"""The values that a quantity is expected to take in each peer group."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.detector.bands.histogram import BIN_BITS
from oddduck.udfs.detector.calibrate import NOTABLE, score_of
from oddduck.udfs.detector.check import NO_HITS, Hits
from oddduck.udfs.detector.counts import KeyIndex
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel

ONE_GROUP = np.empty(0, np.int64)  # in place of each row's group


@dataclass(frozen=True, eq=False)
class Band:
    groups: Words  # their hashes
    centres: Floats
    lows: Floats  # the thresholds, as values of the quantity
    highs: Floats
    onsets: tuple[float, float] = (NOTABLE, NOTABLE)  # of scores below and above, as shares of the threshold
    is_broken: bool = True  # some training rows may lie outside it
    # The groups that are too small to show where they end, given the long tails that other groups have.
    doubtful: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    is_tidy: bool = True  # its ordinary rows keep close to their centres, with no long tail

    def __post_init__(self) -> None:
        if not len(self.groups) == len(self.centres) == len(self.lows) == len(self.highs) > 0:
            raise ValueError("a band's parts differ in length")
        if not all(0 < onset < 1 for onset in self.onsets):
            raise ValueError("a band's onsets are out of range")

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.groups)

    def places(self, keys: Words) -> Ints:
        """Find each row's group, or -1 if the band lacks it."""
        return self._index.places(keys >> BIN_BITS) if len(keys) else ONE_GROUP

    def hits(self, quantities: Floats, places: Ints) -> Hits:
        """Score the rows far from their centre. A hit's facts are its multiple of the threshold, group and quantity."""
        rows, ratios, scores = _notable(quantities, places, self.centres, self.lows, self.highs, self.onsets)
        if not len(rows):
            return NO_HITS
        groups = places[rows] if len(places) else np.zeros(len(rows), np.int64)
        return Hits(rows, scores, (ratios, groups, quantities[rows]))


def fixed_band(reach: float) -> Band:
    """Make one band for all rows, from `-reach` to `reach`."""
    return Band(np.zeros(1, np.uint64), np.zeros(1), np.full(1, -reach), np.full(1, reach))


UNFITTED = fixed_band(np.inf)


@kernel
def _notable(
    quantities: Floats, places: Ints, centres: Floats, lows: Floats, highs: Floats, onsets: tuple[float, float]
) -> tuple[Ints, Floats, Floats]:
    ratios, count = np.empty(len(quantities)), 0
    if len(places):
        for row in range(len(quantities)):
            group = max(places[row], 0)
            ratio = _ratio(quantities[row], centres[group], lows[group], highs[group])
            ratios[row] = ratio if places[row] >= 0 else 0.0
    else:
        centre, low, high = centres[0], lows[0], highs[0]
        for row in range(len(quantities)):
            ratios[row] = _ratio(quantities[row], centre, low, high)
    below, above = -onsets[0], onsets[1]
    for row in range(len(ratios)):
        count += (ratios[row] < below) | (ratios[row] > above)
    rows, scores, row = np.empty(count, np.int64), np.empty(count), 0
    for place in range(count):
        while not (ratios[row] < below) | (ratios[row] > above):
            row += 1
        rows[place], ratios[place] = row, ratios[row]
        scores[place] = score_of(ratios[place], onsets[0] if ratios[place] < 0 else onsets[1])
        row += 1
    return rows, ratios[:count].copy(), scores


@bare_subroutine
def _ratio(quantity: float, centre: float, low: float, high: float) -> float:
    return (quantity - centre) / (high - centre if quantity > centre else centre - low)
