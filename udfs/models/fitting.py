"""Fits a table's model in three passes over its rows: roles, counts and samples."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs import detector
from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.bridge.replay import Replay
from oddduck.udfs.columns.groups import Groups, Key
from oddduck.udfs.columns.roles import Role, Use
from oddduck.udfs.columns.sampling import row_hashes, shuffled
from oddduck.udfs.columns.survey import Survey
from oddduck.udfs.columns.tally import Tally, TextTally
from oddduck.udfs.detector import Models
from oddduck.udfs.detector.ragged import starts_of
from oddduck.udfs.models.drawing import Drawing, Drawn
from oddduck.udfs.models.encoding import Input, text_fingerprints
from oddduck.udfs.models.sampler import Screen, Sketch
from oddduck.udfs.models.table_model import TableModel
from oddduck.udfs.runtime.work import each, spans, streamed


@dataclass(frozen=True)
class Plan:
    seed: int
    for_new_rows: bool  # keep constants, and a model of all groups together for groups not seen yet
    ignores_groups: bool = False
    contamination: float | None = None  # set each threshold so that this share of its sample lies above


def fit(rows: Replay, survey: Survey, plan: Plan) -> TableModel:
    drawing = drawing_for(survey, plan, Groups())
    sketches, held = [Sketch(survey.rows) for _ in drawing.sizes], []
    for read in streamed(drawing.read, rows):
        for sketch, groups in zip(sketches, read.draws, strict=True):
            sketch.count(read.hashes, groups)
        held += [read] * rows.is_held
    drawn = Drawn(drawing)
    if rows.is_held:
        each(lambda read: drawn.add(read, drawing, sketches), held)
        held.clear()
    else:
        deque(streamed(lambda batch: drawn.add(drawing.read(batch), drawing, sketches), rows), maxlen=0)
    return model_of(survey, plan, drawing, sketches, drawn)


def drawing_for(survey: Survey, plan: Plan, groups: Groups) -> Drawing:
    uses = features_of(survey, plan.for_new_rows)
    if not uses and survey.rows and survey.selection.named is None:
        raise survey.nothing_to_judge()
    return Drawing(
        uses,
        groups,
        plan.seed,
        pools=plan.for_new_rows and bool(survey.selection.per),
        has_keys=not plan.ignores_groups,
    )


def features_of(survey: Survey, keep_constants: bool) -> list[Use]:
    uses = [use for use in survey.uses() if use.role in (Role.NUMBER, Role.CATEGORY, Role.KEY, Role.CONSTANT)]
    chosen = [use for use in uses if keep_constants or use.named or use.role is not Role.CONSTANT]
    return chosen or uses


def model_of(survey: Survey, plan: Plan, drawing: Drawing, screens: Sequence[Screen], drawn: Drawn) -> TableModel:
    samples = drawn.samples(screens)
    inputs = [Input(use.field, use.notation) for use in drawing.uses]
    for index, texts in drawn.texts.items():
        inputs[index] = _category(survey.tallies[inputs[index].field], texts, samples.values[index, samples.rows])
        _replace_fingerprints(inputs[index].vocabulary, samples.values[index])
    features, starts = [each.feature() for each in inputs], starts_of(samples.sizes)

    def fit_stack(groups: Ints) -> tuple[Models, Floats]:
        rows = samples.rows[starts[groups, None] + np.arange(samples.sizes[groups[0]])]
        values = samples.values.take(rows, axis=1)
        if (is_whole := samples.populations[groups] == rows.shape[1]).any():
            values[:, is_whole] = _in_unitless_order(values[:, is_whole], drawing.hashed, plan.seed)
        models = detector.fit(features, values.swapaxes(0, 1), samples.populations[groups], plan.seed)
        if plan.contamination is None:
            return models, models.thresholds
        return models, _thresholds(models, values, plan.contamination)

    keys = drawing.groups.keys
    order = _fitting_order(keys, samples.sizes)
    fitted = each(fit_stack, _stacks(order, samples.sizes[order], len(features)), "fitting")
    return TableModel(
        inputs,
        list(survey.selection.per),
        [keys[group] for group in order.tolist() if group < len(keys)],
        Models.joined(features, [models for models, _ in fitted]),
        np.concatenate([np.empty(0), *(thresholds for _, thresholds in fitted)]),
    )


def quota(contamination: float, rows: int | Ints) -> Ints:
    return np.floor(contamination * np.asarray(rows) + 0.5).astype(np.int64)


def _category(tally: Tally, texts: Sequence[pa.Array], fingerprints: Floats) -> Input:
    """Its vocabulary has every training value, or else just the sampled ones, whatever the screen."""
    every_value = tally.values if isinstance(tally, TextTally) else None
    known = pc.unique(pa.chunked_array(texts if every_value is None else [*texts, every_value], pa.large_string()))
    if every_value is None:
        known = known.filter(np.isin(text_fingerprints(known), fingerprints))
    return Input(tally.field, None, known.sort(), is_complete=every_value is not None)


def _replace_fingerprints(vocabulary: pa.Array, feature: Floats) -> None:
    """Put each value's index in the vocabulary in place of its fingerprint."""
    feature[:] = pc.index_in(pa.array(feature), pa.array(text_fingerprints(vocabulary))).to_numpy(zero_copy_only=False)


def _fitting_order(keys: Sequence[Key], sizes: Ints) -> Ints:
    """The groups that have a sample, by its size and then by key; and last the pool of all rows, if any."""
    sortable = [[(value is None, value) for value in key] for key in keys[: len(sizes)]]
    by_key = np.array(sorted(range(len(sortable)), key=sortable.__getitem__), np.int64)
    order = np.append(by_key[np.argsort(sizes[by_key], kind="stable")], np.arange(len(by_key), len(sizes)))
    return order[sizes[order] > 0]


def _stacks(order: Ints, sizes: Ints, feature_count: int) -> list[Ints]:
    starts = [*np.flatnonzero(np.diff(sizes, prepend=0)).tolist(), len(order)]
    return [
        order[start:stop][slice(*span)]
        for start, stop in pairwise(starts)
        for span in spans(stop - start, detector.stack_size(feature_count, int(sizes[start])))
    ]


def _in_unitless_order(values: Floats, features: list[int], seed: int) -> Floats:
    """Where nothing was drawn, not even the order of the rows of [feature, group, row] may depend on units."""

    def dense_ranks(feature: Floats) -> Floats:
        order, ranks = np.argsort(np.fmin(feature, np.inf)), np.empty(feature.size)  # NaN would slow the sort
        order += np.arange(0, feature.size, feature.shape[1])[:, None]
        ordered = feature.take(order)
        steps = np.cumulative_sum(ordered[:, 1:] > ordered[:, :-1], axis=1, include_initial=True)
        ranks[order] = np.where(np.isnan(ordered), np.nan, steps)
        return ranks

    groups, rows = values.shape[1:]
    hashes = row_hashes(each(dense_ranks, [values[feature] for feature in features]), seed)
    order = shuffled(hashes.reshape(groups, rows)) + rows * np.arange(groups)[:, None]
    return values.reshape(len(values), -1).take(order, axis=1)


def _thresholds(models: Models, values: Floats, contamination: float) -> Floats:
    """`values` is [feature, model, row]."""
    features, count, rows = values.shape
    scores = detector.score(models, values.reshape(features, -1), np.arange(count).repeat(rows))
    flagged = quota(contamination, rows)
    return np.sort(scores.reshape(count, rows))[:, -1 - flagged] if flagged < rows else np.zeros(count)
