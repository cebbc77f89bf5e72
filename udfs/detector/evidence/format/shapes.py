"""A value's shape, at three levels of detail. `SK-012b` has the mask AA-999a, the layout XX-XXXX and the runs A-9a."""

import re
import string
from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Ints, Words
from oddduck.udfs.detector.catalog import label_keys
from oddduck.udfs.detector.columns.characters import transliterated
from oddduck.udfs.detector.columns.reading import text_codes

_SCHEME_SHARE = 0.003  # of the labels; a shape that so many have is part of the coding scheme
_VARIANT_SHARE = 0.4  # of the labels that break a mask; errors spread over more shapes
_MOST_SCATTERED = 0.06  # of the rows, in shapes that few labels have; more are a long tail of real ones
_MOST_MASKS = 300  # values with more different ones are not built to a plan
_ALPHANUMERIC = (string.digits + string.ascii_uppercase + string.ascii_lowercase).encode()
_MASK = bytes.maketrans(_ALPHANUMERIC, b"9" * 10 + b"A" * 26 + b"a" * 26)
_LAYOUT = bytes.maketrans(_ALPHANUMERIC, b"X" * 62)


class Shapes(NamedTuple):
    """The number of rows, and of different values, that have each shape."""

    rows: Counter[str]
    labels: Counter[str]

    def schemes(self, least_labels: int) -> list[str]:
        """The shapes that too many values share to be accidents, the commonest first."""
        least = max(least_labels, _SCHEME_SHARE * self.labels.total())
        return self._commonest_first([shape for shape, labels in self.labels.items() if labels >= least])

    def only_mask(self, least_labels: int, is_padded: bool) -> str | None:
        """The usual one of these masks; None if the others look like the scheme's own variety."""
        usual, *others = self.schemes(least_labels) or [""]
        odd_labels = self.labels.total() - self.labels[usual]
        large = [each for each in others if self.labels[each] >= _VARIANT_SHARE * odd_labels]
        mixed = sum(self.labels[each] for each in others if _layout(each) == _layout(usual))
        scattered = self.rows.total() - sum(self.rows[each] for each in (usual, *others))
        is_varied = scattered > _MOST_SCATTERED * self.rows.total() or mixed > _VARIANT_SHARE * odd_labels
        is_varied |= "aaa" in usual  # a word, which has no fixed length
        return None if is_varied or any(_is_variant(each, usual, is_padded) for each in large) else usual

    def runs(self) -> tuple["Shapes", dict[str, str]]:
        """Group these masks by their runs, and give the commonest mask of each."""
        runs = Shapes(Counter(), Counter())
        examples: dict[str, str] = {}
        for mask in self._commonest_first(list(self.rows)) if len(self.rows) <= _MOST_MASKS else []:
            shape = _runs(mask)
            runs.rows[shape] += self.rows[mask]
            runs.labels[shape] += self.labels[mask]
            examples.setdefault(shape, mask)
        return runs, examples

    def _commonest_first(self, shapes: list[str]) -> list[str]:
        return sorted(shapes, key=lambda shape: (-self.rows[shape], shape))


def masks(texts: pa.Array) -> pa.Array:
    return transliterated(texts, _MASK)


def mask_keys(texts: pa.Array) -> Words:
    return label_keys(text_codes(masks(texts)))


def masks_of(texts: pa.Array, counts: Ints) -> Shapes:
    return _counted(masks(texts), counts)


def layouts_of(texts: pa.Array, counts: Ints) -> Shapes:
    return _counted(transliterated(texts, _LAYOUT), counts)


def _is_variant(mask: str, usual: str, is_padded: bool) -> bool:
    """Whether a scheme with the usual mask could have this one too: with an affix, or a count of another width.

    >>> _is_variant("A999999", "999999", True), _is_variant("A99", "A999", False), _is_variant("A99", "A999", True)
    (True, True, False)
    """
    has_other_width = _runs(mask) == _runs(usual) and not (is_padded and len(mask) < len(usual))
    return usual in mask or has_other_width


def is_within(mask: str, whole: str) -> bool:
    """Whether a mask is what is left of another, or of a layout, when some characters are dropped.

    >>> is_within("99999", "AA-99999"), is_within("A9", "XXX"), is_within("9A", "A99")
    (True, True, False)
    """
    left = iter(whole)
    return all(any(mark == each or (each == "X" and mark in "9A") for each in left) for mark in mask)


def mask_regex(mask: str) -> str:
    return _regex(mask, {"9": r"\d", "A": "[A-Z]", "a": "[a-z]"})


def layout_regex(layout: str, alphabet: str) -> str:
    return _regex(layout, {"X": alphabet})


def runs_regex(runs: str) -> str:
    return _regex(runs, {"9": r"\d+", "A": "[A-Z]+", "a": "[A-Za-z]+"})


def _regex(shape: str, classes: dict[str, str]) -> str:
    parts = []
    for mark, run in groupby(shape):
        length = len(list(run))
        part = classes.get(mark) or "\\" * (mark in r"\.+*?()|[]{}^$") + mark
        parts.append(part if length == 1 else f"{part}{{{length}}}")
    return "".join(parts)


def _layout(mask: str) -> bytes:
    return mask.encode().translate(_LAYOUT)


def _runs(mask: str) -> str:
    return re.sub(r"([9A])\1+", r"\1", re.sub("A*a[Aa]*", "a", mask))


def _counted(shapes: pa.Array, counts: Ints) -> Shapes:
    encoded = shapes.dictionary_encode()
    names, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    rows, labels = np.bincount(codes, counts).astype(np.int64).tolist(), np.bincount(codes).tolist()
    return Shapes(Counter(dict(zip(names, rows, strict=True))), Counter(dict(zip(names, labels, strict=True))))
