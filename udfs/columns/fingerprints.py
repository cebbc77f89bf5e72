"""Hashes of rows' exact values, by which a row is known whatever its place."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Array, Ints, Words, read_only
from oddduck.udfs.columns.column import Column
from oddduck.udfs.columns.sampling import mixed
from oddduck.udfs.runtime.compiled import kernel

_NULL = np.uint64(0x9FB21C651E98DF25)  # any word that real values are unlikely to have


def fingerprints(columns: Iterable[Column], rows: int) -> Words:
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        for words in _words(column):
            if column.values.null_count:
                words = np.where(column.values.is_null().to_numpy(zero_copy_only=False), _NULL, words)
            _absorb(read_only(words), hashes)
    return hashes


def text_hashes(texts: pa.Array) -> Words:
    """A hash of each text's bytes. That of a NULL means nothing. Stored models hold these: never change it."""
    texts = texts.cast(pa.large_string())
    hashes = np.empty(len(texts), np.uint64)
    if len(texts):
        _, offsets, characters = texts.buffers()
        starts = np.frombuffer(offsets, np.int64)[texts.offset :]
        _hash_texts(read_only(starts), read_only(np.frombuffer(characters or b"", np.uint8)), hashes)
    return hashes


def _words(column: Column) -> Iterator[Words]:
    """The bits of the values, 64 at a time."""
    values = column.values
    if pa.types.is_floating(values.type) or pa.types.is_boolean(values.type):
        yield column.numbers().view(np.uint64)
    elif pa.types.is_primitive(values.type) or pa.types.is_decimal(values.type):
        word_bytes = min(values.type.byte_width, 8)
        words = np.frombuffer(values.buffers()[1], f"u{word_bytes}")
        words_per_value = values.type.byte_width // word_bytes
        start, stop = values.offset * words_per_value, (values.offset + len(values)) * words_per_value
        for first in range(start, start + words_per_value):
            yield words[first:stop:words_per_value].astype(np.uint64, copy=False)
    else:
        yield text_hashes(column.texts())


@kernel
def _absorb(words: Words, hashes: Words) -> None:
    for row in range(len(words)):
        hashes[row] = mixed(hashes[row] ^ words[row])


@kernel
def _hash_texts(starts: Ints, characters: Array, hashes: Words) -> None:
    for text in range(len(hashes)):
        stop = starts[text + 1]
        state = mixed(np.uint64(stop - starts[text]))
        for first in range(starts[text], stop, 8):
            word = np.uint64(0)
            for place in range(first, min(first + 8, stop)):
                word = (word << np.uint64(8)) | np.uint64(characters[place])
            state = mixed(state ^ word)
        hashes[text] = state
