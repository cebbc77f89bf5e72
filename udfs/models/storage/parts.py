"""The rows of a stored model, in any format: named parts, and a checksum over them."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Floats
from oddduck.udfs.bridge.schemas import MODEL
from oddduck.udfs.columns.column import Field
from oddduck.udfs.runtime.work import each

TABLE = 0  # the group number of the parts that all groups share


class Part(NamedTuple):
    numbers: Floats = np.empty(0)
    texts: Sequence[Any] = ()


Parts = Mapping[tuple[str, int], Part]  # by name and group number


def rows_of(parts: Parts, version: int) -> pa.Table:
    """Turn parts into table rows, with their checksum."""
    parts = {**parts, ("checksum", TABLE): Part(texts=[_checksum(parts)])}
    offsets = np.cumulative_sum([len(part.numbers) for part in parts.values()], include_initial=True)
    numbers = pa.ListArray.from_arrays(offsets, np.concatenate([part.numbers for part in parts.values()]))
    names, groups = zip(*parts, strict=True)
    return pa.table([[version] * len(parts), groups, names, numbers, [each.texts for each in parts.values()]], MODEL)


def parts_of(rows: pa.Table) -> dict[tuple[str, int], Part]:
    """Turn table rows into parts, and verify their checksum."""
    rows = rows.select(MODEL.names).cast(MODEL).combine_chunks()
    lists = rows["numbers"].chunk(0)
    numbers = np.split(np.asarray(lists.flatten()), np.cumsum(lists.value_lengths().fill_null(0))[:-1])
    keys = zip(rows["part"].to_pylist(), rows["group_number"].fill_null(-1).to_pylist(), strict=True)
    texts = (each or [] for each in rows["texts"].to_pylist())
    parts = dict(zip(keys, map(Part, numbers, texts), strict=True))
    if len(parts) < rows.num_rows:
        raise ValueError("some of its rows stand twice, as when two models share a table")
    if ("checksum", TABLE) not in parts:
        raise KeyError("checksum")
    if parts.pop(("checksum", TABLE)).texts != [_checksum(parts)]:
        raise ValueError("rows are missing or changed")
    return parts


def field_facts(field: Field) -> dict[str, Any]:
    collated = {} if field.collation == "binary" else {"collation": field.collation}
    return {"column": field.column, "type": field.sql_type, "element": field.element} | collated


def field_from(facts: Mapping[str, Any]) -> Field:
    element, collation = facts["element"], facts.get("collation", "binary")
    return Field(str(facts["column"]), str(facts["type"]), element and int(element), str(collation))


def objects_in(part: Part) -> list[Any]:
    return [json.loads(text) for text in part.texts]


def _checksum(parts: Parts) -> str:
    groups_of = defaultdict(list)
    for name, group in sorted(parts):
        groups_of[name].append(group)

    def of_name(name: str) -> bytes:
        numbers, texts = zip(*(parts[name, group] for group in groups_of[name]), strict=True)
        digest = hashlib.sha256(json.dumps([name, groups_of[name], list(map(len, numbers)), texts]).encode())
        with np.errstate(invalid="ignore"):
            plain = np.concatenate(numbers) + 0.0  # stores need not keep the sign of a zero or of a NaN
        plain[plain != plain] = np.nan
        digest.update(plain.astype("<f8", copy=False).data)
        return digest.digest()

    return hashlib.sha256(b"".join(each(of_name, list(groups_of)))).hexdigest()
