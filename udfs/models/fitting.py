"""Fits a table's model: a sample proposes each detector's checks, and all rows decide them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Floats, read_only
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.check import FLAG_SCORE
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.columns.privacy import with_private, with_secrets
from oddduck.udfs.detector.columns.reading import NO_TEXTS, Reading, Texts
from oddduck.udfs.detector.columns.roles import features_of
from oddduck.udfs.detector.decide.review import Review
from oddduck.udfs.detector.detector import Detector, Draft, propose, quietly
from oddduck.udfs.detector.evidence import infinity
from oddduck.udfs.detector.rows import Purpose, Sample
from oddduck.udfs.detector.summaries import Summaries
from oddduck.udfs.models.census import Census
from oddduck.udfs.models.drawing import Draw, Drawing
from oddduck.udfs.models.encoding import GROUP, Encoded
from oddduck.udfs.models.grouping import Grouping, grouping_of
from oddduck.udfs.models.passes import Passes
from oddduck.udfs.models.quotas import ScoreCounts
from oddduck.udfs.models.sampler import Drawn
from oddduck.udfs.models.table_model import TableModel
from oddduck.udfs.runtime.work import each


class _Drafted(NamedTuple):
    draft: Draft
    sample: Sample
    screened: Sample


def fit(passes: Passes, census: Census, readings: Sequence[Reading], purpose: Purpose) -> TableModel:
    """Fit a model. Its flags are final, but its reasons lack their figures until it has `tallied` all rows."""
    grouping = grouping_of(*census.groups.items(), purpose.for_new_rows)
    drafted = _drafts(passes, census, Drawing(readings, grouping, census.survey.rows), purpose)
    drafts, numbers = [each.draft for each in drafted], range(len(drafted))

    def new_summaries() -> Summaries:
        return Summaries([draft.new_summaries() for draft in drafts])

    summaries = passes.fold(new_summaries, partial(_measure, drafts, grouping)).parts
    detectors = each(lambda number: drafts[number].settle(summaries[number], drafted[number].screened), numbers)
    if any(check.needs_review for detector in detectors for check in detector.checks):
        reviews = passes.fold(
            lambda: Summaries([Review() for _ in numbers]), partial(_review, detectors, grouping)
        ).parts
        detectors = each(lambda number: detectors[number].reviewed(reviews[number], drafted[number].sample), numbers)
    thresholds = np.full(len(grouping.judges), FLAG_SCORE)
    return TableModel(readings, list(census.survey.selection.per), grouping, detectors, thresholds)


def for_storing(passes: Passes, model: TableModel, rows: int, shares: float | Floats | None) -> TableModel:
    """Make a model ready to store. With `shares`, thresholds are set so that those shares of rows lie above them."""
    model = model.tallied(passes.fold(model.new_tallies, model.tally)).stored()
    if shares is None:
        return model
    counts = passes.fold(partial(ScoreCounts, model, rows), ScoreCounts.add)
    return replace(model, thresholds=counts.thresholds(shares))


def _drafts(passes: Passes, census: Census, drawing: Drawing, purpose: Purpose) -> list[_Drafted]:
    if not drawing.readings:
        nothing = Sample([], [], lambda index: NO_TEXTS, 0, purpose, [], None)
        return [_Drafted(Draft([], []), nothing, nothing)] * drawing.grouping.detector_count
    draw, screens = passes.draw(drawing)
    samples = list(enumerate(draw.samples(drawing, screens)))

    def draft(numbered: tuple[int, Drawn]) -> _Drafted:
        number, drawn = numbered
        sample = _sample(drawn, draw, census, drawing, purpose, has_groups=drawing.grouping.is_shared and not number)
        # A model of fewer rows would give them away.
        if drawn.population >= (FEWEST_PEERS if purpose.for_new_rows else 1):
            draft, screened = propose(sample)
            return _Drafted(draft, sample, screened)
        unknown = [Feature(each.index, each.reading, Role.EMPTY) for each in sample.features]
        return _Drafted(Draft(unknown, [infinity.propose(sample)]), sample, sample)

    return each(draft, samples, "fitting")


@quietly
def _sample(drawn: Drawn, draw: Draw, census: Census, drawing: Drawing, purpose: Purpose, has_groups: bool) -> Sample:
    readings = [*drawing.readings, GROUP] if has_groups else drawing.readings
    raw = [read_only(values) for values in drawn.values[: len(readings)]]
    tallies = [None if each is GROUP else census.survey.tallies[each.field] for each in readings]
    features = features_of(readings, raw, tallies, drawn.population - len(raw[0]), census.survey.rows)

    def texts(index: int) -> Texts:
        return NO_TEXTS if readings[index] is GROUP else draw.texts(index, raw[index])

    features = with_secrets(features, raw, texts)
    if purpose.for_new_rows:
        features = with_private(features, raw)
    return Sample(features, raw, texts, drawn.population, purpose, tallies, features[-1] if has_groups else None)


def _measure(drafts: Sequence[Draft], grouping: Grouping, summaries: Summaries, encoded: Encoded) -> None:
    for number, chosen in grouping.training(encoded, ~encoded.has_infinity if encoded.infinite else None):
        drafts[number].measure(encoded.rows(drafts[number].features, chosen), summaries.parts[number])


def _review(detectors: Sequence[Detector], grouping: Grouping, reviews: Summaries, encoded: Encoded) -> None:
    for number, chosen in grouping.training(encoded):
        detectors[number].review(encoded.rows(detectors[number].features, chosen), reviews.parts[number])
