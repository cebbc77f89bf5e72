"""Knows real words and names, from the word frequencies of `wordfreq` (Speer, 2022).

The lists take about a second to load, so nothing asks for them before a label looks like a slip.
"""

import re
from functools import cache
from itertools import chain

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Floats, Words
from oddduck.udfs.columns.fingerprints import text_hashes

_LANGUAGES = ("en", "de", "es", "fr", "it", "pt")
_MISSPELT = 2.5  # powers of ten. The lists hold common misspellings too, but some 300 times below their words
_IN_USE = 1.7  # once in twenty million words, as the names of large firms are
_EVERYDAY = 3.5  # three times in a million words
_WORD = re.compile(r"[^\W\d_]+")


def has_real_words(label: str, meant: str) -> bool:
    """Whether the words in which a label differs from another are real ones, as Iceland is beside Ireland.

    >>> has_real_words("Iceland", "Ireland"), has_real_words("Main Steet", "Main Street")
    (True, False)
    """
    own, others = _differing(label, meant), _differing(meant, label)
    if not own or not others or len(own) != len(others):  # a word was split or joined
        return False
    rarest, meant_rarest = (min(map(_zipf, each)) for each in (own, others))
    # Slips that are common enough to be listed drop, add or swap a letter. A replaced one makes a name: Johnsen.
    is_replaced = len(label) == len(meant) and sorted(label) != sorted(meant)
    return rarest > (0 if is_replaced else max(meant_rarest - _MISSPELT, 0))


def means_common_words(label: str, meant: str) -> bool:
    """Whether a label differs from another in everyday words, and not in a name such as Hallandale."""
    return all(_zipf(word) >= _EVERYDAY for word in _differing(meant, label))


def _differing(label: str, other: str) -> set[str]:
    return set(_WORD.findall(label.casefold())) - set(_WORD.findall(other.casefold()))


def is_in_use(label: str) -> bool:
    """Whether people write each word of a label often enough that it may be meant.

    >>> is_in_use("Entergy"), is_in_use("Germnay")
    (True, False)
    """
    return all(_zipf(word) >= _IN_USE for word in _WORD.findall(label.casefold()))


def _zipf(word: str) -> float:
    """The logarithm of a word's uses in a billion words of its commonest language; 0 if it is unknown."""
    hashes, frequencies = _frequencies()
    wanted = text_hashes(pa.array([word], pa.large_string()))[0]
    found = frequencies[np.searchsorted(hashes, wanted) : np.searchsorted(hashes, wanted, "right")]
    return float(found.max(initial=0))


@cache
def _frequencies() -> tuple[Words, Floats]:
    """The sorted hashes of all words, which take a tenth of the memory that the words would, and their frequencies."""
    import wordfreq

    hashes, frequencies = [], []
    for language in _LANGUAGES:
        bands = wordfreq.read_cBpack(wordfreq.available_languages("large")[language])  # each a centibel rarer
        hashes.append(text_hashes(pa.array(chain.from_iterable(bands), pa.large_string())))
        frequencies.append(np.repeat(9 - np.arange(len(bands), dtype=np.float32) / 100, list(map(len, bands))))
    everything = np.concatenate(hashes)
    order = np.argsort(everything)
    return everything[order], np.concatenate(frequencies)[order]
