"""Finds the pattern that nearly all of a column's values match."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Bools, Ints
from oddduck.udfs.detector.columns.characters import matches
from oddduck.udfs.detector.evidence.format import shapes

_MOST_BREAKING = 0.2  # of the rows, for a pattern that leaves no doubt
_MOST_BREAKING_A_HABIT = 0.03  # for one that a long tail of real values could break
_LEAST_LABELS = 5  # that share a shape with digits, for it to be a format
_LEAST_WORDS = 15  # the same without digits: four countries say nothing of the fifth
_LONGEST_VALUE = 80  # bytes, on average; longer text is prose
_SHORTEST_DIGEST = 16  # characters of a hash or a UUID
_MOST_RUN_SHAPES = 3  # more show that the values are not built to a plan


@dataclass(frozen=True)
class Pattern:
    regex: str  # for the whole value
    noun: str  # what a value that matches is
    most_breaking: float = _MOST_BREAKING
    is_habit: bool = False  # other schemes may stand beside it
    is_loose: bool = False  # any word can match it
    mask: str = ""  # that all values have, if they are of one width

    def matches(self, texts: pa.Array) -> Bools:
        return matches(texts, f"^(?:{self.regex})$")

    def are_fragments(self, texts: pa.Array) -> Bools:
        """Whether each text is a value of a fixed width that has lost some characters."""
        return self._by_mask(texts, lambda mask: len(mask) < len(self.mask) and shapes.is_within(mask, self.mask))

    def are_cut(self, texts: pa.Array) -> Bools:
        """Whether each text is a numbered code that is cut within a part, or has lost its whole prefix."""
        starts = {self.mask[:place] for place, mark in enumerate(self.mask) if mark.isalnum()}
        remains = {*starts, *re.findall(r"\W(?=(.+))", self.mask)} if "9" in self.mask else set()
        return self._by_mask(texts, remains.__contains__)

    def are_extensions(self, texts: pa.Array) -> Bools:
        """Whether each text is a value with a prefix or suffix of another kind, or with other separators."""
        bare = re.sub(r"\W", "", self.mask)
        is_repunctuated = self._by_mask(texts, lambda mask: re.sub(r"\W", "", mask) == bare)
        return is_repunctuated | matches(
            texts, rf"^(?:[A-Z]?(?:{self.regex})|(?:{self.regex})(?:[^\w ]?[A-Z]|[^\w ]))$"
        )

    def _by_mask(self, texts: pa.Array, holds: Callable[[str], bool]) -> Bools:
        masks = shapes.masks(texts).dictionary_encode()
        found = np.array([bool(self.mask) and holds(mask) for mask in masks.dictionary.to_pylist()], bool)
        return found[masks.indices.to_numpy()]


READABLE = Pattern("", "a number")  # whatever the column's notation reads
_EMAIL = Pattern(r"[^@\s]+@[^@\s]+\.[^@\s.,]+", "an e-mail address")
CAPITALS = Pattern("[^a-z]*", "in capitals", _MOST_BREAKING_A_HABIT, is_habit=True, is_loose=True)


def pattern_of(texts: pa.Array, counts: Ints) -> Pattern | None:
    """Find the strictest pattern that fits these different values, which `counts` rows have.

    >>> pattern_of(pa.array([f"SK-{each:05}" for each in range(50)], pa.large_string()), np.ones(50, int)).regex
    '[A-Z]{2}-\\\\d{5}'
    """
    for pattern in _candidates(texts, counts):
        if _share(counts, ~pattern.matches(texts)) <= pattern.most_breaking:
            return pattern
    return None


def _candidates(texts: pa.Array, counts: Ints) -> Iterator[Pattern]:
    def mostly(regex: str) -> bool:
        return _share(counts, ~matches(texts, regex)) <= _MOST_BREAKING

    if np.average(pc.binary_length(texts).to_numpy(), weights=counts) > _LONGEST_VALUE:
        return
    if mostly("@"):
        yield _EMAIL
    if mostly("[0-9]"):
        yield from _shaped(texts, counts, _LEAST_LABELS)
    elif len(texts) >= _LEAST_WORDS and mostly(r"^[A-Z\d]{1,4}$"):
        yield from _shaped(texts, counts, _LEAST_WORDS)
    if len(texts) >= _LEAST_WORDS and mostly("[A-Z]"):
        yield CAPITALS


def _shaped(texts: pa.Array, counts: Ints, least_labels: int) -> Iterator[Pattern]:
    """Yield patterns, strictest first: one mask, such as AA-99999; one layout; a few sequences of runs."""
    masks = shapes.masks_of(texts, counts)
    is_padded = bool(_share(counts, matches(texts, r"(^|\D)0\d")) > _MOST_BREAKING_A_HABIT)
    if usual := masks.only_mask(least_labels, is_padded):
        yield _like([usual], shapes.mask_regex(usual), _MOST_BREAKING, usual)

    usual, *others = shapes.layouts_of(texts, counts).schemes(least_labels) or [""]
    if len(usual) >= _SHORTEST_DIGEST:
        yield _like([usual], shapes.layout_regex(usual, r"[\da-fA-F]"), _MOST_BREAKING)
    if usual and not others:
        if _share(counts, matches(texts, "[A-Z]")) > _MOST_BREAKING_A_HABIT:
            yield _like([usual], shapes.layout_regex(usual, r"[\dA-Z]"), _MOST_BREAKING_A_HABIT, usual)
        yield _like([usual], shapes.layout_regex(usual, r"[\dA-Za-z]"), _MOST_BREAKING_A_HABIT)

    runs, examples = masks.runs()
    schemes = runs.schemes(least_labels)
    if 0 < len(schemes) <= _MOST_RUN_SHAPES:
        regex = "|".join(map(shapes.runs_regex, schemes))
        yield _like([examples[each] for each in schemes], regex, _MOST_BREAKING_A_HABIT)


def _like(examples: list[str], regex: str, most_breaking: float, mask: str = "") -> Pattern:
    return Pattern(regex, "shaped like " + " or ".join(examples), most_breaking, is_habit=True, mask=mask)


def _share(counts: Ints, is_chosen: Bools) -> float:
    return counts[is_chosen].sum() / counts.sum()
