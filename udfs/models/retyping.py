"""Lets a model judge text where it was fitted on numbers or dates, and the other way round.

One faulty cell turns a file's column into text, in the training rows or in the new ones.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.detector.check import Hit
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.detector.evidence.format.checks import Format
from oddduck.udfs.detector.evidence.format.flaws import Flaw
from oddduck.udfs.detector.evidence.format.patterns import READABLE
from oddduck.udfs.detector.findings import Clause
from oddduck.udfs.models.table_model import TableModel
from oddduck.udfs.profile.notations import plain_notation

# Stand-ins for the training rows with each flaw, which a typed column did not count. They make any flaw a rare one.
_ROWS = np.array([10_000 if flaw is Flaw.NONE else 1 for flaw in Flaw])


class _Unreadable(Format):
    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        return Clause(f"{hit.row.says(self.feature)}, which is not {self._noun}", self._noun)


def retyped(reading: Reading, found: Field) -> Reading:
    """How to read the column `found`, if only one of it and the model's is text."""
    if reading.is_hashed or reading.origin or reading.field.element:
        return reading
    if reading.notation and found.kind is not Kind.TEXT:
        fitted = Field(found.column, reading.notation.sql_type)
        is_alike = found.kind in (fitted.kind, reading.kind) or (found.kind, fitted.kind) == (Kind.INTEGER, Kind.NUMBER)
        return replace(reading, field=found, notation=None) if is_alike else reading
    if not reading.notation and found.kind is Kind.TEXT and (notation := plain_notation(reading.field)):
        return replace(reading, field=found, notation=notation)
    return reading


def with_readings(model: TableModel, readings: Sequence[Reading]) -> TableModel:
    """The model with these readings throughout, and a check of the cells in each column that has become text."""
    changed = {id(old): new for old, new in zip(model.readings, readings, strict=True) if new is not old}
    if not changed:
        return model
    texts = [new for new in changed.values() if new.notation]
    model = copy.deepcopy(model, memo=changed)  # which takes the new readings for copies of the old
    detectors = []
    for detector in model.detectors:
        features = [each for each in detector.features if each.reading in texts]
        checks = [
            _Unreadable(each, READABLE, (Flaw.BLANK, Flaw.MISSHAPEN), _ROWS, np.zeros(0, np.uint64))
            for each in features
        ]
        detectors.append(replace(detector, checks=[*detector.checks, *checks]))
    return replace(model, detectors=detectors)
