"""What can be wrong with the way a value is written, and how to put it right."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Array, Bools, Ints
from oddduck.udfs.detector.catalog import texts_in
from oddduck.udfs.detector.columns.characters import bytes_of, matches
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.evidence.format.patterns import READABLE, Pattern
from oddduck.udfs.detector.rows import Rows


class Flaw(IntEnum):
    NONE = 0
    BLANK = 1  # it can only mean that there is no value
    UNKNOWN = 2  # it may mean so, but is a fair label among other words
    GARBLED = 3
    PERCENT = 4  # among numbers that have no such sign
    MISSHAPEN = 5


_ERRORS = r"#(n/a|ref!|value!|div/0!|num!|name\?)"  # a spreadsheet's
# What follows the first byte of a character in UTF-8, when it is read as Windows-1252 or Latin-1.
_TRAIL = r"[\x{80}-\x{bf}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"  # noqa: RUF001
REGEXES = {
    Flaw.BLANK: rf"(?i)^\s*([-–—?*._/]*|n/a|n\.a\.|nan|null|\\n|undefined|{_ERRORS})\s*$",  # noqa: RUF001
    Flaw.UNKNOWN: r"(?i)^\s*(na|none|nil|missing|unknown|empty|tbd)\s*$",
    Flaw.GARBLED: rf"[ÂÃ]{_TRAIL}|[âï]{_TRAIL}{{2}}|([ÐÑ]{_TRAIL}){{2}}|[a-z][ÄÅ]{_TRAIL}|\x{{fffd}}",
    Flaw.PERCENT: r"^\s*[-+]?[\d.,]+\s*%\s*$",
}
# What a program leaves behind, where a person would have written a dash or n/a.
RESIDUE = rf"^\s*(NaN|nan|null|NULL|undefined|(?i:{_ERRORS}))\s*$"
# Text is spared the search for a stand-in if it is longer than this, or opens with a digit or most letters.
_LONGEST_BLANK = 16
_MAY_OPEN_A_STAND_IN = np.array([not bytes([code]).isalnum() or chr(code) in "EMNTUemntu" for code in range(256)])


def flaws_of(texts: pa.Array, is_suspect: Bools | bool = True) -> Ints:
    """Find the flaws that show in any column, whatever its pattern. Only a suspect may stand for no value."""
    flaws = np.zeros(len(texts), np.int64)
    is_foreign = ~pc.string_is_ascii(texts).to_numpy(zero_copy_only=False)
    flaws[_matching(texts, is_foreign, Flaw.GARBLED)] = Flaw.GARBLED
    is_short = is_suspect & (pc.binary_length(texts).to_numpy() <= _LONGEST_BLANK)
    is_short[is_short] = _MAY_OPEN_A_STAND_IN[_first_bytes(texts)[is_short]]
    for flaw in (Flaw.UNKNOWN, Flaw.BLANK):
        flaws[_matching(texts, is_short, flaw)] = flaw
    return flaws


def row_flaws(rows: Rows, feature: Feature, pattern: Pattern | None) -> Ints:
    """The flaw of each label of `texts_in`."""
    return rows.memo(("flaws", feature.index, pattern), lambda: _row_flaws(rows, feature, pattern))


def _row_flaws(rows: Rows, feature: Feature, pattern: Pattern | None) -> Ints:
    indices, texts = texts_in(rows, feature)
    is_misfit = np.zeros(len(texts), bool)
    if pattern == READABLE:
        is_misfit[indices[np.isnan(rows.raw[feature.index]) & (indices >= 0)]] = True
    elif pattern:
        is_misfit = ~pattern.matches(texts)
    takes_words = pattern is None or pattern.is_loose
    flaws = flaws_of(texts, is_misfit | takes_words)
    if takes_words:
        flaws[flaws == Flaw.UNKNOWN] = Flaw.NONE
    flaws[is_misfit & (flaws == Flaw.NONE)] = Flaw.MISSHAPEN
    if pattern == READABLE:
        flaws[_matching(texts, is_misfit, Flaw.PERCENT)] = Flaw.PERCENT
    return flaws


def _first_bytes(texts: pa.Array) -> Array:
    """The first byte of each text, or a space for an empty one."""
    data, starts = bytes_of(texts)
    firsts = data.take(starts[:-1], mode="clip") if len(data) else 0
    return np.where(np.diff(starts) > 0, firsts, ord(" "))


def _matching(texts: pa.Array, is_candidate: Bools, flaw: Flaw) -> Ints:
    candidates = np.flatnonzero(is_candidate)
    return candidates[matches(texts.take(candidates), REGEXES[flaw])] if len(candidates) else candidates


def repaired(text: str, flaw: Flaw, pattern: Pattern | None) -> str | None:
    """The text put right, if there is one sure way to.

    >>> repaired("MÃ¼nchen", Flaw.GARBLED, None)
    'München'
    """
    if flaw is Flaw.GARBLED:
        return _decoded_again(text)
    if flaw is not Flaw.MISSHAPEN or pattern in (None, READABLE):  # in a column of months, '5 years' is not 5
        return None
    assert pattern
    cases = [text.upper(), text.lower()] if pattern.mask else []
    guesses = pa.array([each.strip() for each in (text, *cases)], pa.large_string())
    fitting = guesses.filter(pattern.matches(guesses))
    return fitting[0].as_py() if len(fitting) and not pattern.is_loose else None


def _decoded_again(text: str) -> str | None:
    try:
        decoded = b"".join(each.encode("latin-1" if ord(each) < 256 else "cp1252") for each in text).decode()
    except UnicodeError:  # some of its bytes are lost
        return None
    return None if "\N{REPLACEMENT CHARACTER}" in decoded else decoded
