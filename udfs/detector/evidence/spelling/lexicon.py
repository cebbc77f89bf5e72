"""Finds the common label that each rare one is a misspelling of, in time linear in the labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from oddduck.udfs.arrays import Array, Ints
from oddduck.udfs.detector.catalog import LONGEST_LABEL, LabelCounts
from oddduck.udfs.detector.columns.characters import bytes_of
from oddduck.udfs.detector.evidence.spelling.dictionary import has_real_words, is_in_use, means_common_words
from oddduck.udfs.detector.evidence.spelling.slips import (
    CHARACTERS_PER_EDIT,
    CLEAR_RATIO,
    LEAST_RATIO,
    MARKS,
    Habits,
    Misspelling,
    Slip,
    is_code,
    slip_of,
)

_WINDOW = 4  # common labels compared on each side of a rare one, in each of two sort orders
_FEW_LABELS = 60  # about as many as there are states, or countries that a firm sells to
_HANDFUL = 15
_LONG_LABEL = 12  # characters, in which two real labels seldom differ by one
_CAPITALS_SHARE = 0.9
_UNSEEN = r"[ \x{300}-\x{36f}\x{ad}\x{200b}-\x{200f}\x{2060}\x{feff}]"  # spaces, accents, and marks of no width
_DIGIT_WEIGHTS = np.zeros(256, np.int64)
_DIGIT_WEIGHTS[ord("0") : ord("9") + 1] = 31 ** np.arange(10)


@dataclass(frozen=True)
class _Plain:
    """Labels in small letters, without spaces, accents or trailing marks."""

    texts: pa.Array

    @classmethod
    def of(cls, labels: pa.Array) -> "_Plain":
        texts = pc.replace_substring(pc.utf8_lower(pc.utf8_rtrim(pc.utf8_trim_whitespace(labels), MARKS)), " ", "")
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            texts = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), _UNSEEN, "")
        return cls(texts)

    @cached_property
    def lengths(self) -> Array:
        return pc.utf8_length(self.texts).to_numpy()

    @cached_property
    def digits(self) -> Ints:
        """A checksum of each one's digits, which parts A1 from A2 before any pair is looked at."""
        data, starts = bytes_of(self.texts)
        return np.diff(np.concatenate([[0], np.cumsum(_DIGIT_WEIGHTS[data])])[starts])

    @cached_property
    def strings(self) -> Array:
        return self.texts.to_numpy(zero_copy_only=False)

    @cached_property
    def spellings(self) -> tuple[Array, Array]:
        """The first bytes of each, read forwards and backwards, to sort by."""
        forwards, backwards = (
            pc.binary_slice(texts.cast(pa.large_binary()), 0, 48).to_numpy(zero_copy_only=False).astype("S")
            for texts in (self.texts, pc.utf8_reverse(self.texts))
        )
        return forwards, backwards


