"""Opens a model of format 1, which holds a sample of each group's training rows, by fitting again from those."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.batch import Batch
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.columns.selection import Selection
from oddduck.udfs.detector.check import Check
from oddduck.udfs.detector.columns.reading import Reading, label_codes
from oddduck.udfs.detector.columns.wording import Wording
from oddduck.udfs.detector.counts import keys_of
from oddduck.udfs.detector.evidence.rarity import UnseenLabel
from oddduck.udfs.detector.rows import Purpose
from oddduck.udfs.models.census import Census
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.fitting import fit, for_storing
from oddduck.udfs.models.passes import LocalPasses
from oddduck.udfs.models.storage import current
from oddduck.udfs.models.storage.format_1_quota import quota_share
from oddduck.udfs.models.storage.parts import TABLE, Parts, field_from, objects_in
from oddduck.udfs.models.table_model import TableModel
from oddduck.udfs.profile.notations import NOTATIONS


def migrated(parts: Parts) -> TableModel:
    inputs = objects_in(parts["inputs", TABLE])
    per = [field_from(facts) for facts in objects_in(parts["per", TABLE])]
    vocabularies = [parts.get((f"vocabulary/{index}", TABLE)) for index in range(len(inputs))]
    readings = [_reading(facts, bool(labels)) for facts, labels in zip(inputs, vocabularies, strict=True)]
    # The sample has the numbers that were read from a text column, and not its text.
    sampled = [
        replace(each, field=replace(each.field, sql_type="DOUBLE"), notation=None) if each.notation else each
        for each in readings
    ]
    labels = [
        each and _labels(reading.field, list(each.texts)) for reading, each in zip(readings, vocabularies, strict=True)
    ]
    numbers = sorted(number for name, number in parts if name == "key")
    samples = [parts["detector/sample", number].numbers.reshape(len(inputs), -1) for number in numbers]
    keys = [
        _labels(field, [parts["key", number].texts[place] for number in numbers]) for place, field in enumerate(per)
    ]
    batch = _batch(sampled, labels, keys, samples)

    census = Census(Selection([each.field for each in sampled], per, None, frozenset(), {}))
    census.add(batch)
    census.survey.uses()
    passes = LocalPasses([batch], partial(Encoded, readings=sampled), is_held=True)
    model = fit(passes, census, sampled, Purpose(for_new_rows=True))
    is_sampled = sum(parts["detector/population", number].numbers.item() for number in numbers) > batch.rows
    if is_sampled:
        complete = [each if facts["complete"] else None for each, facts in zip(labels, inputs, strict=True)]
        detectors = [
            replace(each, checks=[_knowing(check, complete) for check in each.checks]) for each in model.detectors
        ]
        model = replace(model, detectors=detectors)
    model = for_storing(passes, model, batch.rows, quota_share(parts))
    return replace(current.read(current.written(model), readings), is_sampled=is_sampled)


def _reading(facts: dict[str, str], is_label: bool) -> Reading:
    field = field_from(facts)
    if is_label:
        return Reading(field, field.kind, Role.CATEGORY if field.kind is Kind.TEXT else Role.KEY, is_hashed=True)
    notation = NOTATIONS[facts["notation"]] if facts["notation"] else None
    return Reading(field, Kind.NUMBER if notation else field.kind, Role.NUMBER, notation)


def _labels(field: Field, texts: list[str | None]) -> Column:
    written = pa.array(texts, pa.large_string())
    if field.kind is Kind.TEXT:
        return Column(field, written)
    numbers = written.cast(pa.float64()) if field.kind is Kind.INTEGER else pa.nulls(len(texts), pa.float64())
    return Column(field, pa.StructArray.from_arrays([numbers, written], ["number", "text"], mask=written.is_null()))


def _batch(readings: list[Reading], labels: list[Column | None], keys: list[Column], samples: list[Floats]) -> Batch:
    values = np.hstack([np.empty((len(readings), 0)), *samples])
    columns = [
        known.take(pa.array(row, from_pandas=True).cast(pa.int64())) if known else _column(reading, row)
        for reading, known, row in zip(readings, labels, values, strict=True)
    ]
    groups = np.repeat(np.arange(len(samples)), [each.shape[1] for each in samples])
    return Batch(np.arange(len(groups)), {each.field: each for each in columns}, [key.take(groups) for key in keys])


def _column(reading: Reading, values: Floats) -> Column:
    """The values in the type that the source had."""
    field, numbers = reading.field, pa.array(values, from_pandas=True)
    if field.kind is Kind.NUMBER:
        return Column(field, numbers.cast(pa.float32()) if field.sql_type == "FLOAT" else numbers)
    if field.kind is Kind.BOOLEAN:
        return Column(field, numbers.cast(pa.bool_()))
    distinct, indices = np.unique(values, return_inverse=True)
    wording = Wording(reading, None)
    texts = pa.array([wording.text(each, 20) for each in distinct.tolist()], pa.large_string()).take(indices)
    return Column(field, pa.StructArray.from_arrays([numbers, texts], ["number", "text"], mask=numbers.is_null()))


def _knowing(check: Check, complete: list[Column | None]) -> Check:
    """Tell a check of unseen labels all that training had, since the stored sample may lack some."""
    if not isinstance(check, UnseenLabel) or not check.feature.reading.is_hashed:
        return check
    labels = complete[check.feature.index]
    if labels is None:
        return replace(check, is_complete=False)
    missing = np.setdiff1d(keys_of([label_codes(labels, labels.distinct_texts)]), check.keys)
    return replace(
        check, keys=np.append(check.keys, missing), counts=np.append(check.counts, np.ones(len(missing), int))
    )
