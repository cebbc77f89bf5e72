"""Labels that are bound to be new, such as '2023-01', a batch's name or a release."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.detector.check import NO_HITS, Check, Clause, Finding, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.evidence.rarity import RareLabel, UnseenLabel
from oddduck.udfs.detector.evidence.time.checks import LATEST_TIME
from oddduck.udfs.detector.rows import Rows, Sample

_ROWS_TRIED = 4096
_ROWS_READ = 20
_ERAS = 8
_LEAST_ERAS_WITH_NEWCOMERS = 2
_NEWCOMERS = 0.2  # of an era's rows, beyond those that have a new label by chance


@dataclass(frozen=True, eq=False)
class Passing(Check):
    """Flags nothing. It only keeps other checks from minding that a label is rare or new."""

    evidence = "time"

    feature: Feature

    @property
    def precedence(self) -> Precedence:
        return Precedence.CONTEXT

    @property
    def reads(self) -> Sequence[Feature]:
        return [self.feature]

    def supersedes(self, other: Check) -> bool:
        return isinstance(other, RareLabel | UnseenLabel) and other.feature is self.feature

    def judge(self, rows: Rows) -> Hits:
        return NO_HITS

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        raise NotImplementedError

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        raise NotImplementedError


def passing_features(sample: Sample, time: Feature) -> list[Feature]:
    by_time = np.argsort(sample.values[time.index][:_ROWS_TRIED], stable=True)
    labels = {each: sample.values[each.index][:_ROWS_TRIED] for each in sample.features if each.is_label}
    return [
        each for each, codes in labels.items() if _names_year(sample, each, time) or _keeps_changing(codes, by_time)
    ]


def _names_year(sample: Sample, label: Feature, time: Feature) -> bool:
    """As 'FY2022' does, which is bound to change though it has not yet."""
    times = sample.values[time.index][:_ROWS_READ]
    if label.kind is not Kind.TEXT or not (np.abs(times) < LATEST_TIME).all():
        return False
    indices, distinct = sample.texts(label)
    years = times.astype("M8[s]").astype("M8[Y]").astype(str)
    return all(index >= 0 and year in distinct[index].as_py() for index, year in zip(indices, years, strict=False))


def _keeps_changing(codes: Floats, by_time: Ints) -> bool:
    """Whether later eras bring new labels, more than the sample's random order does."""
    beyond_chance = _newcomers(codes[by_time]) - _newcomers(codes)
    return bool(np.count_nonzero(beyond_chance > _NEWCOMERS) >= _LEAST_ERAS_WITH_NEWCOMERS)


def _newcomers(codes: Floats) -> Floats:
    """For each era, the share of its rows whose label no earlier era has."""
    eras = np.arange(len(codes)) * _ERAS // len(codes)
    _, first, labels = np.unique(codes, return_index=True, return_inverse=True)
    return np.bincount(eras, eras[first][labels] == eras, _ERAS) * _ERAS / len(codes)
