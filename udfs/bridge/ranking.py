"""Ranks scored rows, and picks those that `top` keeps and `explain` explains."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Ranking:
    """The rows that come back. Without `top` that is all of them, and `rows` is None."""

    rows: Ints | None
    scores: Floats  # NaN for NULL
    ranks: Ints  # 0 for NULL

    def to_explain(self, count: int, tiebreak: Callable[[Ints], Array]) -> Ints:
        """The `count` best-ranked rows that score above 0.

        `tiebreak` gives rows keys that follow from their values, so that row order plays no part.
        """
        best = np.flatnonzero((self.ranks <= count) & (self.scores > 0))
        if len(best) > count:
            best = best[self.ranks[best] <= np.partition(self.ranks[best], count - 1)[count - 1]]
        rows = best if self.rows is None else self.rows[best]
        if len(best) > count:
            rows = rows[np.lexsort((tiebreak(rows), -self.scores[best], self.ranks[best]))[:count]]
        return np.sort(rows)


def rank(scores: Floats, starts: Ints, top: int | None) -> Ranking:
    """Rank as SQL's rank() does within each group of rows starts[g]:starts[g + 1], highest score first."""
    if top is None:
        return Ranking(None, scores, _ranks(scores, starts))
    rows = np.flatnonzero(scores > 0)
    if len(starts) == 2 and len(rows) > top:
        rows = rows[scores[rows] >= np.partition(scores[rows], -top)[-top]]
    ranks = _ranks(scores[rows], np.searchsorted(rows, starts))
    kept = ranks <= top
    return Ranking(rows[kept], scores[rows[kept]], ranks[kept])


def _ranks(scores: Floats, starts: Ints) -> Ints:
    is_null = np.isnan(scores)
    descending = np.where(is_null, np.inf, -scores)  # NaN would slow the sort several times over
    order = np.argsort(descending)
    sizes = np.diff(starts)
    if len(sizes) > 1:
        group = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        order = order[np.argsort(group[order], kind="stable")]
    descending = descending[order]
    opens_tie = np.ones(len(scores), bool)
    np.not_equal(descending[1:], descending[:-1], out=opens_tie[1:])
    del descending
    opens_tie[starts[:-1][sizes > 0]] = True
    places = np.arange(1, len(scores) + 1)
    places *= opens_tie
    np.maximum.accumulate(places, out=places)
    if len(sizes) > 1:
        places -= np.repeat(starts[:-1], sizes)
    ranks = np.empty_like(places)
    ranks[order] = places
    ranks[is_null] = 0
    return ranks
