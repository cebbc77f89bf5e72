"""Looks in the sample for columns that agree whenever another does.

Two rows that share a key are enough to test it, so a sample also shows keys of which it holds few repeats.
"""

import numpy as np

from oddduck.udfs.arrays import Ints
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.counts import NO_KEY
from oddduck.udfs.detector.evidence.dependency.aspects import Aspect, Link
from oddduck.udfs.detector.rows import Sample

_FEWEST_TWINS, _ENOUGH_TWINS = 20, 400  # pairs of rows with the same key
_REPEATING_SHARE = 0.2  # of the table's rows have a key that an earlier row has
_MOST_DISAGREEING = 0.25  # of twins, when a tenth of the rows are wrong
_MOST_OF_CHANCE = 0.7  # of the disagreement between strangers; generous, as typos add to both
_LEAST_VARIED = 0.02  # a column in which fewer strangers disagree is all but constant
_MOST_KEYS = 64  # columns tried
_KEYS_PER_TARGET = 3
_ROW_BUDGET = 1 << 24  # rows times links
_FEWEST_LINKS, _MOST_LINKS = 16, 96


def promising_links(sample: Sample) -> list[Link]:
    features = [each for each in sample.features if not each.is_constant and each.role is not Role.EMPTY]
    features = [each for each in features if each is not sample.group]
    targets = [Aspect(each) for each in features] + [Aspect(each, True) for each in features if each.has_nulls]
    has_text = any(each.is_hash for each in targets)
    keys = [each for each in targets if _may_be_key(each, has_text)]
    keys = sorted(keys, key=lambda each: (each.is_nullness, each.is_magnitude))[:_MOST_KEYS]
    if not keys or len(features) < 2 or sample.count < _FEWEST_TWINS:
        return []
    table = np.column_stack([each.values(sample) for each in targets])
    table[np.isnan(table)] = np.inf  # NULL agrees with NULL

    ranked: dict[Aspect, list[tuple[float, int, Link]]] = {}
    for key in keys:
        first, second = _twins(sample, Link(key, key, sample.group))
        if len(first) < _FEWEST_TWINS:
            continue
        ones, twins = table[first], table[second]
        disagreeing, by_chance = (ones != twins).mean(0), (ones != np.roll(twins, len(twins) // 2 + 1, 0)).mean(0)
        is_fixed = (disagreeing <= np.minimum(_MOST_DISAGREEING, _MOST_OF_CHANCE * by_chance)) & (
            by_chance > _LEAST_VARIED
        )
        fixed = {targets[place]: disagreeing[place] for place in np.flatnonzero(is_fixed)}
        for target, share in fixed.items():
            is_implied = target.is_nullness and fixed.get(Aspect(target.feature), 1) <= 2 * share
            if _may_fix(key, target) and not is_implied:
                ranked.setdefault(target, []).append((share, key.feature.index, Link(key, target, sample.group)))

    # Every target's best key comes before any target's second best.
    links = [
        (place, share, link)
        for candidates in ranked.values()
        for place, (share, _, link) in enumerate(sorted(candidates, key=lambda each: each[:2])[:_KEYS_PER_TARGET])
    ]
    most = np.clip(_ROW_BUDGET // sample.population, _FEWEST_LINKS, _MOST_LINKS)
    return [link for _, _, link in sorted(links, key=lambda each: each[:2])[:most]]


def _may_be_key(aspect: Aspect, has_text: bool) -> bool:
    """Whole numbers may be codes that nothing marks as such. A table of measurements alone is spared the search."""
    feature = aspect.feature
    if aspect.is_nullness or feature.reading.is_hashed or feature.role in (Role.KEY, Role.CODE):
        return True
    is_whole = feature.kind in (Kind.INTEGER, Kind.BOOLEAN) or (feature.kind is Kind.NUMBER and feature.decimals == 0)
    return has_text and is_whole


def _may_fix(key: Aspect, target: Aspect) -> bool:
    return key.feature is not target.feature and (target.is_nullness or not key.is_nullness)


def _twins(sample: Sample, link: Link) -> tuple[Ints, Ints]:
    """Pairs of rows with the same key, in a random order. There are none if the key seldom repeats."""
    keys = link.keys(sample)
    for rows in (2 * _ENOUGH_TWINS, sample.count):
        order = np.argsort(keys[:rows], kind="stable")
        ordered = keys[order]
        places = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] != NO_KEY))
        if len(places) >= _ENOUGH_TWINS or rows >= sample.count:
            break
    if len(places) * sample.population / len(order) < _REPEATING_SHARE * np.count_nonzero(ordered != NO_KEY):
        places = places[:0]
    places = places[np.argsort(order[places + 1])[:_ENOUGH_TWINS]]
    return order[places], order[places + 1]
