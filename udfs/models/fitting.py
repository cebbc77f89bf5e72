"""Fits a table's model in three passes over its rows: roles, counts and samples."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs import detector
from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.groups import Groups
from oddduck.udfs.columns.roles import Role, Use
from oddduck.udfs.columns.sampling import sample_rows
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.columns.survey import Survey
from oddduck.udfs.columns.tally import Tally, TextTally
from oddduck.udfs.models.drawing import Drawing, Drawn
from oddduck.udfs.models.encoding import Input, text_fingerprints
from oddduck.udfs.models.sampler import Screen, Sketch
from oddduck.udfs.models.table_model import GroupModel, TableModel
from oddduck.udfs.runtime.work import each, streamed

Passes = Callable[[], Iterable[Batch]]


@dataclass(frozen=True)
class Plan:
    seed: int
    for_new_rows: bool  # keep constants, and a model of all groups together for groups not seen yet
    contamination: float | None = None  # set each threshold so that this share of its sample lies above


def surveyed(passes: Passes, selection: Selection) -> Survey:
    survey = Survey(selection)
    for batch in passes():
        survey.add(batch)
    return survey


def fit(passes: Passes, survey: Survey, plan: Plan) -> TableModel:
    drawing = drawing_for(survey, plan, Groups())
    sketches = [Sketch(survey.rows) for _ in drawing.sizes]
    for read in streamed(drawing.read, passes()):
        for sketch, groups in zip(sketches, read.draws, strict=True):
            sketch.count(read.hashes, groups)
    drawn = Drawn(drawing)
    for _ in streamed(lambda batch: drawn.add(drawing.read(batch), drawing, sketches), passes()):
        pass
    return model_of(survey, plan, drawing, sketches, drawn)


def drawing_for(survey: Survey, plan: Plan, groups: Groups) -> Drawing:
    uses = features_of(survey, plan.for_new_rows)
    if not uses and survey.rows and survey.selection.named is None:
        raise survey.nothing_to_judge()
    return Drawing(uses, groups, plan.seed, pools=plan.for_new_rows and bool(survey.selection.per))


def features_of(survey: Survey, keep_constants: bool) -> list[Use]:
    uses = [use for use in survey.uses() if use.role in (Role.NUMBER, Role.CATEGORY, Role.KEY, Role.CONSTANT)]
    chosen = [use for use in uses if keep_constants or use.named or use.role is not Role.CONSTANT]
    return chosen or uses


def model_of(survey: Survey, plan: Plan, drawing: Drawing, screens: Sequence[Screen], drawn: Drawn) -> TableModel:
    samples = drawn.samples(screens)
    populations = [population for screen in screens for population in screen.populations.tolist()]
    inputs = [Input(use.field, use.notation) for use in drawing.uses]
    for index, texts in drawn.texts.items():
        features = [sample[index] for sample in samples]
        inputs[index] = _category(survey.tallies[inputs[index].field], texts, features)
        _replace_fingerprints(inputs[index].vocabulary, features)

    def fit_group(group: int) -> GroupModel | None:
        sample = samples[group]
        return _fit_group(plan, drawing, inputs, sample, populations[group]) if sample.size else None

    models = each(fit_group, range(len(samples)), "fitting")
    pooled = models.pop() if drawing.pools and models else None
    groups = {key: model for key, model in zip(drawing.groups.keys, models, strict=False) if model}
    return TableModel(inputs, list(survey.selection.per), groups, pooled)


def _category(tally: Tally, texts: Sequence[pa.Array], features: Sequence[Floats]) -> Input:
    """Its vocabulary has every training value, or else just the sampled ones, whatever the screen."""
    every_value = tally.values if isinstance(tally, TextTally) else None
    known = pc.unique(pa.chunked_array(texts if every_value is None else [*texts, every_value], pa.large_string()))
    if every_value is None and features:
        known = known.filter(np.isin(text_fingerprints(known), np.concatenate(features)))
    return Input(tally.field, None, known.sort(), is_complete=every_value is not None)


def _fit_group(plan: Plan, drawing: Drawing, inputs: Sequence[Input], sample: Floats, population: int) -> GroupModel:
    if sample.shape[1] == population:
        # Nothing was drawn, so not even the order may depend on the columns' units.
        order = sample_rows(_dense_ranks(sample[drawing.hashed]), population, plan.seed)
        sample = sample.take(order, axis=1)
    labels = {index: np.unique(sample[index][sample[index] >= 0]).astype(np.int64) for index in drawing.categories}
    features = [each.feature(labels.get(index)) for index, each in enumerate(inputs)]
    localised = GroupModel.localised(sample, labels)
    fitted = detector.fit(features, localised, population, plan.seed)
    model = GroupModel(fitted, labels, population, fitted.threshold)
    if plan.contamination is None:
        return model
    scores = np.sort(detector.score(fitted, localised))[::-1]
    flagged = quota(plan.contamination, len(scores))
    return replace(model, threshold=float(scores[flagged]) if flagged < len(scores) else 0.0)


def quota(contamination: float, rows: int | Ints) -> Ints:
    return np.floor(contamination * np.asarray(rows) + 0.5).astype(np.int64)


def _replace_fingerprints(vocabulary: pa.Array, features: Iterable[Floats]) -> None:
    """Put each value's index in the vocabulary in place of its fingerprint."""
    known = text_fingerprints(vocabulary)
    order = np.argsort(known)
    ordered = known[order]
    for feature in features:
        present = feature == feature
        feature[present] = order[np.searchsorted(ordered, feature[present])]


def _dense_ranks(values: Floats) -> Floats:
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    steps = np.cumulative_sum(ordered[:, 1:] > ordered[:, :-1], axis=1, include_initial=True)
    ranks = np.empty_like(values)
    np.put_along_axis(ranks, order, np.where(np.isnan(ordered), np.nan, steps), axis=1)
    return ranks
