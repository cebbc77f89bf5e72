"""A row that is far from the others over all columns. It orders the rows of which no other check speaks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector.check import Cells, Check, Clause, Finding, Hit, Hits, Precedence, Proposal, Settled
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.evidence.overall import inputs
from oddduck.udfs.detector.evidence.overall.distance import (
    NEW_ROWS,
    OWN_ROWS,
    Distance,
    farthest_columns,
    fit,
    surprises,
)
from oddduck.udfs.detector.evidence.overall.inputs import Rarities
from oddduck.udfs.detector.rows import Rows, Sample

NAME = "overall"
VERSION = 1
_MOST_NAMED = 3
_WORTH_NAMING = 0.5  # of what the farthest column adds to the distance


@dataclass(frozen=True, eq=False)
class Overall(Check):
    measures: tuple[Feature, ...]
    rarities: tuple[Rarities, ...]
    distance: Distance  # its columns are the measures, and then the rarities
    ignored: tuple[Feature, ...] = ()  # count as NULL

    evidence = NAME
    precedence = Precedence.ROW

    def __post_init__(self) -> None:
        columns = self.distance.scales.columns
        if not len(columns) or columns.min() < 0 or columns.max() >= len(self.reads):
            raise ValueError("the overall distance reads a column that is not there")

    @cached_property
    def reads(self) -> Sequence[Feature]:
        return [*self.measures, *(each.feature for each in self.rarities)]

    def judge(self, rows: Rows) -> Hits:
        return Hits(np.arange(rows.count), surprises(self.distance, self._values(rows)))

    def cells(self, hit: Hit) -> Cells:
        columns, gains = farthest_columns(self.distance, self._values(hit.row.rows)[:, hit.row.place])
        named = [*columns[:1], *columns[gains > _WORTH_NAMING * gains.max(initial=0)]]
        return Cells((), list(dict.fromkeys(self.reads[column] for column in named))[:_MOST_NAMED])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        return Finding(f"{NAME}: far from most rows", "the values are far from those of most rows")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        return Clause("Far from most rows overall")

    def _values(self, rows: Rows) -> Floats:
        def values() -> Floats:
            matrix = _matrix(rows, self.measures, self.rarities)
            matrix[[each in self.ignored for each in self.reads]] = np.nan
            return matrix

        return rows.memo(self, values)


@dataclass(frozen=True)
class _Proposal(Settled):
    check: Overall

    def settle(self, summary: None, earlier: Sequence[Check]) -> Sequence[Check]:
        moving = {feature for check in earlier for feature in check.moving}
        ignored = tuple(each for each in self.check.reads if each in moving)
        return [replace(self.check, ignored=ignored)] if len(ignored) < len(self.check.reads) else []


CHECKS = (Overall,)


def propose(sample: Sample) -> Sequence[Proposal]:
    settings = NEW_ROWS if sample.purpose.for_new_rows else OWN_ROWS
    rows = sample.first(settings.rows)
    features = [each for each in sample.features if each is not sample.group]
    measures = tuple(filter(inputs.has_magnitude, features))
    rarities = tuple(filter(None, (inputs.rarities(rows, each) for each in features)))
    distance = fit(_matrix(rows, measures, rarities), settings) if measures or rarities else None
    return [_Proposal(Overall(measures, rarities, distance))] if distance else []


def _matrix(rows: Rows, measures: Sequence[Feature], rarities: Sequence[Rarities]) -> Floats:
    return np.array([*(inputs.magnitudes(rows, each) for each in measures), *(each.of(rows) for each in rarities)])
