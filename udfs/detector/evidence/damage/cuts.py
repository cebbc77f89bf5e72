"""Text that was cut off at a width."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Array, Bools, Ints
from oddduck.udfs.detector.catalog import all_texts, is_written_freely, rows_with, texts_in
from oddduck.udfs.detector.columns.characters import bytes_of, matches
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.evidence.damage.check import Damage
from oddduck.udfs.detector.rows import Row, Rows, Sample
from oddduck.udfs.profile.tally import TextTally
from oddduck.udfs.runtime.compiled import kernel

_LEAST_WIDTH = 10  # characters; shorter texts start one another by chance
_PILE = 2  # times as many different texts have the greatest length as have any of the next few
_OPEN_END = r"[^.!?)\]\"']$"


@dataclass(frozen=True, eq=False)
class Cut(Damage):
    width: int
    wholes: Mapping[str, str | None]  # each cut text, and the one text that it is the start of

    @property
    def claim(self) -> str:
        return f"is cut off at {self.width} characters"

    @property
    def rule(self) -> str | None:
        return self.feature.wording.one_of(list(self.wholes))

    def damaged(self, rows: Rows) -> Ints:
        is_cut = pc.is_in(texts_in(rows, self.feature).distinct, pa.array(self.wholes, pa.large_string()))
        return rows_with(rows, self.feature, is_cut.to_numpy(zero_copy_only=False))[0]

    def repaired(self, row: Row) -> str | None:
        return self.wholes[row.text(self.feature) or ""]

    def stored(self) -> None:
        return None


def cuts(sample: Sample) -> Iterator[Damage]:
    for feature in sample.features:
        tally = sample.tallies[feature.index]
        if is_written_freely(feature) and feature.reading.is_hashed and isinstance(tally, TextTally):
            texts = all_texts(sample, feature)
            lengths = pc.utf8_length(texts).to_numpy()
            if lengths.max(initial=0) >= _LEAST_WIDTH and 2 * tally.with_spaces > tally.present:
                yield from _starts_of_others(feature, texts) or _pile_at_the_end(feature, texts, lengths)


def _starts_of_others(feature: Feature, texts: pa.Array) -> list[Cut]:
    """Find the width, if any, at which several texts stop in the middle of a word that other texts go on with."""
    ordered = texts.take(pc.sort_indices(texts))
    lengths, sizes = pc.utf8_length(ordered).to_numpy(), pc.binary_length(ordered).to_numpy()
    (data, starts), is_start = bytes_of(ordered), np.zeros(len(ordered), bool)
    _mark_starts(data, starts, is_start)
    places = np.flatnonzero(is_start & (lengths >= _LEAST_WIDTH))
    seams = np.array([data[starts[places + 1] + sizes[places] + step] for step in (-1, 0)]) | 32  # in small letters
    in_words = np.bincount(lengths[places[((seams >= ord("a")) & (seams <= ord("z"))).all(axis=0)]], minlength=1)
    width = int(in_words.argmax())
    places = places[lengths[places] == width]
    if in_words[width] < max(3, in_words.sum() / 2) or 2 * len(places) < np.count_nonzero(lengths == width):
        return []
    wholes = {}
    for place in places.tolist():
        cut, whole, *others = ordered[place : place + 3].to_pylist()
        wholes[cut] = None if others and others[0].startswith(cut) else whole
    return [Cut(feature, width, wholes)]


def _pile_at_the_end(feature: Feature, texts: pa.Array, lengths: Ints) -> list[Cut]:
    """Find a cut at the greatest length, if far more texts have it than the lengths just below, and end abruptly."""
    counts, width = np.bincount(lengths), int(lengths.max())
    longest = texts.filter(lengths == width)
    unfinished = longest.filter(matches(longest, _OPEN_END))
    is_pile = (
        max(FEWEST_PEERS, _PILE * counts[-FEWEST_PEERS:-1].max()) <= len(unfinished) and counts[-1] < len(texts) / 2
    )
    is_reached = np.count_nonzero(counts[-2 * FEWEST_PEERS :]) > FEWEST_PEERS  # by texts that are nearly as long
    is_padded = matches(longest, r"\s\s$").mean() > 0.5
    return [Cut(feature, width, dict.fromkeys(longest.to_pylist()))] if is_pile and is_reached and not is_padded else []


@kernel
def _mark_starts(data: Array, starts: Ints, is_start: Bools) -> None:
    """Mark each of some sorted texts that the next one starts with."""
    for text in range(len(is_start) - 1):
        own, following = starts[text], starts[text + 1]
        size, same = following - own, 0
        while same < size < starts[text + 2] - following and data[own + same] == data[following + same]:
            same += 1
        is_start[text] = same == size
