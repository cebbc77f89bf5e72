"""Thins a stream of rows to those that may yet be among their group's best."""

import threading

import numpy as np
import pyarrow as pa

from oddduck.udfs.columns.leaders import Leaders
from oddduck.udfs.models.scorer import Scorer


class Contenders:
    """Safe to call from several threads."""

    def __init__(self, scorer: Scorer, top: int) -> None:
        self._scorer = scorer
        group_count = scorer.model.group_count
        self._lock = threading.Lock()
        self._leaders = Leaders(top, group_count)
        self.rows_seen = 0
        self.rows_scored = np.zeros(group_count, np.int64)

    def __call__(self, rows: pa.StructArray) -> pa.Array:
        encoded = self._scorer.read(rows)
        scores, groups = self._scorer.model.score(encoded), encoded.groups
        with self._lock:
            self.rows_seen += len(rows)
            np.add.at(self.rows_scored, groups[scores == scores], 1)
            self._leaders.add(scores, groups)
            return pa.array(scores >= self._leaders.cutoffs[groups])
