"""Picks the columns that might be unique, and works out how many repeats chance would give each.

Uniqueness shows in two ways. Serial numbers and the times of a series repeat far less than chance would have them.
Long codes and exact measurements would never repeat by chance, so a repeat is a copy. Between the two lie columns
such as amounts, whose few repeats mean nothing.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats, Words
from oddduck.udfs.columns.column import EXACT_INTEGERS, Kind
from oddduck.udfs.columns.roles import Role, name_words
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.detector.columns.characters import matches
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.counts import NO_KEY, keys_of
from oddduck.udfs.detector.evidence.keys.ledgers import fits_bitmap
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.profile.tally import NumericTally

# The share of rows that may repeat: of a key; of a code, which may be a customer's who came back; of anything else.
_KEY_SHARE, _CODE_SHARE, _OTHER_SHARE = 0.06, 0.01, 0.003
_ROW_SHARE = 0.12  # of a table with a key, as when one load in ten ran twice
_PHRASE_SHARE = 0.25  # of a column's values have a space
_FEW_REPEATS, _FEW_SHARE = 5, 0.06  # in a small table, so many repeats are few even as such a share
_ENFORCED_RATIO, _ENFORCED_MARGIN = 4, 5  # chance stays so far below its mean in under one column of 200
_COPY_CHANCE = 0.002  # of a repeat, below which it is a copy
_DECLARED_CHANCE = 0.25  # the same for a column that is named as the key
_GLANCE = 256  # rows, in which most columns already repeat
_MOST_DECIMALS = 6
_NEIGHBOURS = 8  # whose span gives the density of values
_LABELS_STUDIED, _ROWS_STUDIED = 1000, 4000
_LONGEST_KEY = 64  # bytes, on average
_MOST_SERIES_LABELS = 8  # columns tried as the name of a series
_KEY_WORDS = frozenset({"id", "key", "uuid", "guid", "pk"})


@dataclass(frozen=True, eq=False)
class Key:
    features: tuple[Feature, ...]  # the one that is blamed comes first
    group: Feature | None  # it is unique within each `per` group
    least: float | None = None  # if set, the keys are whole numbers, counted from this one
    is_whole_row: bool = False

    def of(self, rows: Rows) -> Words:
        """NO_KEY for a row that lacks it. A placeholder is no key."""
        return rows.memo(self, lambda: self._of(rows))

    def _of(self, rows: Rows) -> Words:
        indices = [each.index for each in (*self.features, self.group) if each]
        if self.is_whole_row:
            return row_hashes([rows.raw[index] for index in indices], 0)
        if self.least is None:
            return keys_of([rows.values[index] for index in indices])
        offsets = rows.values[indices[0]] - self.least
        return np.where(offsets >= 0, offsets, -1).astype(np.int64).view(np.uint64)  # -1 is NO_KEY


@dataclass(frozen=True)
class Candidate:
    key: Key
    by_chance: float  # the repeats to expect in the whole table
    copied_share: float  # the most rows that may be copies, for uniqueness to be the rule
    span: int | None = None  # of the keys, if they fit a bitmap
    is_primary: bool = False  # it is the likeliest of the columns to identify the rows

    def is_unique(self, present: int, repeats: int) -> bool:
        few = min(_FEW_REPEATS, _FEW_SHARE * present)
        if self._is_enforced(repeats):
            return repeats <= max(_KEY_SHARE * present, few)
        is_declared = self.is_primary and _is_named(self.key.features[0])
        are_copies = self.by_chance <= (_DECLARED_CHANCE if is_declared else _COPY_CHANCE) * max(repeats, 1)
        return are_copies and self.copied_share > 0 and repeats <= max(self.copied_share * present, few)

    @property
    def identifies_rows(self) -> bool:
        return self.is_primary or self._is_enforced(0)

    def is_required(self, repeats: int) -> bool:
        is_alone = len(self.key.features) == 1 and self.key.features[0].kind in (Kind.INTEGER, Kind.NUMBER, Kind.TEXT)
        return is_alone and (self.is_primary or self._is_enforced(repeats))

    def _is_enforced(self, repeats: int) -> bool:
        first = self.key.features[0]
        may_be = not self.key.is_whole_row and (first.role is Role.TIME or _is_code(first))  # a measurement never is
        return may_be and self.by_chance >= _ENFORCED_RATIO * repeats + _ENFORCED_MARGIN


def key_candidates(sample: Sample) -> list[Candidate]:
    """The most promising first."""
    features = [each for each in sample.features if each is not sample.group and not each.is_constant]
    times = [each for each in features if each.role is Role.TIME]
    codes = [each for each in features if each not in times and _is_code(each)]
    unique = [each for each in codes if _seldom_repeats(sample, each)]
    primary = _primary(sample, unique)
    found = [_candidate(sample, each, each is primary) for each in unique]
    # Where rows are things with an identity, a measurement that two share to the last digit was copied.
    if found and sample.is_whole and not sample.purpose.for_new_rows:
        measures = [each for each in features if each.role is Role.NUMBER and each not in codes]
        found += [_candidate(sample, each, False) for each in measures if _seldom_repeats(sample, each)]
    if not sample.purpose.for_new_rows:
        found += [_series(sample, each) for each in times]
    return sorted(filter(None, found), key=lambda each: (not each.is_primary, -each.by_chance))


def row_candidate(sample: Sample, has_key: bool) -> Candidate | None:
    features = tuple(each for each in sample.features if each is not sample.group)
    key = Key(features, sample.group, is_whole_row=True)
    share = _ROW_SHARE if has_key else _OTHER_SHARE
    is_rounded = any(_is_rounded(sample, each) for each in features)
    if len(features) < 2 or is_rounded or _repeat_share(key.of(sample)) > max(share, _FEW_REPEATS / sample.count):
        return None
    distinct = np.unique(key.of(sample)[:_ROWS_STUDIED], return_index=True)[1]  # copies must not vouch for themselves
    columns = {each: np.fmin(sample.raw[each.index][distinct], np.inf) for each in features[:64]}
    chances = {each: _twin_chance(np.sort(values)) for each, values in columns.items()}
    # The two most telling columns alone count. More would depend on each other, and so understate chance.
    first, second = sorted(chances, key=chances.__getitem__)[:2]
    among_neighbours = _chance_in_turn(columns[second][np.argsort(columns[first])], second)
    return Candidate(key, _pairs(sample) * chances[first] * max(chances[second], among_neighbours), share)


def _chance_in_turn(values: Floats, feature: Feature) -> float:
    """That a value equals the next, going by their usual distance. It is high if their order all but fixes them."""
    values = values[np.isfinite(values)]
    if feature.reading.is_hashed or len(values) < 2:
        return 0.0
    grain, half_gaps = _grain(np.sort(values), feature), np.abs(np.diff(values / 2))
    return grain / max(4 * float(np.median(half_gaps)), grain)


def _is_code(feature: Feature) -> bool:
    is_whole = feature.kind is Kind.INTEGER or (feature.kind is Kind.NUMBER and feature.decimals == 0)
    is_label = feature.reading.is_hashed or feature.role in (Role.IDENTIFIER, Role.KEY, Role.CODE)
    return feature.role is not Role.EMPTY and (is_label or is_whole)


def _is_rounded(sample: Sample, feature: Feature) -> bool:
    """As doubles, different integers can be equal."""
    if feature.kind is not Kind.INTEGER or feature.reading.is_hashed:
        return False
    return bool(np.abs(sample.ordered(feature)).max(initial=0) >= EXACT_INTEGERS)


def _seldom_repeats(sample: Sample, feature: Feature) -> bool:
    key = Key((feature,), sample.group)
    glance = [sample.values[each.index][:_GLANCE] for each in (*key.features, key.group) if each]
    most = _ROW_SHARE + _KEY_SHARE
    return _repeat_share(keys_of(glance)) <= most and _repeat_share(key.of(sample)) <= most


def _repeat_share(keys: Words) -> float:
    """Of the rows that have a key; 1 if most have none."""
    present = np.sort(keys[keys != NO_KEY])
    return np.count_nonzero(present[1:] == present[:-1]) / len(present) if 2 * len(present) > len(keys) else 1.0


def _primary(sample: Sample, features: list[Feature]) -> Feature | None:
    """The most nearly unique of the columns that are named as keys, or else of the codes."""
    likely = [each for each in features if _is_named(each)] or [each for each in features if _is_coded(sample, each)]
    return min(likely, key=lambda each: _repeat_share(Key((each,), sample.group).of(sample)), default=None)


def _is_named(feature: Feature) -> bool:
    return not _KEY_WORDS.isdisjoint(name_words(feature.name))


def _is_coded(sample: Sample, feature: Feature) -> bool:
    """Text such as ORD-00123, as against a name or an address."""
    return feature.kind is Kind.TEXT and matches(_some_texts(sample, feature), r"^[^\s@]*\d[^\s@]*$").mean() > 0.8


def _candidate(sample: Sample, feature: Feature, is_primary: bool) -> Candidate | None:
    share = _KEY_SHARE if is_primary else _CODE_SHARE if _is_named(feature) else _OTHER_SHARE
    key, span, tally = Key((feature,), sample.group), None, sample.tallies[feature.index]
    if feature.kind is Kind.TEXT:
        texts = _some_texts(sample, feature)
        if not len(texts) or pc.mean(pc.binary_length(texts)).as_py() > _LONGEST_KEY:
            return None
        if matches(texts, " ").mean() < _PHRASE_SHARE:
            share = max(share, _CODE_SHARE)
        chance = _chance_of_numbered(texts)
    elif _is_rounded(sample, feature):
        return None
    else:
        ordered = sample.ordered(feature)
        chance = _crowding(ordered, _grain(ordered, feature))
    if feature.kind is Kind.INTEGER and isinstance(tally, NumericTally) and not sample.group:
        is_exact = max(-tally.low, tally.high) < EXACT_INTEGERS
        if is_exact and fits_bitmap(tally.high - tally.low + 1, sample.population):
            key, span = Key((feature,), None, tally.low), int(tally.high - tally.low + 1)
    by_chance = _pairs(sample, len(sample.ordered(feature)) / sample.count) * chance
    if not sample.is_whole and not is_primary and share < _CODE_SHARE and by_chance < _KEY_SHARE * sample.population:
        return None  # in a large table, it is not worth a list of every value
    return Candidate(key, by_chance, share, span, is_primary)


def _series(sample: Sample, time: Feature) -> Candidate | None:
    """A time that comes once, or once for each value of some label."""
    ordered = sample.ordered(time)
    chance = max(_crowding(ordered, _period(ordered, time)), _twin_chance(ordered))
    labels = [each for each in sample.features if each.is_label and not each.is_constant and each is not sample.group]
    for features in [(time,), *((time, label) for label in labels[:_MOST_SERIES_LABELS])]:
        key = Key(features, sample.group)
        by_chance = _pairs(sample) * chance * np.prod([_twin_chance(sample.ordered(each)) for each in features[1:]])
        if by_chance < max(_ENFORCED_MARGIN, _KEY_SHARE * sample.population):
            continue
        repeats = _repeat_share(key.of(sample)) * sample.population**2 / sample.count
        if repeats <= (_ROW_SHARE + _KEY_SHARE) * sample.population and _ENFORCED_RATIO * repeats <= by_chance:
            return Candidate(key, float(by_chance), copied_share=0.0)
    return None


def _pairs(sample: Sample, present_share: float = 1.0) -> float:
    """Of the table's rows that have a value, within each `per` group."""
    same_group = _twin_chance(sample.ordered(sample.group)) if sample.group else 1.0
    return (sample.population * present_share) ** 2 / 2 * same_group


