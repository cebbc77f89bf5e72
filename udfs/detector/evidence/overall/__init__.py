"""A row that is far from the others over all columns. It orders the rows of which no other check speaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector.check import Cells, Check, Hit, Hits, Precedence, Proposal, Settlement
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.evidence.overall.distance import (
    NEW_ROWS,
    OWN_ROWS,
    Distance,
    farthest_columns,
    fit,
    surprises,
)
from oddduck.udfs.detector.evidence.overall.inputs import Input, Rarity, inputs_of, inputs_within_groups, matrix_of
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Rows, Sample

NAME = "overall"
VERSION = 1
_MOST_NAMED = 3
_BLOCK_ROWS = 64  # their far columns are found together, at little more than the cost of one row's
_WORTH_NAMING = 0.5  # of what the farthest column adds to the distance


@dataclass(frozen=True, eq=False)
class Overall(Check):
    inputs: tuple[Input, ...]
    distance: Distance  # its columns are the inputs

    evidence = NAME
    precedence = Precedence.ROW
    needs_review = False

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
        rows, (block, place) = hit.row.rows, divmod(hit.row.place, _BLOCK_ROWS)
        named = rows.memo((self, block), lambda: self._far_inputs(rows, block * _BLOCK_ROWS))[place]
        return Cells((), list(dict.fromkeys(self.reads[each] for each in named))[:_MOST_NAMED])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        return Finding(f"{NAME}: far from most rows", "the values are far from those of most rows")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        return Clause("Far from most rows overall")

    def _far_inputs(self, rows: Rows, start: int) -> list[list[int]]:
        """List the inputs that make each row of a block far. The farthest is named even if the row is ordinary."""
        columns, gains = farthest_columns(self.distance, self._values(rows)[:, start : start + _BLOCK_ROWS])
        is_named = gains >= np.minimum(_WORTH_NAMING * gains[:, :1], gains[:, :1])
        return [list(compress(*each)) for each in zip(columns.tolist(), is_named.tolist(), strict=True)]

    def _values(self, rows: Rows) -> Floats:
        return rows.memo(self, lambda: matrix_of(self.inputs, rows))


@dataclass(frozen=True)
class _Proposal(Proposal):
    """Fits the distance last, since other checks know the bands of `per` groups and the columns that move with time."""

    def settle(self, summary: None, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        settings = NEW_ROWS if sample.purpose.for_new_rows else OWN_ROWS
        rows = sample.first(settings.rows)
        moving = {feature for check in earlier for feature in check.moving}
        candidates = inputs_within_groups(earlier) if sample.group else inputs_of(rows)
        inputs = tuple(each for each in candidates if each.feature not in moving and not _would_leak(each))
        distance = fit(matrix_of(inputs, rows), settings)
        return [Overall(inputs, distance)] if distance else []


CHECKS = (Overall,)


def propose(sample: Sample) -> Sequence[Proposal]:
    return [_Proposal()]


def _would_leak(each: Input) -> bool:
    """Whether a model would reveal a private number. A reference point averages a few rows, maybe all one person's."""
    return each.feature.is_private and not isinstance(each, Rarity)
