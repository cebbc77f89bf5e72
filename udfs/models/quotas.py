"""Applies `contamination`, which flags a share of each group's rows whatever the evidence."""

from typing import Self

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.detector.counts import MOST_KEYS, Counts
from oddduck.udfs.detector.decide.gate import Gate
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.table_model import TableModel

_SCORE_BITS = 46  # the leading bits of a double; the others of a key hold the group
_SIGN_AND_EXPONENT = 12
_OCTAVES = 8  # that most scores span


def quota(contamination: float | Floats, rows: Ints) -> Ints:
    return np.floor(contamination * rows + 0.5).astype(np.int64)


def within_quota(ranks: Ints, groups: Array, rows: Ints, contamination: float) -> Bools:
    """Mark the ranks within their group's quota of its scored `rows`. Ties go together, unless most of a group tie.

    >>> within_quota(np.array([1, 2, 2, 2, 2]), np.zeros(5, int), np.array([5]), 0.4).tolist()
    [True, False, False, False, False]
    """
    quotas = quota(contamination, rows)
    is_within = (ranks > 0) & (ranks <= quotas[groups])
    taken = np.bincount(groups[is_within], minlength=len(rows))
    last_ranks = np.zeros(len(rows), np.int64)
    np.maximum.at(last_ranks, groups[is_within], ranks[is_within])
    are_usual = (2 * (taken - last_ranks + 1) > rows) & (taken > quotas)
    return is_within & ~((ranks == last_ranks[groups]) & are_usual[groups])


class ScoreCounts:
    """A histogram of each group's scores. Its bins are coarser only where there are too many rows to tell apart."""

    def __init__(self, model: TableModel, rows: int) -> None:
        self._model = model
        self._counts = Counts(limit=2 * rows)
        bins_per_octave = MOST_KEYS // (_OCTAVES * len(model.thresholds))
        kept_bits = _SCORE_BITS if rows <= MOST_KEYS else _SIGN_AND_EXPONENT + bins_per_octave.bit_length()
        self._dropped_bits = np.uint64(64 - kept_bits)

    def add(self, encoded: Encoded) -> None:
        grouping = self._model.grouping
        groups = grouping.groups_of(encoded)
        self._add(encoded, groups, groups < len(grouping.keys))
        if grouping.has_pool:
            self._add(encoded, np.full(len(groups), len(grouping.keys)), True)

    def _add(self, encoded: Encoded, groups: Ints, is_counted: Bools | bool) -> None:
        scores = self._model.verdicts(encoded, self._model.judged(encoded, groups), Gate()).scores
        keys = groups.view(np.uint64) << np.uint64(_SCORE_BITS) | scores.view(np.uint64) >> self._dropped_bits
        self._counts.add(keys[np.isfinite(scores) & is_counted])

    def merge(self, other: Self) -> None:
        self._counts.merge(other._counts)

    def thresholds(self, shares: float | Floats) -> Floats:
        """Find each group's threshold: the upper edge of the bin of the first row that is past its quota."""
        keys, counts = self._counts.items()
        groups, bins = np.divmod(keys, np.uint64(1 << _SCORE_BITS))
        rows = np.bincount(groups.view(np.int64), counts, len(self._model.thresholds)).astype(np.int64)
        quotas = quota(shares, rows)
        places = np.searchsorted(counts.cumsum(), rows.cumsum() - quotas)
        edges = np.append(((bins + np.uint64(1)) << self._dropped_bits).view(np.float64), 0)
        return np.where(quotas < rows, edges[places], np.where(rows > 0, 0.0, self._model.thresholds))
