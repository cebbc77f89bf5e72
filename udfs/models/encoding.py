"""Turns a batch's columns into the detector's matrix of doubles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.columns.column import Column, Field, Kind
from oddduck.udfs.columns.numeric_text import Notation
from oddduck.udfs.columns.sampling import mixed
from oddduck.udfs.detector.features import UNSEEN, Feature
from oddduck.udfs.runtime.compiled import kernel


@dataclass(frozen=True)
class Input:
    """A field, and how a model reads it."""

    field: Field
    notation: Notation | None = None
    vocabulary: pa.Array | None = None  # a category's known values, sorted
    is_complete: bool = False  # the vocabulary holds every training value, not just the sampled ones

    def encode(self, column: Column) -> Floats:
        """Numbers, or for a category indices into the vocabulary."""
        if self.vocabulary is None:
            return self.notation.read(column) if self.notation else column.numbers()
        indices, distinct = column.distinct_texts()
        return _spread(pc.index_in(distinct, self.vocabulary).fill_null(UNSEEN).to_numpy(), indices)

    def feature(self) -> Feature:
        kind = Kind.NUMBER if self.notation else self.field.kind
        if self.vocabulary is None:
            return Feature(self.field.name, kind, None, self.field, self.notation)
        return Feature(self.field.name, kind, self.vocabulary.to_pylist(), self.field)


def fingerprints(column: Column) -> Floats:
    """A number for each value of a category, before there is a vocabulary."""
    indices, distinct = column.distinct_texts()
    return _spread(text_fingerprints(distinct), indices)


def text_fingerprints(texts: pa.Array) -> Floats:
    numbers = np.empty(len(texts))
    if len(texts):
        _, offsets, characters = texts.buffers()
        _hash_texts(
            np.frombuffer(offsets, np.int64)[texts.offset :].copy(),
            np.frombuffer(characters or b"", np.uint8).copy(),
            numbers,
        )
    return numbers


@kernel
def _hash_texts(offsets: Ints, characters: Array, numbers: Floats) -> None:
    for text in range(len(numbers)):
        word = np.uint64(0)
        for position in range(offsets[text], offsets[text + 1]):
            word = mixed(word ^ np.uint64(characters[position]))
        numbers[text] = word >> np.uint64(11)


def _spread(by_distinct: Array, indices: Array) -> Floats:
    """Each row's entry of `by_distinct`; index -1 gives NaN."""
    return np.append(by_distinct, np.nan)[indices]


def stacked(features: Sequence[Floats], rows: int) -> Floats:
    return np.stack(features) if features else np.empty((0, rows))
