"""Labels that are bound to be new, such as '2023-01', a batch's name or a release."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.check import NO_HITS, CellCheck, Check, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.axes import LATEST_TIME
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.evidence.gross import Gross
from oddduck.udfs.detector.evidence.keys.checks import MissingKey
from oddduck.udfs.detector.evidence.ranges import Range
from oddduck.udfs.detector.evidence.rarity import RareNull
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows, Sample

_ROWS_TRIED = 4096
_ROWS_READ = 20
_ERAS = 8
_LEAST_ERAS_WITH_NEWCOMERS = 2
_NEWCOMERS = 0.2  # of an era's rows, beyond those that have a new label by chance


@dataclass(frozen=True, eq=False)
class Passing(CellCheck):
    """Keeps other checks from expecting the values that a column had in training. It flags nothing itself."""

    evidence = "time"
    precedence = Precedence.CONTEXT
    needs_review = False

    @property
    def moving(self) -> Sequence[Feature]:
        return [self.feature]

    def amended(self, other: Check) -> Check | None:
        if other is self or other.precedence in (Precedence.CELL, Precedence.ROW) or other.reads[0] is not self.feature:
            return other
        if isinstance(other, Range):  # 202301 is far from 202212, but that of a plain year allows for decades
            return None if self.feature.role is Role.NUMBER and not hints_of(self.feature.name).is_year else other
        return other if isinstance(other, RareNull | MissingKey | Gross) else None

    def judge(self, rows: Rows) -> Hits:
        return NO_HITS

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        raise NotImplementedError

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        raise NotImplementedError


def passing_features(sample: Sample, time: Feature) -> list[Feature]:
    by_time = np.argsort(sample.values[time.index][:_ROWS_TRIED], stable=True)
    return [
        each
        for each in sample.features
        if each is not sample.group
        and (
            _names_year(sample, each, time)
            or (each.is_label and _keeps_changing(sample.values[each.index][:_ROWS_TRIED], by_time))
        )
    ]


def _names_year(sample: Sample, feature: Feature, time: Feature) -> bool:
    """Whether a column names its row's year, as 2022 and 'FY2022' do, and so is bound to change."""
    times = sample.values[time.index][:_ROWS_READ]
    if not (np.abs(times) < LATEST_TIME).all():
        return False
    years = times.astype("M8[s]").astype("M8[Y]").astype(np.int64) + 1970
    if not (feature.is_label and feature.kind is Kind.TEXT):
        # A year may come with its quarter, month or day, as in 202201.
        values = sample.values[feature.index][:_ROWS_READ]
        return feature.kind is Kind.INTEGER and any((values // shift == years).all() for shift in (1, 10, 100, 10_000))
    indices, distinct = sample.texts(feature)
    return all(index >= 0 and str(year) in distinct[index].as_py() for index, year in zip(indices, years, strict=False))


def _keeps_changing(codes: Floats, by_time: Ints) -> bool:
    """Whether later eras bring new labels, more than the sample's random order does."""
    beyond_chance = _newcomers(codes[by_time]) - _newcomers(codes)
    return bool(np.count_nonzero(beyond_chance > _NEWCOMERS) >= _LEAST_ERAS_WITH_NEWCOMERS)


def _newcomers(codes: Floats) -> Floats:
    """The share of each era's rows whose label no earlier era has."""
    eras = np.arange(len(codes)) * _ERAS // len(codes)
    _, first, labels = np.unique(codes, return_index=True, return_inverse=True)
    return np.bincount(eras, eras[first][labels] == eras, _ERAS) * _ERAS / len(codes)
