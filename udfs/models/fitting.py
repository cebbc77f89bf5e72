"""Fits a table's model in three passes over its rows: roles, counts and samples."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs import detector
from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.groups import Groups
from oddduck.udfs.columns.roles import Role, Use
from oddduck.udfs.columns.sampling import row_hashes, sample_rows
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.columns.survey import Survey
from oddduck.udfs.columns.tally import TextTally
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.models.encoding import Input, fingerprints, stacked, text_fingerprints
from oddduck.udfs.models.sampler import Sampler
from oddduck.udfs.models.table_model import GroupModel, TableModel
from oddduck.udfs.runtime.work import each

Passes = Callable[[], Iterable[Batch]]

MOST_GROUPS = 100_000
_MOST_SAMPLED_VALUES = 1 << 24  # over all groups
_LEAST_SAMPLE = 256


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
    uses = features_of(survey, plan.for_new_rows)
    if not uses and survey.rows and survey.selection.named is None:
        raise survey.nothing_to_judge()
    drawing = _Drawing(survey, uses, plan)
    for batch in passes():
        drawing.count(batch)
    for batch in passes():
        drawing.collect(batch)
    return drawing.model()


def features_of(survey: Survey, keep_constants: bool) -> list[Use]:
    uses = [use for use in survey.uses() if use.role in (Role.NUMBER, Role.CATEGORY, Role.KEY, Role.CONSTANT)]
    chosen = [use for use in uses if keep_constants or use.named or use.role is not Role.CONSTANT]
    return chosen or uses


def _is_category(use: Use) -> bool:
    return use.role is Role.KEY or not use.is_numeric


class _Drawing:
    """The samples of every group and, if asked for, of all groups together."""

    def __init__(self, survey: Survey, uses: Sequence[Use], plan: Plan) -> None:
        self._survey, self._uses, self._plan = survey, uses, plan
        self._groups = Groups()
        self._by_group = Sampler(survey.rows, len(uses))
        self._pooled = Sampler(survey.rows, len(uses)) if plan.for_new_rows and survey.selection.per else None
        self._seen: dict[int, list[pa.Array]] = {
            index: [] for index, use in enumerate(uses) if _is_category(use)
        }
        # Constants take no part in the draw, so keeping them changes no sample.
        varying = [index for index, use in enumerate(uses) if use.role is not Role.CONSTANT]
        self._hashed = varying or list(range(len(uses)))

    @property
    def _full_size(self) -> int:
        return detector.sample_size(max(len(self._hashed), 1))

    @property
    def _group_size(self) -> int:
        share = _MOST_SAMPLED_VALUES // max(len(self._hashed) * len(self._groups.numbers), 1)
        return (
            min(self._full_size, max(share, _LEAST_SAMPLE)) if self._survey.selection.per else self._full_size
        )

    def _read(self, batch: Batch) -> tuple[list[Floats], Ints, Words, Ints]:
        """The batch's values; then the rows that may judge others, their hashes and their groups."""
        values = [
            fingerprints(batch.columns[use.field])
            if _is_category(use)
            else use.numbers(batch.columns[use.field])
            for use in self._uses
        ]
        has_value, has_infinity = np.zeros(batch.rows, bool), np.zeros(batch.rows, bool)
        for index, feature in enumerate(values):
            if index in self._hashed[:1] or (not has_value.all() and index in self._hashed):
                has_value |= feature == feature
            has_infinity |= np.isinf(feature)
        rows = np.flatnonzero(has_value & ~has_infinity)
        hashes = row_hashes([values[index] for index in self._hashed] or [has_value * 0.0], self._plan.seed)
        return values, rows, hashes[rows], self._groups.of(batch.keys, batch.rows)[rows]

    def count(self, batch: Batch) -> None:
        _, _, hashes, groups = self._read(batch)
        if len(self._groups.numbers) > MOST_GROUPS:
            raise OddduckError(
                f"per gives more than {MOST_GROUPS:,} groups, and each needs a model of its own. Group more "
                "coarsely; a category that is left out of per still serves as a peer group."
            )
        self._by_group.count(hashes, groups)
        if self._pooled:
            self._pooled.count(hashes, np.zeros_like(groups))

    def collect(self, batch: Batch) -> None:
        values, rows, hashes, groups = self._read(batch)
        known = groups < len(self._by_group.populations)  # a volatile source may have changed since
        rows, hashes, groups = rows[known], hashes[known], groups[known]
        draws = [(self._by_group, groups, self._group_size)]
        draws += [(self._pooled, np.zeros_like(groups), self._full_size)] if self._pooled else []
        for sampler, numbers, size in draws:
            wanted = sampler.may_be_drawn(hashes, numbers, size)
            kept = rows[wanted]
            sampler.keep(hashes[wanted], numbers[wanted], stacked([each[kept] for each in values], len(kept)))
            for index, seen in self._seen.items():
                seen.append(batch.columns[self._uses[index].field].take(kept).distinct_texts()[1])

    def model(self) -> TableModel:
        samples = list(self._by_group.samples(self._group_size))
        populations = self._by_group.populations.tolist()
        if self._pooled and sum(populations):
            samples += self._pooled.samples(self._full_size)
            populations.append(sum(populations))
        inputs = [self._input(index) for index in range(len(self._uses))]
        for index in self._seen:
            _replace_fingerprints(inputs[index].vocabulary, [sample[index] for sample in samples])

        def fit_group(group: int) -> GroupModel | None:
            sample = samples[group]
            return self._fit_group(inputs, sample, populations[group]) if sample.size else None

        models = each(fit_group, range(len(samples)), "fitting")
        pooled = models.pop() if self._pooled and models else None
        groups = {key: model for key, model in zip(self._groups.keys, models, strict=False) if model}
        return TableModel(inputs, list(self._survey.selection.per), groups, pooled)

    def _input(self, index: int) -> Input:
        use = self._uses[index]
        if index not in self._seen:
            return Input(use.field, use.notation)
        tally = self._survey.tallies[use.field]
        every_value = tally.values if isinstance(tally, TextTally) else None
        known = self._seen[index] + ([] if every_value is None else [every_value])
        vocabulary = pc.unique(pa.chunked_array(known, pa.large_string())).sort()
        return Input(use.field, None, vocabulary, is_complete=every_value is not None)

    def _fit_group(self, inputs: Sequence[Input], sample: Floats, population: int) -> GroupModel:
        if sample.shape[1] == population:
            # Nothing was drawn, so not even the order may depend on the columns' units.
            order = sample_rows(_dense_ranks(sample[self._hashed]), population, self._plan.seed)
            sample = sample.take(order, axis=1)
        labels = {
            index: np.unique(sample[index][sample[index] >= 0]).astype(np.int64) for index in self._seen
        }
        features = [each.feature(labels.get(index)) for index, each in enumerate(inputs)]
        localised = GroupModel.localised(sample, labels)
        fitted = detector.fit(features, localised, population, self._plan.seed)
        model = GroupModel(fitted, labels, population, fitted.threshold)
        if self._plan.contamination is None:
            return model
        scores = np.sort(detector.score(fitted, localised))[::-1]
        flagged = quota(self._plan.contamination, len(scores))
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
