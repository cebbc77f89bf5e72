"""Work on every character of many texts at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Array, Bools, Ints

# An ASCII letter or any other script. RE2 takes a millisecond to compile \pL, and does so for each call.
LETTER = r"[^\x00-@\[-`{-\x7f]"


def matches(texts: pa.Array, regex: str) -> Bools:
    """Whether each text holds a match. Patterns are RE2, as in DuckDB."""
    return pc.match_substring_regex(texts, regex).to_numpy(zero_copy_only=False)


def bytes_of(texts: pa.Array) -> tuple[Array, Ints]:
    """The bytes of some large strings, end to end, and the offset of each, followed by that of the end."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts - starts[0]


def transliterated(texts: pa.Array, table: bytes) -> pa.Array:
    """Replace ASCII characters by others, many times faster than a regular expression would.

    >>> transliterated(pa.array(["a-1", "ü2"], pa.large_string()), bytes.maketrans(b"12", b"99")).to_pylist()
    ['a-9', 'ü9']
    """
    data, starts = bytes_of(texts)
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(data.tobytes().translate(table))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)
