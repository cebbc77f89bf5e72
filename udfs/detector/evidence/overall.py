"""A row that is far from the others over all columns. It orders the rows of which no other check speaks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.detector.check import (
    FLAG_SCORE,
    Cells,
    Check,
    Clause,
    Finding,
    Hit,
    Hits,
    Precedence,
    Proposal,
    Settled,
)
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.rows import Rows, Sample, sorted_values

NAME = "overall"
VERSION = 1


@dataclass(frozen=True, eq=False)
class Overall(Check):
    features: tuple[Feature, ...]
    centres: Floats
    spreads: Floats

    evidence = NAME
    precedence = Precedence.ROW

    @property
    def reads(self) -> Sequence[Feature]:
        return self.features

    def judge(self, rows: Rows) -> Hits:
        levels = np.array([rows.levels(each) for each in self.features])
        sizes = np.nan_to_num(np.abs((levels - self.centres[:, None]) / self.spreads[:, None])).clip(0, 1e9)
        distances = 0.1 + np.square(sizes).mean(axis=0)
        return Hits(np.arange(rows.count), FLAG_SCORE * distances / (distances + 8), (sizes.argmax(axis=0),))

    def cells(self, hit: Hit) -> Cells:
        return Cells((), [self.features[hit.facts[0]]])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        return Finding(f"{NAME}: far from most rows", "the values are far from those of most rows")

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        return Clause("Far from most rows overall")


CHECKS = (Overall,)


def propose(sample: Sample) -> Sequence[Proposal]:
    ordered = {each: sorted_values(sample.levels(each)) for each in sample.features if each.is_measure}
    ordered = {each: values for each, values in ordered.items() if len(values) and values[0] < values[-1]}
    centres = np.array([np.median(values) for values in ordered.values()])
    spreads = np.array([np.abs(values - np.median(values)).mean() for values in ordered.values()])
    return [Settled(Overall(tuple(ordered), centres, spreads))] if ordered else []
