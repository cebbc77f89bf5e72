"""A model as plain table rows, and back. docs/models.md describes the format."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.bridge.schemas import MODEL
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.roles import NOTATIONS
from oddduck.udfs.detector import Models, stored
from oddduck.udfs.detector.ragged import starts_of
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.models.encoding import Input
from oddduck.udfs.models.table_model import TableModel
from oddduck.udfs.runtime.work import checkpoint, each

FORMAT_VERSION = 1
_DETECTOR = "detector/"


class Part(NamedTuple):
    """All rows of one name, in order of group."""

    groups: Ints  # 0 is the whole table
    numbers: Floats
    lengths: Ints  # how many of the numbers each group has
    texts: list[list[str | None]]


def to_rows(model: TableModel) -> pa.Table:
    def describe(field: Field, **more: Any) -> str:
        collated = {} if field.collation == "binary" else {"collation": field.collation}
        return json.dumps({"column": field.column, "type": field.sql_type, "element": field.element} | collated | more)

    inputs = [
        describe(each.field, notation=each.notation and each.notation.name, complete=each.is_complete)
        for each in model.inputs
    ]
    parts = {"inputs": _of_table(inputs), "per": _of_table([describe(field) for field in model.per])}
    for index, feature in enumerate(model.detectors.features):
        if feature.labels is not None:
            parts[f"vocabulary/{index}"] = _of_table(feature.labels)
    if count := len(model.detectors):
        groups, keys = np.arange(1, count + 1), [list(key) for key in model.keys]
        parts["key"] = Part(groups[: len(keys)], np.empty(0), np.zeros(len(keys), np.int64), keys)
        flats = {_DETECTOR + name: flat for name, flat in stored.flattened(model.detectors).items()}
        for name, flat in {"threshold": (model.thresholds, np.ones(count, np.int64)), **flats}.items():
            parts[name] = Part(groups, *flat, [[]] * count)
    return rows_of(parts)


def rows_of(parts: Mapping[str, Part]) -> pa.Table:
    """With their checksum."""
    batches = []
    for name, part in {**parts, "checksum": _of_table([_checksum(parts)])}.items():
        numbers, count = pa.ListArray.from_arrays(starts_of(part.lengths), part.numbers), len(part.groups)
        batches.append(
            pa.record_batch([[FORMAT_VERSION] * count, part.groups, [name] * count, numbers, part.texts], MODEL)
        )
    return pa.Table.from_batches(batches)


def from_rows(rows: pa.Table) -> TableModel:
    if "format_version" not in rows.column_names or not rows.num_rows:
        raise OddduckError("That is no oddduck model. Make one with CREATE TABLE m AS FROM fit_outliers('history').")
    try:
        versions = pc.unique(rows["format_version"].cast(pa.int64())).to_pylist()
        if max(versions) > FORMAT_VERSION:
            raise OddduckError(
                f"The model has format version {max(versions)}, and this oddduck reads up to {FORMAT_VERSION}. "
                "Upgrade oddduck, or fit the model again."
            )
        if versions != [FORMAT_VERSION]:
            raise ValueError("its format version is unknown")
        return _assembled(parts_of(rows))
    except (ValueError, TypeError, LookupError, OverflowError, pa.ArrowException) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise OddduckError(f"The model is damaged ({cause}). Restore it from a copy, or fit it again.") from None


def parts_of(rows: pa.Table) -> dict[str, Part]:
    """Those that the checksum vouches for."""
    rows = rows.select(MODEL.names).cast(MODEL).combine_chunks()
    order = pc.sort_indices(rows, [("part", "ascending"), ("group_number", "ascending")])
    runs, parts = pc.run_end_encode(rows["part"].chunk(0).take(order)), {}
    for name, chosen in zip(runs.values.to_pylist(), np.split(order.to_numpy(), runs.run_ends[:-1]), strict=True):
        checkpoint()
        groups, numbers, texts = (rows[column].chunk(0).take(chosen) for column in ("group_number", "numbers", "texts"))
        parts[name] = Part(
            np.array(groups.fill_null(-1), np.int64),
            np.asarray(numbers.flatten()),
            np.array(numbers.value_lengths().fill_null(0), np.int64),
            [each or [] for each in texts.to_pylist()] if len(texts.values) else [[]] * len(chosen),
        )
        if not np.diff(parts[name].groups).all():
            raise ValueError("some of its rows stand twice, as when two models share a table")
    if parts.pop("checksum").texts != [[_checksum(parts)]]:
        raise ValueError("rows are missing or changed")
    return parts


def _of_table(texts: Sequence[str]) -> Part:
    return Part(np.zeros(1, np.int64), np.empty(0), np.zeros(1, np.int64), [list(texts)])


def _checksum(parts: Mapping[str, Part]) -> str:
    def of_part(name: str) -> bytes:
        groups, numbers, lengths, texts = parts[name]
        digest = hashlib.sha256(json.dumps([name, groups.tolist(), lengths.tolist(), texts]).encode())
        with np.errstate(invalid="ignore"):
            plain = numbers + 0.0  # stores need not keep the sign of a zero or of a NaN
        plain[plain != plain] = np.nan
        digest.update(plain.astype("<f8", copy=False).data)
        return digest.digest()

    return hashlib.sha256(b"".join(each(of_part, sorted(parts)))).hexdigest()


def _assembled(parts: Mapping[str, Part]) -> TableModel:
    def field(described: dict[str, Any]) -> Field:
        element, collation = described["element"], described.get("collation", "binary")
        return Field(str(described["column"]), str(described["type"]), element and int(element), str(collation))

    def described(name: str) -> list[Any]:
        return [json.loads(text or "") for text in parts[name].texts[0]]

    inputs = []
    for index, facts in enumerate(described("inputs")):
        words = parts.get(f"vocabulary/{index}")
        if words and None in words.texts[0]:
            raise ValueError("a vocabulary holds NULL")
        vocabulary = pa.array(words.texts[0], pa.large_string()) if words else None
        notation = NOTATIONS[facts["notation"]] if facts["notation"] else None
        inputs.append(Input(field(facts), notation, vocabulary, bool(facts["complete"])))
    flats = {
        name.removeprefix(_DETECTOR): (part.numbers, part.lengths)
        for name, part in parts.items()
        if name.startswith(_DETECTOR)
    }
    features = [each.feature() for each in inputs]
    detectors = stored.restored(features, flats) if flats else Models.joined(features, [])
    keys, thresholds = (parts["key"].texts, parts["threshold"].numbers) if flats else ([], np.empty(0))
    if not len(keys) <= len(thresholds) == len(detectors) <= len(keys) + 1:
        raise ValueError("its groups do not match its detectors")
    return TableModel(inputs, [field(each) for each in described("per")], list(map(tuple, keys)), detectors, thresholds)
