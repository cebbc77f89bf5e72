"""Draws a sample for each detector from batches, by priority sampling."""

import threading
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.columns.roles import UNUSED_ROLES, Role
from oddduck.udfs.columns.sampling import row_hashes, shuffled
from oddduck.udfs.detector.columns.reading import Reading, Texts
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.grouping import Grouping
from oddduck.udfs.models.sampler import Drawn, Sampler, Screen
from oddduck.udfs.runtime.work import spans

_MOST_VALUES, _LEAST_ROWS, _MOST_ROWS = 1 << 20, 2048, 32_768  # of one sample
_LONGEST_TEXT = 200  # characters that a sample keeps of a label
_keeping = threading.Lock()  # not in Draw, which Spark pickles
_RANKED_AT_ONCE = 8  # columns, which mostly tell all rows apart


class Priorities(NamedTuple):
    """The rows of a batch that enter one draw, with the hashes that give their priorities."""

    rows: Ints
    hashes: Words
    groups: Ints  # each has a sample of its own


class Drawing:
    """The plan of up to two draws: one within each group that has its own detector, and one of all rows."""

    def __init__(self, readings: Sequence[Reading], grouping: Grouping, rows: int) -> None:
        self.readings, self.grouping, self.rows = readings, grouping, rows
        # Constants take no part in the draw, so keeping them changes no sample.
        varying = [index for index, each in enumerate(readings) if each.role is not Role.CONSTANT]
        self.hashed = varying or list(range(len(readings)))
        self.size = min(max(_MOST_VALUES // max(len(self.hashed), 1), _LEAST_ROWS), _MOST_ROWS)
        self._draws_within = not grouping.is_shared and len(grouping.keys) > 0
        self._draws_all = grouping.is_shared or grouping.has_pool
        self.group_counts = [len(grouping.keys)] * self._draws_within + [1] * self._draws_all

    def priorities(self, encoded: Encoded) -> list[Priorities]:
        """Enter a batch's rows in each draw. A row with no value, or with an infinite one, takes no part."""
        rows = np.flatnonzero(encoded.has_value & ~encoded.has_infinity)
        values = [encoded.values[index] for index in self.hashed]
        found = []
        if self._draws_within:
            groups = self.grouping.groups_of(encoded)
            known = rows[groups[rows] < len(self.grouping.keys)] if encoded.batch.keys else rows
            found.append(Priorities(known, row_hashes(values, 0)[known], groups[known]))
        if self._draws_all:
            hashes = row_hashes([*values, encoded.keys.astype(np.float64)], 0)
            found.append(Priorities(rows, hashes[rows], np.zeros(len(rows), np.int64)))
        return found


class Draw:
    """The rows that got through the screens of the draws, with the texts of their labels."""

    def __init__(self, drawing: Drawing) -> None:
        self.samplers = [Sampler(len(drawing.readings) + 1) for _ in drawing.group_counts]
        self._labels: dict[int, list[pa.RecordBatch]] = {
            index: [] for index, each in enumerate(drawing.readings) if each.is_hashed
        }

    def add(self, encoded: Encoded, priorities: Sequence[Priorities], screens: Sequence[Screen], size: int) -> None:
        """Keep the rows of a batch that pass the screens. It is safe to call from several threads."""
        for sampler, screen, (rows, hashes, groups) in zip(self.samplers, screens, priorities, strict=True):
            wanted = np.flatnonzero(screen.may_be_drawn(hashes, groups, size))
            kept = rows[wanted]
            matrix = np.array([each[kept] for each in (*encoded.values, encoded.keys)], np.float64)
            with _keeping:
                sampler.keep(hashes[wanted], groups[wanted], np.ones(len(kept), np.int64), matrix)
            for index, labels in self._labels.items():
                labels.append(_labels_at(encoded, index, kept))

    def merge(self, other: Self) -> None:
        """Take in what other rows gave under the same drawing and screens."""
        for sampler, more in zip(self.samplers, other.samplers, strict=True):
            sampler.merge(more)
        for index, labels in self._labels.items():
            labels += other._labels[index]

    def samples(self, drawing: Drawing, screens: Sequence[Screen]) -> list[Drawn]:
        """Draw the sample of each detector. A sample's last feature is each row's group."""
        pairs = zip(self.samplers, screens, strict=True)
        samples = [each for sampler, screen in pairs for each in sampler.samples(drawing.size, screen.populations)]
        samples = [_in_unitless_order(each, drawing) for each in samples]
        return samples * (1 + (drawing.grouping.is_shared and drawing.grouping.has_pool))

    def texts(self, index: int, codes: Floats) -> Texts:
        """The texts of a feature that has these codes in a sample."""
        labels = pa.concat_batches(self._labels[index])
        distinct, indices = np.unique(codes, return_inverse=True)
        places = pc.index_in(pa.array(distinct[distinct == distinct]), labels["code"])
        return Texts(np.where(codes == codes, indices, -1), labels["text"].take(places))


def _labels_at(encoded: Encoded, index: int, rows: Ints) -> pa.RecordBatch:
    codes, first = np.unique(encoded.values[index][rows], return_index=True)
    texts = encoded.column(index).take(rows[first]).texts()
    return pa.record_batch({"code": codes, "text": pc.utf8_slice_codeunits(texts, 0, _LONGEST_TEXT)})


def _in_unitless_order(sample: Drawn, drawing: Drawing) -> Drawn:
    """Shuffle a sample of all rows by their ranks, so that not even the order of its rows depends on units."""
    values, population = sample
    if not 0 < population == values.shape[1]:
        return sample
    features = [values[-1]] if drawing.grouping.is_shared else []
    scored = [index for index in drawing.hashed if drawing.readings[index].role not in UNUSED_ROLES] or drawing.hashed
    for start, stop in spans(len(scored), _RANKED_AT_ONCE):
        for index in scored[start:stop]:
            reading = drawing.readings[index]
            is_label = reading.is_hashed or reading.role in (Role.KEY, Role.IDENTIFIER)
            features.append(values[index] if is_label else _dense_ranks(values[index]))
        hashes = row_hashes(features, 0)
        if np.diff(np.sort(hashes)).all():
            break
        features = [hashes.view(np.int64).astype(float)]
    return Drawn(values.take(shuffled(hashes), axis=1), population)


def _dense_ranks(values: Floats) -> Floats:
    order, ranks = np.argsort(np.fmin(values, np.inf)), np.empty(len(values))  # NaN would slow the sort
    ordered = values[order]
    steps = np.cumulative_sum(ordered[1:] > ordered[:-1], include_initial=True)
    ranks[order] = np.where(np.isnan(ordered), np.nan, steps)
    return ranks
