"""Fits a table's model: a sample proposes each detector's checks, and all rows decide them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from oddduck.udfs.arrays import Floats, read_only
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.check import FLAG_SCORE
from oddduck.udfs.detector.columns.explanation import FEWEST_PEERS
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.detector.columns.roles import features_of
from oddduck.udfs.detector.detector import Draft, Summaries, propose, quietly
from oddduck.udfs.detector.rows import Purpose, Sample
from oddduck.udfs.models.census import Census
from oddduck.udfs.models.drawing import Draw, Drawing
from oddduck.udfs.models.encoding import GROUP, Encoded
from oddduck.udfs.models.grouping import Grouping, grouping_of
from oddduck.udfs.models.passes import Passes
from oddduck.udfs.models.quotas import ScoreCounts
from oddduck.udfs.models.sampler import Drawn
from oddduck.udfs.models.table_model import TableModel
from oddduck.udfs.runtime.work import each


def fit(passes: Passes, census: Census, readings: Sequence[Reading], purpose: Purpose) -> TableModel:
    """Its flags are final, but its reasons lack their figures until it has `tallied` all rows."""
    census.check_group_count()
    grouping = grouping_of(*census.groups.items(), purpose.for_new_rows)
    drafts = _drafts(passes, census, Drawing(readings, grouping, purpose.seed), purpose)

    def start() -> Summaries:
        return Summaries([draft.new_summaries() for draft in drafts])

    summaries = passes.fold(start, partial(_measure, drafts, grouping))
    detectors = each(lambda pair: pair[0].settle(pair[1]), list(zip(drafts, summaries.parts, strict=True)))
    thresholds = np.full(len(grouping.judges), FLAG_SCORE)
    return TableModel(readings, list(census.survey.selection.per), grouping, detectors, thresholds)


def for_storing(passes: Passes, model: TableModel, rows: int, shares: float | Floats | None) -> TableModel:
    """With `shares`, of all groups or of each, thresholds are set so that so many of their rows lie above."""
    model = model.tallied(passes.fold(model.new_tallies, model.tally)).stored()
    if shares is None:
        return model
    counts = passes.fold(partial(ScoreCounts, model, rows), ScoreCounts.add)
    return replace(model, thresholds=counts.thresholds(shares))


def _drafts(passes: Passes, census: Census, drawing: Drawing, purpose: Purpose) -> list[Draft]:
    if not drawing.readings:
        return [Draft([], [])] * drawing.grouping.detector_count
    draw, screens = passes.draw(drawing)
    samples = list(enumerate(draw.samples(drawing, screens)))

    def draft(numbered: tuple[int, Drawn]) -> Draft:
        number, drawn = numbered
        sample = _sample(drawn, draw, census, drawing, purpose, has_groups=drawing.grouping.is_shared and not number)
        # A model of fewer rows would give them away.
        is_enough = drawn.population >= (FEWEST_PEERS if purpose.for_new_rows else 1)
        return propose(sample) if is_enough else Draft([replace(each, role=Role.EMPTY) for each in sample.features], [])

    return each(draft, samples, "fitting")


@quietly
def _sample(drawn: Drawn, draw: Draw, census: Census, drawing: Drawing, purpose: Purpose, has_groups: bool) -> Sample:
    readings = [*drawing.readings, GROUP] if has_groups else drawing.readings
    raw = [read_only(values) for values in drawn.values[: len(readings)]]
    tallies = [None if each is GROUP else census.survey.tallies[each.field] for each in readings]
    features = features_of(readings, raw, tallies, drawn.population - len(raw[0]), census.survey.rows)
    return Sample(
        features,
        raw,
        lambda index: draw.texts(index, raw[index]),
        drawn.population,
        purpose,
        tallies,
        features[-1] if has_groups else None,
    )


def _measure(drafts: Sequence[Draft], grouping: Grouping, summaries: Summaries, encoded: Encoded) -> None:
    for number, chosen in grouping.training(encoded, ~encoded.has_infinity if encoded.infinite else None):
        drafts[number].measure(encoded.rows(drafts[number].features, chosen), summaries.parts[number])
