"""Turns the formulas that the search finds into checks."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from oddduck.udfs.arrays import Array
from oddduck.udfs.detector.contexts import LEAST_SHARE, explained_shares
from oddduck.udfs.detector.ragged import NONE, picked, starts_of
from oddduck.udfs.detector.regression import find_formulas
from oddduck.udfs.detector.samples import Samples, table_cells
from oddduck.udfs.detector.spreads import fitted

_TIGHT = 0.01  # of the spread without the formula


class ColumnSets:
    """The columns of some formulas."""

    def __init__(self, samples: Samples, formulas: Array) -> None:
        self._by_member: dict[int, list[frozenset[int]]] = defaultdict(list)
        for columns in _columns(samples, formulas):
            for column in columns:
                self._by_member[column].append(columns)

    def cover(self, columns: Iterable[int]) -> bool:
        """True if one formula has all of these."""
        return any(each.issuperset(columns) for each in self._by_member.get(min(columns), ()))


def formula_checks(samples: Samples) -> Array:
    formulas = fitted(samples, find_formulas(samples))
    is_kept = formulas["step"] < 0
    if is_kept.any():
        # An exact formula says all there is to say about its columns; solved for another one it is only rough.
        exact = ColumnSets(samples, formulas[is_kept])
        is_kept[~is_kept] = [not exact.cover(columns) for columns in _columns(samples, formulas[~is_kept])]
        formulas = formulas[is_kept]
    return _with_contexts(samples, formulas) if len(formulas) else formulas


def distinct_checks(samples: Samples, formulas: Array) -> Array:
    """Of an exact formula that was solved for several of its columns, only the plainest form: the total."""
    formulas = formulas[np.argsort((formulas["weights"] < 0).any(axis=1), kind="stable")]
    is_kept, seen = np.ones(len(formulas), bool), set()
    exact = np.flatnonzero(formulas["step"] < 0)
    for index, columns in zip(exact.tolist(), _columns(samples, formulas[exact]), strict=True):
        is_kept[index] = len(columns) <= 2 or columns not in seen
        seen.add(columns)
    return formulas[is_kept]


def tight_column_sets(samples: Samples, formulas: Array) -> ColumnSets:
    """Of the formulas that leave almost nothing to explain."""
    return ColumnSets(samples, formulas[formulas["spread"] < _TIGHT * samples.widths(formulas["target"])])


def _columns(samples: Samples, formulas: Array) -> list[frozenset[int]]:
    table = np.column_stack((formulas["column"], samples.columns_of(formulas["factors"])))
    return [frozenset(columns) - {NONE} for columns in table.tolist()]


def _with_contexts(samples: Samples, formulas: Array) -> Array:
    """Give each formula the peer groups, if any, that shift or widen what it leaves."""
    shares = explained_shares(samples, formulas)
    merits = np.maximum(shares.body, shares.tail)
    chosen = np.flatnonzero((formulas["step"] >= 0) & (merits.max(axis=1) >= LEAST_SHARE / 2))
    axes = picked(shares.axes, merits.argmax(axis=1))[chosen]
    grouped = fitted(samples, formulas[chosen], axes)

    # Later times and new categories still get the formula, with a spread as wide as that of the widest tenth.
    owners, cells = table_cells(grouped)
    is_known = ~np.isnan(samples.centres[cells])
    counts, gains = np.bincount(owners[is_known], minlength=len(chosen)), samples.gains[cells[is_known]]
    is_open = ~is_known & (samples.axes["is_nominal"][axes] & (counts > 0))[owners]
    if is_open.any():
        places = starts_of(counts)[:-1] + 0.1 * (counts - 1)
        low_gains = np.interp(places, np.arange(len(gains)), gains[np.lexsort((gains, owners[is_known]))])
        overall = formulas["first_cell"][chosen[owners[is_open]]]
        samples.centres[cells[is_open]] = samples.centres[overall]
        samples.gains[cells[is_open]] = np.minimum(samples.gains[overall], low_gains[owners[is_open]])
    formulas[chosen] = grouped
    return formulas
