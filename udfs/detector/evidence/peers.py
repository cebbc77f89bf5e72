"""A value far from those of rows that are alike in one or two other columns: its customer's orders, its month."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddduck.udfs.detector.bands.check import unexpected
from oddduck.udfs.detector.bands.column_check import ColumnCheck, policy_for
from oddduck.udfs.detector.bands.contexts import Context, contexts_of
from oddduck.udfs.detector.bands.proposal import proposal_of
from oddduck.udfs.detector.calibrate import in_context
from oddduck.udfs.detector.check import Hit, Precedence, Proposal
from oddduck.udfs.detector.columns.axes import Ranges, is_period, short_number
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.columns.wording import spoken_list
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Sample

NAME = "peers"
VERSION = 1
_LEAST_NARROWING = 0.03  # peers that all but agree do not make every small difference an error
_FEWEST_VALUES = 12  # a column with no more holds classes rather than measurements
_MOST_KINDS = 64  # more classes are things, such as customers, and not kinds of entry
_QUANTILES = 50
_VALLEY = 20.0  # times as wide as the steps between quantiles nearby


@dataclass(frozen=True, eq=False)
class Peers(ColumnCheck):
    evidence = NAME
    precedence = Precedence.CONTEXT

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        given = spoken_list([each.name for each in self.reads[1:]])
        is_high = self.threshold(hit)[1] != (self.is_by_size and hit.row.value(self.feature) < 0)
        return unexpected(self.feature, is_high, given or "cluster", self.distance(hit))

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        return self.comparison(hit.row, hit.facts[1])


CHECKS = (Peers,)


def propose(sample: Sample) -> Sequence[Proposal]:
    proposals = [
        _proposal(sample, check, context)
        for check, contexts in sample.memo(NAME, lambda: _searched(sample)).items()
        for context in (*contexts, *_clusters(sample, check.feature))
    ]
    return [each for each in proposals if each]


def narrowings(sample: Sample) -> dict[Feature, float]:
    """The share of its spread that the best peer groups leave, for each column that has some."""
    found = sample.memo(NAME, lambda: _searched(sample))
    return {check.feature: contexts[0].narrowing for check, contexts in found.items() if contexts}


def is_predictable(sample: Sample, feature: Feature) -> bool:
    """Whether a value that is far from what the row predicts means anything.

    It does not for a coordinate, which is where a thing happens to be, for a code, or for one of a few classes.
    """
    hints = hints_of(feature.name)
    is_code = (hints.is_code or hints.is_key) and feature.decimals == 0 and not feature.reading.is_given
    has_many_values = sample.distinct_count(feature) > _FEWEST_VALUES
    return feature.is_measure and has_many_values and feature.spread > 0 and not (hints.degrees or is_code)


def _searched(sample: Sample) -> dict[Peers, list[Context]]:
    targets = [each for each in sample.features if is_predictable(sample, each) and _has_ends(sample, each)]
    # Values of both signs often have heavy tails only because their groups differ in spread.
    checks = [Peers(each, may_bend=each.is_mirrored or _is_positive(sample, each)) for each in targets]
    found = contexts_of(sample, [check.compute(sample) for check in checks], [check.reads for check in checks])
    return dict(zip(checks, found, strict=True))


def _proposal(sample: Sample, check: Peers, context: Context) -> Proposal | None:
    # Any customer may have a refund. Only a column such as the kind of entry says who must not.
    is_by_size = check.feature.is_mirrored and not _are_kinds(sample, context)
    check = replace(check, is_by_size=is_by_size, axes=context.axes)
    may_last = any(map(is_period, context.axes))  # a fault that lasts a while is a good part of its period
    policy = policy_for(check, sample, in_context(sample))._replace(spares_populations=not may_last)
    return proposal_of(check, sample, policy, max(context.narrowing, _LEAST_NARROWING))


def _is_positive(sample: Sample, feature: Feature) -> bool:
    ordered = sample.ordered(feature)
    return len(ordered) > 0 and ordered[len(ordered) // 50] >= 0


def _are_kinds(sample: Sample, context: Context) -> bool:
    return all(len(np.unique(axis.classes(sample))) <= _MOST_KINDS for axis in context.axes)


def _has_ends(sample: Sample, feature: Feature) -> bool:
    """Whether a column's values have two ends. If they go all around a circle, one just past the cut would seem far."""
    scale = feature.scale
    if not scale.period:
        return True
    from_cut = (sample.levels(feature) - scale.cut + scale.period / 2) % scale.period - scale.period / 2
    return not (np.abs(from_cut) < scale.period / 24).any()


def _clusters(sample: Sample, feature: Feature) -> list[Context]:
    """Find a column's own clusters, as peer groups that show a value lying between two."""
    ordered = sample.ordered(feature)
    if feature.scale.period or sample.group or len(ordered) < 4 * _QUANTILES:
        return []
    marks = ordered[np.arange(1, _QUANTILES) * len(ordered) // _QUANTILES]
    steps = np.diff(marks / 2)
    if not steps.all():  # values come from a short list
        return []
    valleys = 2 + np.flatnonzero(steps[2:-2] > _VALLEY * np.maximum(steps[:-4], steps[4:]))
    if not len(valleys):
        return []
    cuts = [short_number(marks[at] + 0.9 * steps[at], marks[at + 1] - 0.9 * steps[at]) for at in valleys]
    return [Context((Ranges(feature, np.array([-np.inf, *cuts, np.inf])),), 1 / _VALLEY)]