def _twin_chance(ordered: Floats) -> float:
    """That two rows have the same value. A sample without twins counts as having one pair."""
    copies = np.diff(np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])))
    return max(float(copies @ (copies - 1)), 2) / max(len(ordered) * (len(ordered) - 1), 2)


def _crowding(ordered: Floats, grain: float) -> float:
    """The chance that two values are equal, were they drawn independently and as densely as these."""
    if len(ordered) <= _NEIGHBOURS:
        return 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        spans = np.fmax((ordered[_NEIGHBOURS:] - ordered[:-_NEIGHBOURS]) / grain, 1)
    return float(np.mean((_NEIGHBOURS - 1) / spans) / len(ordered))


def _grain(ordered: Floats, feature: Feature) -> float:
    """The least distance that two different values can have."""
    if (ordered == ordered.round()).all() and np.abs(ordered).max() <= EXACT_INTEGERS:
        return float(np.gcd.reduce(np.diff(ordered).astype(np.int64))) or 1.0
    is_single = (ordered == ordered.astype(np.float32)).all()  # whatever type holds them now
    precision = np.finfo(np.float32 if is_single else np.float64).eps
    least = float(precision) * max(-ordered.item(0), ordered.item(-1)) or 1e-300
    glance = ordered[:: 1 + len(ordered) // _GLANCE]
    usual = (decimals for decimals in range(_MOST_DECIMALS + 1) if (glance.round(decimals) == glance).mean() > 0.75)
    return max(least, 10.0 ** -next(usual, math.inf) if feature.decimals is None else 10.0**-feature.decimals)


def _period(ordered: Floats, time: Feature) -> float:
    """Months differ in length, and a logger's clock wavers."""
    gaps = np.diff(ordered[np.isfinite(ordered)])
    gaps = gaps[gaps > 0]
    usual = float(np.median(gaps)) if len(gaps) else 1.0
    is_regular = np.count_nonzero(np.abs(gaps - usual) <= usual / 8) >= 0.8 * len(gaps)
    return usual if is_regular else _grain(ordered, time)


def _some_texts(sample: Sample, feature: Feature) -> pa.Array:
    indices, distinct = sample.texts(feature)
    indices = indices[:_LABELS_STUDIED]
    return distinct.take(indices[indices >= 0])


def _chance_of_numbered(texts: pa.Array) -> float:
    """Texts that differ only in a number, as ORD-00123 does from the next, are as crowded as those numbers."""
    parts = pc.extract_regex(texts, r"^(?P<before>\D*)(?P<number>\d{1,15})(?P<after>\D*)$").drop_null()
    if 2 * len(parts) < len(texts):
        return 0.0
    frames = pc.binary_join_element_wise(parts.field(0), parts.field(2), pa.scalar("0", pa.large_string()))
    shares = pc.value_counts(frames).field("counts").to_numpy() / len(parts)
    numbers = np.sort(parts.field(1).cast(pa.float64()).to_numpy())
    return _crowding(numbers, 1.0) * float(shares @ shares)
