"""A row that does not follow from the one before it: a date out of step with its number, or periods that overlap.

A running total that falls is a matter for `time`, which knows the series.
"""

from collections.abc import Sequence

from oddduck.udfs.detector.check import Proposal, Settled
from oddduck.udfs.detector.evidence.sequence.overlaps import overlaps
from oddduck.udfs.detector.evidence.sequence.steps import out_of_step
from oddduck.udfs.detector.rows import Sample

NAME = "sequence"
VERSION = 1
CHECKS = ()  # a model judges each row alone


def propose(sample: Sample) -> Sequence[Proposal]:
    if sample.purpose.for_new_rows:
        return []
    return [*map(Settled, out_of_step(sample)), *overlaps(sample)]
