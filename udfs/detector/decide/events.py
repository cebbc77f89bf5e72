"""Joins checks that nearly always flag together into one event: a refund makes fare, tax and total negative.

The check with the most rows leads and names the finding, and the others echo it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Ints
from oddduck.udfs.detector.check import FLAG_SCORE, Hits
from oddduck.udfs.detector.counts import Counts
from oddduck.udfs.detector.summaries import Additive

_SHARE = 0.8  # of an echo's rows are its leader's too
_CHANCE = 1e-4  # that so many fall among the leader's rows, were the two unrelated
_MOST_HITS = 64  # of one row are paired, which bounds the work on a row that is wrong throughout


@dataclass(frozen=True, eq=False)
class Echoes:
    # [pair, echo or leader], as places among a detector's checks. Leaders of more rows come first.
    pairs: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))

    @cached_property
    def leaders(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for echo, leader in self.pairs.tolist():
            found.setdefault(echo, []).append(leader)
        return found

    def among(self, kept: Sequence[int]) -> "Echoes":
        """The echoes of a detector that keeps only the checks at these places."""
        return Echoes(np.searchsorted(kept, self.pairs[np.isin(self.pairs, kept).all(axis=1)]))


@dataclass
class Overlaps(Additive):
    """Counts the rows that each check flags, and that each pair of checks flags together."""

    _counts: Counts = field(default_factory=Counts)
    _rows: int = 0

    def add(self, hits: Sequence[Hits], count: int) -> None:
        self._rows += count
        flagged = [each.rows[each.scores > FLAG_SCORE] if len(each.rows) else each.rows for each in hits]
        rows = np.concatenate([np.empty(0, np.int64), *flagged])
        order = np.argsort(rows, kind="stable")
        rows, checks = rows[order], np.repeat(np.arange(len(hits)), [len(each) for each in flagged])[order]
        for apart in range(_MOST_HITS):
            firsts = np.flatnonzero(rows[apart:] == rows[: len(rows) - apart])
            if not len(firsts):
                break
            self._counts.add((checks[firsts] << 32 | checks[firsts + apart]).view(np.uint64))

    def echoes(self) -> Echoes:
        keys, together = self._counts.items()
        first, second = np.divmod(keys.view(np.int64), 1 << 32)
        alone_first, alone_second = (self._counts.of((each << 32 | each).view(np.uint64)) for each in (first, second))
        first_leads = alone_first >= alone_second
        pairs = np.column_stack([np.where(first_leads, second, first), np.where(first_leads, first, second)])
        is_echo = (first != second) & (together >= _SHARE * np.minimum(alone_first, alone_second))
        by_chance = (np.maximum(alone_first, alone_second) / max(self._rows, 1)) ** together
        is_echo &= (by_chance < _CHANCE) | (alone_first == alone_second)
        order = np.lexsort((pairs[:, 1], -np.maximum(alone_first, alone_second)))
        return Echoes(pairs[order[is_echo[order]]])
