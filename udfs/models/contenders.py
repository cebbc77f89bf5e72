"""Thins a stream of rows to those that may yet be among their group's best."""

import threading

import numpy as np
import pyarrow as pa

from oddduck.udfs.bridge.ranking import rank
from oddduck.udfs.columns.groups import by_group
from oddduck.udfs.models.scorer import Scorer


class Contenders:
    """Safe to call from several threads."""

    def __init__(self, scorer: Scorer, top: int) -> None:
        self._scorer, self._top = scorer, top
        group_count = len(scorer.model.models)
        self._lock = threading.Lock()
        self._cutoffs = np.zeros(group_count)
        self._groups, self._scores = [np.empty(0, np.int64)], [np.empty(0)]
        self._unsorted = 0
        self.rows_seen = 0
        self.rows_scored = np.zeros(group_count, np.int64)

    def __call__(self, rows: pa.StructArray) -> pa.Array:
        encoded = self._scorer.read(rows)
        scores, groups = self._scorer.model.score(encoded), encoded.groups
        with self._lock:
            self.rows_seen += len(rows)
            np.add.at(self.rows_scored, groups[scores == scores], 1)
            better = scores > self._cutoffs[groups]
            if better.any():
                self._groups.append(groups[better])
                self._scores.append(scores[better])
                self._unsorted += len(self._scores[-1])
                if self._unsorted > len(self._scores[0]):
                    self._raise_cutoffs()
            return pa.array(scores >= self._cutoffs[groups])

    def _raise_cutoffs(self) -> None:
        groups, scores = np.concatenate(self._groups), np.concatenate(self._scores)
        order, starts = by_group(groups, len(self._cutoffs))
        best = order[rank(scores[order], starts, self._top).rows]
        groups, scores = groups[best], scores[best]
        least = np.full(len(self._cutoffs), np.inf)
        np.minimum.at(least, groups, scores)
        is_full = np.bincount(groups, minlength=len(least)) >= self._top
        self._cutoffs[is_full] = least[is_full]
        self._groups, self._scores, self._unsorted = [groups], [scores], 0
