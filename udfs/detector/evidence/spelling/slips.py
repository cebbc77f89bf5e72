"""Tells a slip of the keyboard from a different label that happens to be close, as Austria is to Australia."""

import re
import unicodedata
from enum import Enum, auto
from typing import NamedTuple

from rapidfuzz.distance import OSA, Postfix, Prefix

from oddduck.udfs.detector.columns.feature import FEWEST_PEERS

LEAST_RATIO = 4  # how many times commoner the intended label must be
CHARACTERS_PER_EDIT = 6  # a label may have one edit for so many
MARKS = " *?!.,;"  # left after a label by a footnote or a doubt
CLEAR_RATIO = 20  # where the edit could well make another real label
_SHORTEST_WORD = 4  # among shorter ones, an added letter often makes another word: CAT and CART
_SHORTEST_TO_REPLACE_IN = 5  # and here a replaced one: Iran and Iraq
_PHRASE = 12  # characters; the rest of a label so long vouches for one of its short words
_MOST_ALIKE, _MOST_ALIKE_SHARE = 3, 0.01  # several edits in one label seldom come out the same way again
_SIGNS = frozenset("+#<>=%")  # they change the meaning: A and A+, C and C#, 5 and <5


class Slip(Enum):
    STYLE = auto()  # case, spaces, accents or punctuation
    TYPO = auto()


class Habits(NamedTuple):
    """What a column's common labels are like."""

    are_few: bool  # so few that a new label seldom lands beside one by chance
    are_handful: bool  # so few that not even a code does
    are_capitals: bool


class Misspelling(NamedTuple):
    label: str
    meant: str
    copies: int
    meant_copies: int  # its rows; or the labels that have the word
    slip: Slip
    is_sure: bool  # no other label would come so near by chance
    is_likely: bool = True  # or else the column has so many names that some are bound to be near each other
    word: str | None = None  # set if only this word of `meant` is common

    @property
    def odds(self) -> float:
        return self.meant_copies / self.copies

    @property
    def is_padding(self) -> bool:
        """Whether it differs only in spaces at its ends, which cannot be seen and break joins."""
        return self.label.strip() == self.meant.strip()

    @property
    def is_second_style(self) -> bool:
        """Whether it is a variant in style that so many rows have that it is a habit, and no slip."""
        return self.slip is Slip.STYLE and self.copies >= FEWEST_PEERS and not self.is_padding


class _Edit(NamedTuple):
    new: str
    old: str
    letters_before: int  # in the same word
    letters_after: int

    @property
    def word_length(self) -> int:
        return self.letters_before + len(self.old) + self.letters_after


def slip_of(label: str, meant: str, copies: int, meant_copies: int, habits: Habits) -> Slip | None:
    """How `label` is a misspelling of the commoner `meant`, if it is one.

    >>> few = Habits(are_few=True, are_handful=True, are_capitals=False)
    >>> slip_of("Germnay", "Germany", 3, 1200, few).name, slip_of("Austria", "Australia", 3, 1200, few)
    ('TYPO', None)
    """
    is_clear = habits.are_few and meant_copies >= CLEAR_RATIO * copies
    if folded(label) == folded(meant):
        is_symbol = len(meant) <= 2 and label.strip() != meant  # case is all that tells mW from MW
        return Slip.STYLE if not is_symbol or (meant_copies >= CLEAR_RATIO * copies and habits.are_capitals) else None
    is_stray = habits.are_capitals and meant.isupper() and not label.isupper()
    is_swap = len(meant) >= _SHORTEST_WORD and sorted(label) == sorted(meant)
    is_lone = meant_copies >= CLEAR_RATIO * copies and (is_swap or (habits.are_handful and len(label) > 1))
    if is_code(meant) and not (is_stray or is_lone):  # codes have real neighbours
        return None
    if label.rstrip(MARKS) == meant and len(meant) > _SHORTEST_WORD:
        return Slip.STYLE
    if re.sub(r"\D+", "", label) != re.sub(r"\D+", "", meant):
        return None
    edits = OSA.distance(label, meant)
    if edits == 1:
        return _single_slip(_edit(label, meant), meant, is_clear, habits)
    is_accident = is_clear and copies <= max(_MOST_ALIKE, _MOST_ALIKE_SHARE * meant_copies)
    is_close = edits <= len(meant) // CHARACTERS_PER_EDIT
    return Slip.TYPO if is_accident and is_close and _are_scattered(label, meant) else None


def is_code(label: str) -> bool:
    """Whether a label has no word of which a dictionary could tell."""
    return not re.search(r"([^\W\d_]{5}|[^\W\d_][a-z]{3})(?!\w*\d)", label)


def _single_slip(edit: _Edit, meant: str, is_clear: bool, habits: Habits) -> Slip | None:
    new, old = edit.new, edit.old
    changed = new + old
    if not any(map(str.isalpha, changed)):
        return Slip.STYLE if len(meant) > _SHORTEST_WORD and _SIGNS.isdisjoint(changed) else None
    if changed == "I" and "II" in meant:  # a Roman numeral
        return None
    if habits.are_capitals and meant.isupper() and new.islower() and not old and edit.word_length:
        is_typo = True
    elif len(new) == 2:  # they changed places
        is_typo = edit.word_length >= _SHORTEST_WORD or (habits.are_few and edit.word_length > 2 and new.isalpha())
    elif not changed.isalpha():
        is_typo = is_clear
    elif new and old:
        is_typo = _is_mistyped_letter(edit, meant, is_clear)
    elif changed.lower() == "s" and not edit.letters_after:  # a plural
        is_typo = False
    else:
        # An added capital makes XL of L, and Class AA of Class A.
        is_stray = new.islower() or (bool(old) and len(meant) == edit.word_length > 1)
        is_typo = edit.word_length >= _SHORTEST_WORD or (is_clear and is_stray)
    return Slip.TYPO if is_typo else None


def _is_mistyped_letter(edit: _Edit, meant: str, is_clear: bool) -> bool:
    """Whether a replaced letter is a typo. Real labels tend to differ in a capital or at an end: Gambia and Zambia."""
    if edit.old.isupper() and not meant.isupper():
        return False
    if is_clear and len(meant) >= _PHRASE:
        return edit.word_length >= _SHORTEST_WORD and edit.letters_after > 0
    is_inside = edit.letters_before > 0 and (edit.letters_after > 0 or is_clear)
    return edit.word_length >= _SHORTEST_TO_REPLACE_IN and is_inside


def _edit(label: str, meant: str) -> _Edit:
    start = Prefix.similarity(label, meant)
    kept = Postfix.similarity(label[start:], meant[start:])
    new, old = (text[start : len(text) - kept] for text in (label, meant))
    return _Edit(new, old, _leading_letters(meant[:start][::-1]), _leading_letters(meant[start + len(old) :]))


def _leading_letters(text: str) -> int:
    return next((place for place, character in enumerate(text) if not character.isalpha()), len(text))


def _are_scattered(label: str, meant: str) -> bool:
    """Whether the edits are replaced letters far apart. Side by side they make another word: Northern, Southern."""
    if len(label) != len(meant):
        return False
    places = [place for place, (one, other) in enumerate(zip(label, meant, strict=True)) if one != other]
    return places[-1] - places[0] > _SHORTEST_WORD


def folded(label: str) -> str:
    """The label without case, spaces or accents."""
    if label.isascii():
        return "".join(label.lower().split())
    parts = unicodedata.normalize("NFKD", label.casefold())
    return "".join(part for part in parts if not part.isspace() and unicodedata.category(part) not in ("Mn", "Cf"))
