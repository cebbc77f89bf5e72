"""A row that is far from the others over all columns. It orders the rows of which no other check speaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector.check import Cells, Check, Clause, Finding, Hit, Hits, Precedence, Proposal
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.reading import Texts
from oddduck.udfs.detector.evidence.overall.distance import (
    NEW_ROWS,
    OWN_ROWS,
    Distance,
    Settings,
    farthest_columns,
    fit,
    surprises,
)
from oddduck.udfs.detector.evidence.overall.inputs import Input, inputs_of, inputs_within_groups, matrix_of
from oddduck.udfs.detector.rows import Rows, Sample

NAME = "overall"
VERSION = 1
_MOST_NAMED = 3
_WORTH_NAMING = 0.5  # of what the farthest column adds to the distance


@dataclass(frozen=True, eq=False)
class Overall(Check):
    inputs: tuple[Input, ...]
    distance: Distance  # its columns are the inputs

    evidence = NAME
    precedence = Precedence.ROW

    def __post_init__(self) -> None:
        columns = self.distance.scales.columns
        if not len(columns) or columns.min() < 0 or columns.max() >= len(self.reads):
            raise ValueError("the overall distance reads a column that is not there")

    @cached_property
    def reads(self) -> Sequence[Feature]:
        return [each.feature for each in self.inputs]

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
        return rows.memo(self, lambda: matrix_of(self.inputs, rows))


@dataclass(frozen=True)
class _Proposal(Proposal):
    """The fit waits for the other checks, which know the bands of `per` groups and the columns that move with time."""

    sample: Rows
    settings: Settings
    has_groups: bool

    def new_summary(self) -> None:
        return None

    def measure(self, rows: Rows, summary: None) -> None:
        pass

    def settle(self, summary: None, earlier: Sequence[Check]) -> Sequence[Check]:
        moving = {feature for check in earlier for feature in check.moving}
        candidates = inputs_within_groups(earlier) if self.has_groups else inputs_of(self.sample)
        inputs = tuple(each for each in candidates if each.feature not in moving)
        distance = fit(matrix_of(inputs, self.sample), self.settings)
        return [Overall(inputs, distance)] if distance else []


CHECKS = (Overall,)


def propose(sample: Sample) -> Sequence[Proposal]:
    settings = NEW_ROWS if sample.purpose.for_new_rows else OWN_ROWS
    rows = sample.first(settings.rows)
    numbers = Rows(rows.features, rows.values, _no_texts)  # a proposal may be sent to other machines
    return [_Proposal(numbers, settings, has_groups=bool(sample.group))]


def _no_texts(index: int) -> Texts:
    raise LookupError("the overall distance reads no text")
