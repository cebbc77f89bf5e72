"""Keeps the scored rows that a caller may need: all, or those that may yet rank, or those that are flagged."""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Bools, Floats, Ints
from oddduck.udfs.columns.leaders import Leaders
from oddduck.udfs.models.table_model import TableModel


class Scored(NamedTuple):
    positions: Ints
    scores: Floats
    groups: Array
    severities: Array
    is_outlier: Bools

    def only(self, is_kept: Bools | Ints) -> "Scored":
        return Scored(*[np.asarray(each)[is_kept] for each in self])


class Shortlist:
    def __init__(self, model: TableModel, top: int | None, flagged_only: bool) -> None:
        self._flagged_only = flagged_only
        self._leaders = Leaders(top, len(model.thresholds)) if top else None
        self._parts = [
            Scored(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int32), np.empty(0, np.int8), np.empty(0, bool))
        ]
        self.rows_scored = np.zeros(len(model.thresholds), np.int64)  # in each group
        self.rows_flagged = 0

    def add(self, scored: Scored) -> None:
        _, scores, groups, _, is_flagged = scored
        self.rows_scored += np.bincount(groups[scores == scores], minlength=len(self.rows_scored))
        self.rows_flagged += int(np.count_nonzero(is_flagged))
        if self._flagged_only:
            scored = scored.only(is_flagged)
        if self._leaders:
            self._leaders.add(scored.scores, scored.groups)
            scored = scored.only(scored.scores >= self._leaders.cutoffs[scored.groups])
        self._parts.append(scored)

    def rows(self) -> Scored:
        return Scored(*map(np.concatenate, zip(*self._parts, strict=True)))
