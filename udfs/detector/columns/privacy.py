"""Marks the columns whose values no sentence may show, and those that a model may hold only as hashes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.columns.reading import Texts
from oddduck.udfs.detector.counts import keys_of, twins_of
from oddduck.udfs.profile.secrets import VALUES_TRIED, are_secret_values, is_secret_name

_MOST_KINDS = 30  # a column with more labels names things, and not kinds of thing
_FIXED = 0.8  # of the rows that follow one with the same key have its value too


def with_secrets(features: Sequence[Feature], raw: Sequence[Floats], texts: Callable[[int], Texts]) -> list[Feature]:
    """Mark the columns that hold secrets. Each becomes a label, so that no check keeps figures of it."""

    def marked(feature: Feature) -> Feature:
        if not (is_secret_name(feature.name) or are_secret_values(_some_texts(feature, raw[feature.index], texts))):
            return feature
        if feature.role in (Role.FLAG, Role.TIME, Role.EMPTY):  # has_password and last_password are no passwords
            return feature
        role = feature.role if feature.reading.is_hashed else Role.IDENTIFIER
        label = Feature(feature.index, feature.reading, role, "it is a secret", is_secret=True, is_private=True)
        return replace(label, is_constant=feature.is_constant, has_nulls=feature.has_nulls)

    return list(map(marked, features))


def with_private(features: Sequence[Feature], raw: Sequence[Floats]) -> list[Feature]:
    """Mark the columns that name people or things one by one, and the columns that those fix."""
    names = [each for each in features if _names_things(each, raw[each.index])]
    private = set(names)
    for key in names:
        firsts, seconds = twins_of(keys_of([raw[key.index]]))
        for feature in features if len(firsts) else ():
            ones, others = raw[feature.index][firsts], raw[feature.index][seconds]
            if _share_alike(ones, others) >= max(_FIXED, (1 + _share_alike(ones, others[::-1])) / 2 + 1e-9):
                private.add(feature)
    return [replace(each, is_private=True) if each in private else each for each in features]


def _some_texts(feature: Feature, values: Floats, texts: Callable[[int], Texts]) -> list[str]:
    if feature.reading.is_hashed:
        return texts(feature.index).distinct[:VALUES_TRIED].to_pylist()
    if feature.kind not in (Kind.INTEGER, Kind.NUMBER):
        return []
    whole = [each for each in values[:VALUES_TRIED].tolist() if each.is_integer()]
    return [str(int(each) + feature.reading.origin) for each in whole]


def _names_things(feature: Feature, values: Floats) -> bool:
    if feature.is_secret or feature.role in (Role.KEY, Role.IDENTIFIER, Role.UNIQUE, Role.FREE_TEXT):
        return True
    is_label = feature.role in (Role.CATEGORY, Role.CODE)
    return is_label and (hints_of(feature.name).is_personal or len(np.unique(values)) > _MOST_KINDS)


def _share_alike(ones: Floats, others: Floats) -> float:
    return int(np.count_nonzero(ones == others)) / max(int(np.count_nonzero(~np.isnan(ones + others))), 1)
