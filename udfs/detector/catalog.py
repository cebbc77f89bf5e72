"""GROUP BY that keeps what each group is, not just its key: a column's labels, or the pairs that two columns form."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Bools, Floats, Ints, Words
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.detector.columns.characters import matches
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.reading import Texts, text_codes
from oddduck.udfs.detector.counts import Counts
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.profile.tally import MOST_CATEGORIES, TextTally

LONGEST_LABEL = 300  # bytes; longer text is prose, which is not worth holding


class Catalog:
    """Counts groups and keeps their values. It gives up past `limit` groups, whatever the order of the rows.

    >>> catalog = Catalog(limit=10)
    >>> catalog.add(np.array([7, 3], np.uint64), np.array([2, 1]), [pa.array(["seven", "three"])])
    >>> _, counts, (names,) = catalog.groups()
    >>> counts.tolist(), names.to_pylist()
    ([1, 2], ['three', 'seven'])
    """

    def __init__(self, limit: int) -> None:
        self.counts = Counts(limit)
        self._parts: list[list[pa.Array]] = []  # the keys and the columns of groups, each where it was first seen

    @property
    def is_usable(self) -> bool:
        return bool(self._parts)

    def add(self, keys: Words, counts: Ints | None, columns: Sequence[pa.Array]) -> None:
        is_first = np.zeros(len(keys), bool)
        self.counts.add(keys, counts, is_first)
        new = np.flatnonzero(is_first)
        if self.counts.has_overflowed:
            self._parts = []
        elif len(new):
            self._parts.append([pa.array(keys[new]), *(column.take(new) for column in columns)])

    def merge(self, other: Self) -> None:
        if other.is_usable:
            self.add(*other.groups())
        elif other.counts.has_overflowed:
            self.counts.merge(other.counts)
            self._parts = []

    def groups(self) -> tuple[Words, Ints, list[pa.Array]]:
        """The groups' keys, counts and columns, in the order of the keys."""
        keys, *columns = map(pa.concat_arrays, zip(*self._parts, strict=True))
        order = np.argsort(keys.to_numpy())
        keys = keys.to_numpy()[order]
        return keys, self.counts.of(keys), [column.take(order) for column in columns]


class LabelCounts(NamedTuple):
    """Different texts, each with its key and the number of rows that have it."""

    keys: Words
    counts: Ints
    texts: pa.Array

    def where(self, is_chosen: Bools) -> "LabelCounts":
        return (
            self
            if is_chosen.all()
            else LabelCounts(self.keys[is_chosen], self.counts[is_chosen], self.texts.filter(is_chosen))
        )


class Vocabulary(Catalog):
    """A text column's labels."""

    def __init__(self) -> None:
        super().__init__(MOST_CATEGORIES)

    def add_labels(self, labels: LabelCounts) -> None:
        if not self.counts.has_overflowed:
            keys, counts, texts = labels.where(pc.binary_length(labels.texts).to_numpy() <= LONGEST_LABEL)
            self.add(keys, counts, [texts])

    def labels(self) -> LabelCounts:
        """The labels with their counts; none after an overflow."""
        if not self.is_usable:
            return LabelCounts(np.empty(0, np.uint64), np.empty(0, np.int64), pa.array([], pa.large_string()))
        keys, counts, (texts,) = self.groups()
        return LabelCounts(keys, counts, texts)


def texts_in(rows: Rows, feature: Feature) -> Texts:
    """A column's texts, without the labels that only other rows of the batch have."""

    def compacted() -> Texts:
        indices, distinct = rows.texts(feature)
        is_used = np.zeros(len(distinct) + 1, bool)
        is_used[indices] = True
        is_used = is_used[:-1]
        if is_used.all():
            return Texts(indices, distinct)
        return Texts(np.append(np.cumsum(is_used) - 1, -1)[indices], distinct.filter(is_used))

    return rows.memo(("used texts", feature.index), compacted)


def labels_of(rows: Rows, feature: Feature) -> LabelCounts:
    """Count the rows of each label, in the order of `texts_in`."""

    def counted() -> LabelCounts:
        indices, distinct = texts_in(rows, feature)
        counts = np.bincount(indices + 1, minlength=len(distinct) + 1)[1:]
        return LabelCounts(label_keys(text_codes(distinct)), counts, distinct)

    return rows.memo(("label counts", feature.index), counted)


def label_keys(codes: Floats) -> Words:
    return codes.astype(np.uint64)


def rows_with(rows: Rows, feature: Feature, is_chosen: Bools) -> tuple[Ints, Ints]:
    """The rows that have a chosen label, and which label each has."""
    if not is_chosen.any():
        return np.empty(0, np.int64), np.empty(0, np.int64)
    indices = texts_in(rows, feature).indices
    found = np.flatnonzero(np.append(is_chosen, False)[indices])
    return found, indices[found]


def rows_matching(rows: Rows, feature: Feature, regex: str) -> Ints:
    return rows_with(rows, feature, matches(texts_in(rows, feature).distinct, regex))[0]


def all_texts(sample: Sample, feature: Feature) -> pa.Array:
    """A text column's different values: those of the whole table if they were few enough to keep, else the sample's."""
    tally = sample.tallies[feature.index]
    if isinstance(tally, TextTally) and tally.values is not None:
        return tally.values
    return sample.texts(feature).distinct if feature.reading.is_hashed else pa.array([], pa.large_string())


def is_written_freely(feature: Feature) -> bool:
    """Whether a column holds plain VARCHAR text. A UUID or an ENUM holds only what its type allows."""
    return feature.field.kind is Kind.TEXT and feature.field.sql_type.startswith("VARCHAR")
