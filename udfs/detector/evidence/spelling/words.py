"""Misspellings of a word that many labels share, such as `Reqional` among the names of airports."""

import re
from functools import cache

import numpy as np
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from oddduck.udfs.detector.catalog import LabelCounts
from oddduck.udfs.detector.columns.characters import transliterated
from oddduck.udfs.detector.evidence.spelling.dictionary import has_real_words, means_common_words
from oddduck.udfs.detector.evidence.spelling.slips import Misspelling, Slip, folded, is_code

_LEAST_RATIO = 15  # a stock word is in so many times more labels than its misspelling
_LEAST_SHARE = 0.03  # of the labels, which bounds the number of stock words
_SHORTEST_WORD = 6  # shorter ones have many real neighbours
_LONGEST_MEAN_LABEL = 60  # sentences hold every word of the language, and so every real neighbour
_MOST_COPIES = 4  # a label that more rows bear was written on purpose
_LETTERS_ONLY = bytes(code if code > 127 or chr(code).isalpha() else ord(" ") for code in range(256))


def misspelt_words(labels: LabelCounts) -> dict[int, Misspelling]:
    """The labels that misspell one of the column's stock words, by their keys."""
    texts = labels.texts
    if len(texts) < _LEAST_RATIO or pc.mean(pc.binary_length(texts)).as_py() > _LONGEST_MEAN_LABEL:
        return {}
    split = pc.ascii_split_whitespace(transliterated(texts, _LETTERS_ONLY))
    encoded = split.flatten().dictionary_encode()
    words, occurrences = encoded.dictionary, encoded.indices.to_numpy()
    uses, lengths = np.bincount(occurrences), pc.utf8_length(words).to_numpy()
    stock = np.flatnonzero((uses >= max(_LEAST_RATIO, _LEAST_SHARE * len(texts))) & (lengths >= _SHORTEST_WORD))
    rare = np.flatnonzero((uses * _LEAST_RATIO <= uses[stock].max(initial=0)) & (lengths >= _SHORTEST_WORD - 1))
    if not len(rare):
        return {}
    rare_words, stock_words = words.take(rare).to_pylist(), words.take(stock).to_pylist()
    edits = cdist(rare_words, stock_words, scorer=OSA.distance, score_cutoff=1, dtype=np.uint8)
    typos = {
        rare[one]: (rare_words[one], stock_words[other], stock[other])
        for one, other in np.argwhere(edits == 1)
        if uses[rare[one]] * _LEAST_RATIO <= uses[stock[other]]
        if rare_words[one][0].lower() == stock_words[other][0].lower()  # another initial makes another name
        if not _are_forms(rare_words[one], stock_words[other])
        if not has_real_words(rare_words[one], stock_words[other])
    }
    owners = split.value_parent_indices().to_numpy()
    labels_with = cache(lambda word: len(np.unique(owners[occurrences == word])))
    found = {}
    for place in np.flatnonzero(np.isin(occurrences, list(typos)) & (labels.counts[owners] <= _MOST_COPIES)):
        label, (typo, word, meant) = texts[owners[place]].as_py(), typos[occurrences[place]]
        corrected = re.sub(rf"(?<![^\W\d_]){re.escape(typo)}(?![^\W\d_])", word, label)
        slip = Slip.STYLE if folded(typo) == folded(word) else Slip.TYPO
        if label != typo and not is_code(label):  # a stock word is part of names, and no name itself
            found[labels.keys.item(owners[place])] = Misspelling(
                label, corrected, 1, labels_with(meant), slip, is_sure=means_common_words(typo, word), word=word
            )
    return found


def _are_forms(word: str, stock: str) -> bool:
    """Whether two words are forms of one, in another case or with another ending, as are Brewery and Brewers."""
    word, stock = word.lower(), stock.lower()
    return word[:-1] in (stock, stock[:-1]) or word + "s" == stock or word.lstrip("ºª") == stock