@dataclass(frozen=True)
class Lexicon:
    """A column's common labels, and the number of rows that have each."""

    texts: pa.Array
    counts: Ints

    def misspellings(self, labels: LabelCounts, copies: Ints) -> dict[int, Misspelling]:
        """Find those of `labels` that are misspelt, by their keys."""
        found: dict[int, Misspelling] = {}
        if not len(labels.keys) or not len(self.counts):
            return found
        is_short = pc.binary_length(labels.texts).to_numpy() <= LONGEST_LABEL
        labels, copies = labels.where(is_short), copies[is_short]
        rare, common = self._close_pairs(_Plain.of(labels.texts), copies)
        pairs = zip(labels.texts.take(rare).to_pylist(), self.texts.take(common).to_pylist(), strict=True)
        for one, other, (label, meant) in zip(rare.tolist(), common.tolist(), pairs, strict=True):
            key, counts = labels.keys.item(one), (copies.item(one), self.counts.item(other))
            is_rare = counts[1] >= LEAST_RATIO * counts[0] or label.strip() == meant.strip()  # padding is in any share
            slip = None if key in found or not is_rare else slip_of(label, meant, *counts, self._habits)
            if slip is Slip.STYLE or (slip and self._is_typo(label, meant)):
                is_sure = slip is Slip.STYLE or self._is_sure(label, meant, counts[1] >= CLEAR_RATIO * counts[0])
                is_likely = self._habits.are_few or not (label.istitle() and meant.istitle())
                found[key] = Misspelling(label, meant, *counts, slip, is_sure, is_likely)
        return found

    def _is_sure(self, label: str, meant: str, is_rare: bool) -> bool:
        """Whether no other label would come so near by chance."""
        is_distinct = self._habits.are_few or len(meant) >= _LONG_LABEL
        is_plain = means_common_words(label, meant) or (is_rare and self._habits.are_few)
        return is_distinct and is_plain and not is_code(meant) and not is_in_use(label)

    def _is_typo(self, label: str, meant: str) -> bool:
        """Whether a slip of the keyboard is likelier than another name."""
        if is_code(meant) or (meant.isupper() and not label.isupper()):
            return any(map(str.isalnum, meant)) and any(map(str.isalnum, label))
        has_other_initial = label[0] != meant[0] and sorted(label) != sorted(meant)
        is_another_name = has_other_initial and not self._habits.are_few and len(meant) < _LONG_LABEL
        return not is_another_name and not has_real_words(label, meant)

    @cached_property
    def _plain(self) -> _Plain:
        return _Plain.of(self.texts)

    @cached_property
    def _orders(self) -> list[tuple[Ints, Array]]:
        orders = [np.argsort(each, kind="stable") for each in self._plain.spellings]
        return [(order, each[order]) for order, each in zip(orders, self._plain.spellings, strict=True)]

    @cached_property
    def _habits(self) -> Habits:
        in_capitals = self.counts[np.asarray(pc.equal(self.texts, pc.utf8_upper(self.texts)))].sum()
        return Habits(
            len(self.texts) <= _FEW_LABELS,
            len(self.texts) <= _HANDFUL,
            bool(in_capitals >= _CAPITALS_SHARE * self.counts.sum()),
        )

    def _close_pairs(self, labels: _Plain, copies: Ints) -> tuple[Ints, Ints]:
        """Pairs of a rare and a common label that are few edits apart, the likeliest first."""
        neighbours, plain = self._neighbours(labels), self._plain
        most_edits = np.maximum(plain.lengths // CHARACTERS_PER_EDIT * (len(self.texts) <= _FEW_LABELS), 1)
        is_possible = self.counts[neighbours] > copies[:, None]
        is_possible &= plain.digits[neighbours] == labels.digits[:, None]
        is_possible &= np.abs(plain.lengths[neighbours] - labels.lengths[:, None]) <= most_edits[neighbours]
        rare, common = np.nonzero(is_possible)[0], neighbours[is_possible]
        if not len(rare):
            return rare, common
        cutoff = int(most_edits.max())
        edits = cpdist(labels.strings[rare], plain.strings[common], scorer=OSA.distance, score_cutoff=cutoff)
        close = np.flatnonzero(edits <= most_edits[common])
        close = close[np.lexsort((common[close], -self.counts[common[close]], edits[close]))]
        return rare[close], common[close]

    def _neighbours(self, labels: _Plain) -> Ints:
        """Find candidates by sorted neighbourhood, as [label, common label]. An edit spares the start or the end."""
        count = len(self.texts)
        if count <= 4 * _WINDOW:
            return np.tile(np.arange(count), (len(labels.texts), 1))
        windows = []
        for spellings, (order, ordered) in zip(labels.spellings, self._orders, strict=True):
            places = np.searchsorted(ordered, spellings)[:, None] + np.arange(-_WINDOW, _WINDOW)
            windows.append(order[places.clip(0, count - 1)])
        return np.hstack(windows)
