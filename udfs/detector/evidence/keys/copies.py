"""Tells copied rows from rows that are alike by chance.

Where chance makes equal rows, it makes many more that are equal in all columns but one. Copies come without those.
"""

import math
from collections.abc import Sequence

import numpy as np

from oddduck.udfs.arrays import Words
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.evidence.keys.candidates import Key, distinct_rows, is_rounded
from oddduck.udfs.detector.evidence.keys.checks import Repeats
from oddduck.udfs.detector.evidence.keys.ledgers import Count
from oddduck.udfs.detector.rows import Sample

_IMPROBABLE = 5  # times as many repeats as chance gives
_FEWEST_COLUMNS, _WIDE = 3, 6
_FINE = 0.05  # of the rows; a column with more values names things, and not kinds of thing
_IDENTIFYING = 0.9  # of the different rows have values of their own
_LOAD = 0.05  # of the rows; so many come twice only if they were loaded twice. Fewer may be two pizzas of one order
_MOST_THIRDS = 0.1  # of the repeated rows come a third time. A load runs twice, and real repeats do not stop at two


def row_keys(sample: Sample, serials: Sequence[Feature]) -> list[Key]:
    """Make keys of the whole row, and of the row without its serial numbers, which a second load would give anew."""
    features = sample.of_role(*Role)
    if any(is_rounded(sample, each) for each in features):
        return []
    rest = tuple(each for each in features if each not in serials)
    keys = [Key(tuple(features), sample.group, is_row=True)] if len(features) + len(serials) >= _FEWEST_COLUMNS else []
    if serials and len(rest) >= _FEWEST_COLUMNS:
        keys.append(Key(rest, sample.group, is_row=True, ignored=tuple(serials)))
    return keys


def copied_rows(sample: Sample, counts: Sequence[tuple[Key, Count]]) -> list[Repeats]:
    checks: list[Repeats] = []
    for key, count in counts:
        whole = checks[0] if checks else None
        repeats = count.repeats - (whole.count.repeats if whole else 0)
        # Payments repeat of themselves, and so do the rows for each item, and rows in which nothing names a thing.
        may_be_natural = key.ignored or 2 * count.repeats > count.present or not _names_things(sample)
        if repeats and (_come_evenly(count) or not may_be_natural) and _are_improbable(sample, key, count, repeats):
            is_load = repeats >= _LOAD * count.present and _come_evenly(count)
            is_sure = is_load or (_has_identity(sample, key) and not (key.ignored and repeats < FEWEST_PEERS))
            checks.append(Repeats(key, count, Basis.DAMAGE if is_sure else Basis.HABIT, whole))
    return checks


def _has_identity(sample: Sample, key: Key) -> bool:
    """Whether the two finest columns tell nearly all rows apart, so that no two rows can truly be alike."""
    finest = sorted(key.features, key=sample.distinct_count)[-2:]
    hashes = row_hashes([sample.raw[each.index] for each in finest], 0)
    return len(np.unique(hashes)) >= _IDENTIFYING * len(distinct_rows(sample))


def _names_things(sample: Sample) -> bool:
    """Whether some column has names or identifiers, and enough of them to tell rows apart."""
    names = [
        each for each in sample.of_role(*Role) if each.kind is Kind.TEXT or each.role in (Role.KEY, Role.IDENTIFIER)
    ]
    return any(sample.distinct_count(each) > _FINE * sample.count for each in names)


def _come_evenly(count: Count) -> bool:
    """Whether nearly every repeated row comes twice, or else every row comes equally often."""
    repeated, distinct = len(count.repeated), count.present - count.repeats
    return count.repeats <= (1 + _MOST_THIRDS) * repeated or (repeated == distinct and count.present % distinct == 0)


def _are_improbable(sample: Sample, key: Key, count: Count, repeats: int) -> bool:
    columns = [sample.raw[each.index] for each in (*key.features, key.group) if each]
    hashes = [row_hashes([values], seed) for seed, values in enumerate(columns)]
    whole, pairs, scale = np.sum(hashes, axis=0), sample.count**2 / 2, (sample.population / sample.count) ** 2
    copies = _twins(whole)
    chances = [(_twins(each) - copies) / pairs for each in hashes]  # copies must not vouch for themselves
    if len(hashes) < _WIDE:  # so few columns may all follow from one
        return repeats > 2 * scale * pairs * min(chances)
    is_beyond_chance = scale * pairs * math.prod(chances) * _IMPROBABLE**4 < repeats
    if is_beyond_chance and not key.ignored and repeats >= FEWEST_PEERS and _come_evenly(count):
        return True  # its rows may be much alike, and yet be kept unique by a key that no one column shows
    # For each pair that differs in one column alone, chance gives so many that agree there too.
    odds = [min(chance / (1.001 - chance), _IMPROBABLE) for chance in chances]
    by_near_twins = max((_twins(whole - own) - copies) * each for own, each in zip(hashes, odds, strict=True))
    # A column that follows from others never differs alone. So go by the last pairs that the most telling ones leave.
    agreed = np.zeros(sample.count, np.uint64)
    for place in np.argsort(chances):
        agreed += hashes[place]
        by_last_pairs, pairs = pairs * chances[place], _twins(agreed) - copies
        if pairs <= copies:
            break
    by_chance = scale * max(by_near_twins, by_last_pairs)
    return bool(max(repeats, copies * scale) >= _IMPROBABLE * (by_chance + np.sqrt(by_chance)))


def _twins(hashes: Words) -> float:
    """The number of pairs that are equal."""
    copies = np.unique(hashes, return_counts=True)[1]
    return float(copies @ (copies - 1)) / 2
