"""Asks whether a label accounts for some rows, as 'wholesale' does for large amounts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Bools, Floats

FEWEST_PEERS = 5  # a label of fewer rows is no population, and a stored model may not describe it
_PURITY = 0.6  # of a label's rows must be among them
_COVERAGE = 0.5  # of them must have such a label
_MOST_LABELS = 12  # a sentence has to list them


class Explanation(NamedTuple):
    place: int  # of the column, among those that were offered
    codes: Floats  # of its labels
    covered: int  # rows


def explanation_of(is_odd: Bools, label_columns: Iterable[Floats]) -> Explanation | None:
    """The column whose labels cover most of the odd rows, if they cover enough.

    >>> channel = np.array([1.0] * 90 + [2.0] * 10)
    >>> explanation_of(channel == 2, [np.arange(100.0) % 3, channel])
    Explanation(place=1, codes=array([2.]), covered=10)
    """
    odd = np.flatnonzero(is_odd)
    found = []
    for place, labels in enumerate(label_columns if len(odd) >= FEWEST_PEERS else ()):
        codes, among_odd = np.unique(labels[odd], return_counts=True)
        commonest = np.argsort(-among_odd, kind="stable")[:_MOST_LABELS]
        codes, among_odd = codes[commonest], among_odd[commonest]
        if among_odd.sum() < _COVERAGE * len(odd):
            continue
        totals = np.array([np.count_nonzero(labels == code) for code in codes])
        is_pure = (among_odd >= _PURITY * totals) & (totals >= FEWEST_PEERS)
        if among_odd[is_pure].sum() >= _COVERAGE * len(odd):
            found.append(Explanation(place, np.sort(codes[is_pure]), int(among_odd[is_pure].sum())))
    return max(found, key=lambda each: (each.covered, -len(each.codes)), default=None)
