"""A model as plain table rows, and back. docs/models.md describes the format."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from oddduck.udfs import detector
from oddduck.udfs.arrays import Array
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.numeric_text import Notation
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.models.encoding import Input
from oddduck.udfs.models.table_model import GroupModel, TableModel
from oddduck.udfs.runtime.work import checkpoint

FORMAT_VERSION = 1
SCHEMA = pa.schema(
    {
        "format_version": pa.int32(),
        "group_number": pa.int32(),
        "part": pa.string(),
        "element_type": pa.string(),
        "shape": pa.list_(pa.int64()),
        "reals": pa.list_(pa.float64()),
        "integers": pa.list_(pa.int64()),
        "texts": pa.list_(pa.string()),
    }
)
_WHOLE_TABLE = 0  # groups count from 1
_POOLED = -1
_ELEMENT_TYPES = {
    *("bool", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}

Value = Array | list[str | None]


@dataclass(frozen=True)
class _Part:
    group: int
    name: str
    value: Value


def to_rows(model: TableModel) -> pa.Table:
    parts = list(_parts(model))
    parts.append(_Part(_WHOLE_TABLE, "checksum", [checksum(parts)]))
    arrays = [part.value if isinstance(part.value, np.ndarray) else None for part in parts]

    def flattened(kinds: str, dtype: type) -> pa.Array:
        chosen = [each.ravel() if each is not None and each.dtype.kind in kinds else np.empty(0) for each in arrays]
        offsets = np.cumulative_sum([len(each) for each in chosen], include_initial=True)
        return pa.ListArray.from_arrays(offsets, np.concatenate([each.astype(dtype) for each in chosen]))

    columns = [
        [FORMAT_VERSION] * len(parts),
        [part.group for part in parts],
        [part.name for part in parts],
        ["text" if each is None else each.dtype.name for each in arrays],
        [[len(part.value)] if isinstance(part.value, list) else part.value.shape for part in parts],
        flattened("f", np.float64),
        flattened("biu", np.int64),
        [part.value if isinstance(part.value, list) else [] for part in parts],
    ]
    return pa.table(columns, schema=SCHEMA)


def from_rows(rows: pa.Table) -> TableModel:
    if "format_version" not in rows.column_names or not rows.num_rows:
        raise OddduckError("That is no oddduck model. Make one with CREATE TABLE m AS FROM fit_outliers('history').")
    try:
        version = max(rows["format_version"].cast(pa.int64()).to_pylist())
        if version > FORMAT_VERSION:
            raise OddduckError(
                f"The model has format version {version}, and this oddduck reads up to {FORMAT_VERSION}. "
                "Upgrade oddduck, or fit the model again."
            )
        if set(rows["format_version"].to_pylist()) != {FORMAT_VERSION}:
            raise ValueError("its format version is unknown")
        return _assembled(_verified(list(read_parts(rows.select(SCHEMA.names).cast(SCHEMA)))))
    except (ValueError, TypeError, LookupError, OverflowError, pa.ArrowException) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise OddduckError(f"The model is damaged ({cause}). Restore it from a copy, or fit it again.") from None


def _parts(model: TableModel) -> Iterator[_Part]:
    def describe(field: Field, **more: Any) -> str:
        return json.dumps({"column": field.column, "type": field.sql_type, "element": field.element, **more})

    inputs: list[str | None] = [
        describe(each.field, notation=each.notation and each.notation.name, complete=each.is_complete)
        for each in model.inputs
    ]
    yield _Part(_WHOLE_TABLE, "inputs", inputs)
    yield _Part(_WHOLE_TABLE, "per", [describe(field) for field in model.per])
    for index, each in enumerate(model.inputs):
        if each.vocabulary is not None:
            yield _Part(_WHOLE_TABLE, f"vocabulary/{index}", each.vocabulary.to_pylist())
    keys = sorted(model.groups, key=lambda key: [(value is None, value) for value in key])
    for number, key in enumerate(keys, 1):
        yield _Part(number, "key", list(key))
        yield from _group_parts(number, model.groups[key])
    if model.pooled:
        yield from _group_parts(_POOLED, model.pooled)


def _group_parts(number: int, model: GroupModel) -> Iterator[_Part]:
    yield _Part(number, "population", np.array([model.population]))
    yield _Part(number, "threshold", np.array([model.threshold]))
    for index, labels in model.labels.items():
        yield _Part(number, f"labels/{index}", labels)
    for name, array in model.fitted.to_arrays().items():
        yield _Part(number, f"detector/{name}", np.asarray(array))


def checksum(parts: Iterable[_Part]) -> str:
    digest = hashlib.sha256()
    for part in sorted(parts, key=lambda part: (part.group, part.name)):
        value = part.value
        header = value if isinstance(value, list) else (value.dtype.name, value.shape)
        digest.update(json.dumps([part.group, part.name, header]).encode())
        if not isinstance(value, list):
            if value.dtype.kind == "f":  # stores need not keep the sign of a zero or of a NaN
                digest.update(np.where(np.isnan(value), np.nan, value + 0.0).astype("<f8").tobytes())
            else:
                digest.update(value.astype("<i8").tobytes())
    return digest.hexdigest()


def read_parts(rows: pa.Table) -> Iterator[_Part]:
    described = rows.select(["group_number", "part", "element_type", "shape", "texts"]).to_pylist()
    for row, reals, integers in zip(described, rows["reals"], rows["integers"], strict=True):
        element_type, value = row["element_type"], row["texts"] or []
        if element_type != "text":
            if element_type not in _ELEMENT_TYPES:
                raise ValueError(f"part '{row['part']}' has an unknown element type")
            numbers = (reals if element_type.startswith("float") else integers).values
            flat = np.empty(0) if numbers is None else numbers.to_numpy(zero_copy_only=False)
            with np.errstate(all="ignore"):  # the checksum tells if a value did not fit
                value = flat.astype(element_type).reshape(row["shape"])
        yield _Part(int(row["group_number"]), row["part"] or "", value)


def _verified(parts: Sequence[_Part]) -> dict[int, dict[str, Any]]:
    groups: dict[int, dict[str, Any]] = defaultdict(dict)
    for part in parts:
        groups[part.group][part.name] = part.value
    if sum(map(len, groups.values())) < len(parts):
        raise ValueError("some of its rows stand twice, as when two models share a table")
    checked = (part for part in parts if (part.group, part.name) != (_WHOLE_TABLE, "checksum"))
    if list(groups[_WHOLE_TABLE]["checksum"]) != [checksum(checked)]:
        raise ValueError("rows are missing or changed")
    return groups


def _assembled(groups: dict[int, dict[str, Any]]) -> TableModel:
    def field(described: dict[str, Any]) -> Field:
        element = described["element"]
        return Field(str(described["column"]), str(described["type"]), element and int(element))

    table = groups.pop(_WHOLE_TABLE)
    inputs = []
    for index, described in enumerate(map(json.loads, table["inputs"])):
        words = table.get(f"vocabulary/{index}")
        if words is not None and None in words:
            raise ValueError("a vocabulary holds NULL")
        vocabulary = None if words is None else pa.array(words, pa.large_string())
        notation = Notation[described["notation"]] if described["notation"] else None
        inputs.append(Input(field(described), notation, vocabulary, bool(described["complete"])))
    pooled = _group_model(inputs, groups.pop(_POOLED)) if _POOLED in groups else None
    models = {tuple(parts["key"]): _group_model(inputs, parts) for _, parts in sorted(groups.items())}
    return TableModel(inputs, [field(json.loads(each)) for each in table["per"]], models, pooled)


def _group_model(inputs: Sequence[Input], parts: dict[str, Any]) -> GroupModel:
    checkpoint()
    categories = [index for index, each in enumerate(inputs) if each.vocabulary is not None]
    labels = {index: np.asarray(parts[f"labels/{index}"], np.int64).ravel() for index in categories}
    features = [each.feature(labels.get(index)) for index, each in enumerate(inputs)]
    arrays = {
        name.partition("/")[2]: np.asarray(value) for name, value in parts.items() if name.startswith("detector/")
    }
    (population,), (threshold,) = parts["population"], parts["threshold"]
    return GroupModel(detector.Model.from_arrays(features, arrays), labels, int(population), float(threshold))
