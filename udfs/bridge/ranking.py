"""Ranks scored rows, and picks those that `top` keeps and `explain` explains."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints


@dataclass(frozen=True)
class Ranking:
    """The rows that come back. Without `top` that is all of them, and `rows` is None."""

    rows: Ints | None
    scores: Floats  # NaN for NULL
    ranks: Ints  # 0 for NULL

    def to_explain(self, count: int, tiebreak: Callable[[Ints], Array], besides: Bools | None = None) -> Ints:
        """At most `count` of the best-ranked rows that score above 0, leaving aside those marked in `besides`.

        `tiebreak` gives rows keys that follow from their values, so that row order plays no part.
        """
        passed_over = 0 if besides is None else np.count_nonzero(besides)
        best = np.flatnonzero((self.ranks <= min(count, len(self.ranks)) + passed_over) & (self.scores > 0))
        if besides is not None:
            best = best[~besides[self._rows_at(best)]]
        if len(best) > count > 0:
            best = best[self.ranks[best] <= np.partition(self.ranks[best], count - 1)[count - 1]]
        if len(best) > count > 0:
            keys = tiebreak(self._rows_at(best)), -self.scores[best], self.ranks[best]
            order = np.lexsort(keys)
            # Rows alike in every key are explained all or none, unless that would leave nothing.
            differs = np.any([key[order[:count]] != key[order[count]] for key in keys], axis=0)
            best = best[order[: np.count_nonzero(differs) or count]]
        return np.sort(self._rows_at(best[:count]))

    def _rows_at(self, places: Ints) -> Ints:
        return places if self.rows is None else self.rows[places]


def rank(scores: Floats, starts: Ints, top: int | None) -> Ranking:
    """Rank as SQL's rank() does within each group of rows starts[g]:starts[g + 1], highest score first."""
    if top is None:
        return Ranking(None, scores, _ranks_of_all(scores, starts))
    rows = np.flatnonzero(scores > 0)
    if len(starts) == 2 and len(rows) > top:
        rows = rows[scores[rows] >= np.partition(scores[rows], -top)[-top]]
    ranks = _ranks(scores[rows], np.searchsorted(rows, starts))
    kept = ranks <= top
    return Ranking(rows[kept], scores[rows[kept]], ranks[kept])


def _ranks_of_all(scores: Floats, starts: Ints) -> Ints:
    """Rank every row. Where most score 0, only the others are sorted."""
    if 2 * np.count_nonzero(scores) > len(scores) or (scores < 0).any():
        return _ranks(scores, starts)
    rows = np.flatnonzero(scores)
    ranks = np.repeat(np.diff(np.searchsorted(rows[scores[rows] > 0], starts)) + 1, np.diff(starts))
    ranks[rows] = _ranks(scores[rows], np.searchsorted(rows, starts))
    return ranks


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
