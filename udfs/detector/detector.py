"""The steps that all kinds of evidence take together: propose, measure, settle, review, judge and tally."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from oddduck.udfs.arrays import Bools
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.calibrate import onset_among
from oddduck.udfs.detector.check import Check, Hits, Precedence, Proposal, Unchecked
from oddduck.udfs.detector.columns.feature import FEWEST_FOR_RULES, Feature
from oddduck.udfs.detector.decide.events import Echoes, Overlaps
from oddduck.udfs.detector.decide.grading import graded
from oddduck.udfs.detector.decide.review import Review
from oddduck.udfs.detector.evidence import KINDS
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.detector.summaries import Summaries
from oddduck.udfs.runtime.work import checkpoint

# NaN stands for NULL throughout, and extreme values may overflow to infinity.
quietly = np.errstate(all="ignore")


@dataclass(frozen=True)
class Detector:
    features: Sequence[Feature]
    checks: Sequence[Check]
    echoes: Echoes = field(default_factory=Echoes)
    unchecked: Sequence[Unchecked] = ()

    @quietly
    def review(self, rows: Rows, review: Review) -> None:
        review.add(self.checks, rows)

    @quietly
    def reviewed(self, review: Review, sample: Sample) -> "Detector":
        return replace(self, checks=review.ruled(self.checks, sample))

    @quietly
    def judge(self, rows: Rows) -> list[Hits]:
        """Find each check's hits, with their severities."""
        return [graded(check, check.judge(rows), rows) for check in self.checks]

    def new_tallies(self) -> Summaries:
        return Summaries([Overlaps(), *(check.new_tally() for check in self.checks)])

    @quietly
    def tally(self, rows: Rows, hits: Sequence[Hits], is_flagged: Bools, tallies: Summaries) -> None:
        overlaps, *parts = tallies.parts
        overlaps.add(hits, rows.count)
        for check, part in zip(self.checks, parts, strict=True):
            if part is not None:
                check.tally(rows, is_flagged, part)

    def tallied(self, tallies: Summaries) -> "Detector":
        overlaps, *parts = tallies.parts
        checks = [
            check if part is None else check.tallied(part) for check, part in zip(self.checks, parts, strict=True)
        ]
        return replace(self, checks=checks, echoes=overlaps.echoes())

    def stored(self) -> "Detector":
        """The detector as a model may hold it."""
        return self._with([check.stored() for check in self.checks])

    def without(self, features: Collection[int]) -> "Detector":
        """Drop the checks that read these features. The overall distance takes them for NULL."""

        def is_kept(check: Check) -> bool:
            return check.precedence is Precedence.ROW or not any(each.index in features for each in check.reads)

        return self._with([check if is_kept(check) else None for check in self.checks])

    def _with(self, checks: Sequence[Check | None]) -> "Detector":
        kept = [place for place, check in enumerate(checks) if check]
        return replace(self, checks=[check for check in checks if check], echoes=self.echoes.among(kept))

    @cached_property
    def is_blank(self) -> bool:
        """Whether it has learned nothing, for want of rows."""
        return all(feature.role is Role.EMPTY for feature in self.features)

    @cached_property
    def onset(self) -> float:
        return onset_among(sum(check.is_fitted_to_context for check in self.checks))

    @cached_property
    def places(self) -> dict[Check, int]:
        return {check: place for place, check in enumerate(self.checks)}

    @cached_property
    def checks_of(self) -> dict[Feature, list[Check]]:
        """The checks that judge each column."""
        found: dict[Feature, list[Check]] = {feature: [] for feature in self.features}
        for check in self.checks:
            for feature in check.reads[:1]:
                found[feature].append(check)
        return found


@dataclass(frozen=True)
class Draft:
    """A detector whose checks have yet to be measured on all rows."""

    features: Sequence[Feature]
    proposals: Sequence[Sequence[Proposal]]  # of each kind

    def new_summaries(self) -> Summaries:
        return Summaries([proposal.new_summary() for of_kind in self.proposals for proposal in of_kind])

    @quietly
    def measure(self, rows: Rows, summaries: Summaries) -> None:
        parts = iter(summaries.parts)
        for of_kind in self.proposals:
            checkpoint()
            for proposal in of_kind:
                if (summary := next(parts)) is not None:
                    proposal.measure(rows, summary)
            rows = rows.without(_screened(of_kind, rows))

    @quietly
    def settle(self, summaries: Summaries, sample: Sample) -> Detector:
        parts = iter(summaries.parts)
        checks: list[Check] = []
        unchecked = list(_out_of_reach(sample))
        for of_kind in self.proposals:
            checkpoint()
            outcomes = [each for proposal in of_kind for each in proposal.settle(next(parts), sample, checks)]
            checks += [each for each in outcomes if isinstance(each, Check)]
            unchecked += [each for each in outcomes if isinstance(each, Unchecked)]
        for knowing in [check for check in checks if check.moving]:
            checks = list(filter(None, map(knowing.amended, checks)))
        return Detector(self.features, checks, unchecked=unchecked)


@quietly
def propose(sample: Sample) -> tuple[Draft, Sample]:
    """Draft a detector. The sample comes back without the cells that the proposals screen."""
    proposals = []
    for kind in KINDS:
        checkpoint()
        proposals.append(kind.propose(sample))
        sample = sample.without(_screened(proposals[-1], sample))
    return Draft(sample.features, proposals), sample


def _out_of_reach(sample: Sample) -> Iterator[Unchecked]:
    """What the number of rows, or of `per` groups, rules out for all kinds."""
    if sample.population < FEWEST_FOR_RULES:
        why = f"it takes {FEWEST_FOR_RULES} rows to learn a format or a relation between columns"
        yield Unchecked("rules among few rows", why)
    if sample.group:
        why = "there are so many groups that only the relations which they share are sought"
        yield Unchecked("relations of single groups", why)


def _screened(proposals: Sequence[Proposal], rows: Rows) -> dict[Feature, Bools]:
    return {feature: cells for proposal in proposals for feature, cells in proposal.screen(rows).items()}
