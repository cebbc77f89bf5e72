"""Searches the sample for approximate functional dependencies: columns that agree whenever another does.

Two rows that share a key are enough to test it, so a sample also shows keys of which it holds few repeats.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Ints
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.feature import LABELS, Feature
from oddduck.udfs.detector.counts import NO_KEY, twins_of
from oddduck.udfs.detector.evidence.dependency.aspects import Aspect, Link
from oddduck.udfs.detector.rows import Sample

_FEWEST_TWINS, _ENOUGH_TWINS = 20, 400  # pairs of rows with the same key
_GLANCE = 1024  # rows, which are enough for a key of few values
_FINE_SHARE = 0.05  # a key with more values than this share of some rows is a fine one
_REPEATING_SHARE = 0.2  # of the table's rows have a key that an earlier row has
_MOST_DISAGREEING = 0.3  # of twins, when a tenth of the rows are wrong
_MOST_OF_CHANCE = 0.7  # of the disagreement between strangers; generous, as typos add to both
_LEAST_VARIED = 0.02  # a column in which fewer strangers disagree is all but constant
_MOST_KEYS = 64  # columns tried
_KEYS_PER_TARGET = 3
_ROW_BUDGET = 1 << 24  # rows times links
_FEWEST_LINKS, _MOST_LINKS = 16, 96


class _Promise(NamedTuple):
    disagreeing: float  # the share of the key's twins that differ in the target
    link: Link


def promising_links(sample: Sample) -> list[Link]:
    features = [each for each in sample.features if not each.is_constant and each.role is not Role.EMPTY]
    features = [each for each in features if each is not sample.group]
    targets = [Aspect(each) for each in features] + [Aspect(each, True) for each in features if each.has_nulls]
    keys = [each for each in targets if _may_be_key(each)]
    keys = sorted(keys, key=lambda each: (each.is_nullness, each.is_magnitude))[:_MOST_KEYS]
    if not keys or len(features) < 2 or sample.count < _FEWEST_TWINS:
        return []
    promises = [promise for key in keys for promise in _promises(sample, key, targets)]
    promises += _on_trust(sample, features)

    # Every target's best key comes before any target's second best.
    ranks: dict[Link, int] = {}
    keys_of_target: Counter[Aspect] = Counter()
    for _, link in sorted(promises, key=lambda each: each.disagreeing):
        if link not in ranks and keys_of_target[link.target] < _KEYS_PER_TARGET:
            ranks[link] = keys_of_target[link.target]
            keys_of_target[link.target] += 1
    most = min(max(_ROW_BUDGET // sample.population, _FEWEST_LINKS), _MOST_LINKS)
    return sorted(ranks, key=ranks.__getitem__)[:most]


def _promises(sample: Sample, key: Aspect, targets: list[Aspect]) -> list[_Promise]:
    first, second = _twins(sample, Link(key, key, sample.group))
    if len(first) < _FEWEST_TWINS:
        return []
    table = sample.memo("aspects", lambda: np.fmin([each.values(sample) for each in targets], np.inf))  # NULLs agree
    ones, twins = table[:, first], table[:, second]
    strangers = twins[:, np.random.default_rng(0).permutation(len(second))]
    disagreeing, by_chance = (ones != twins).mean(axis=1), (ones != strangers).mean(axis=1)
    is_fixed = (disagreeing <= np.minimum(_MOST_DISAGREEING, _MOST_OF_CHANCE * by_chance)) & (by_chance > _LEAST_VARIED)
    fixed = {targets[place]: place for place in np.flatnonzero(is_fixed)}
    return [
        _Promise(disagreeing.item(place), Link(key, target, sample.group))
        for target, place in fixed.items()
        if _may_fix(key, target) and not (target.is_nullness and Aspect(target.feature) in fixed)
    ]


def _on_trust(sample: Sample, features: list[Feature]) -> list[_Promise]:
    """Link the finest label to each column untested, since a sample's twins of a whole-row key are the wrong rows."""
    if sample.is_whole or not any(each.is_label for each in features):
        return []
    finest = max(features, key=sample.distinct_count)
    if not finest.is_label or sample.distinct_count(finest) < _FINE_SHARE * sample.count:
        return []
    links = [Link(Aspect(finest), Aspect(each), sample.group) for each in features if each is not finest]
    return [_Promise(_MOST_DISAGREEING, link) for link in links]


def _may_be_key(aspect: Aspect) -> bool:
    """Whether an aspect may be a key. An amount or a sentence may not, since two rows can share one by chance."""
    return aspect.is_nullness or aspect.feature.role in (*LABELS, Role.IDENTIFIER)


def _may_fix(key: Aspect, target: Aspect) -> bool:
    return key.feature is not target.feature and (target.is_nullness or not key.is_nullness)


def _twins(sample: Sample, link: Link) -> tuple[Ints, Ints]:
    """Pairs of rows with the same key. There are none if the key seldom repeats."""
    keys = link.keys(sample)
    for rows in (_GLANCE, sample.count):
        ones, others = twins_of(keys[:rows])
        if len(ones) >= (1 - _FINE_SHARE) * rows or rows >= sample.count:
            break
    tried = keys[:rows]
    if len(ones) * sample.population / len(tried) < _REPEATING_SHARE * np.count_nonzero(tried != NO_KEY):
        return ones[:0], others[:0]
    step = len(ones) // _ENOUGH_TWINS or 1
    return ones[::step], others[::step]
