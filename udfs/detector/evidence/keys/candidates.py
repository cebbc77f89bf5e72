"""Picks the columns that might be unique, and works out how many repeats chance would give each.

Uniqueness shows in two ways. Serial numbers and the times of a series repeat far less than chance would have them.
Long codes would never repeat by chance, so a repeat is a copy. Between the two lie columns such as sparse foreign
keys, whose few repeats mean nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats, Ints, Words
from oddduck.udfs.columns.column import EXACT_INTEGERS, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.detector.columns.characters import LETTER, matches
from oddduck.udfs.detector.columns.distribution import were_singles
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.columns.wording import spoken_list
from oddduck.udfs.detector.counts import NO_KEY, keys_of, twins_of
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.decide.ruling import MOST_WRONG
from oddduck.udfs.detector.evidence.keys.ledgers import fits_bitmap
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.profile.tally import NumericTally

_KEY_SHARE, _CODE_SHARE = 0.06, 0.01  # of the rows may repeat a key; or a code, which may be a returning customer's
_ENFORCED_RATIO, _ENFORCED_MARGIN = 4, 5  # chance stays so far below its mean in under one column of 200
_COPY_CHANCE = 0.002  # of a repeat, below which it is a copy
_DECLARED_CHANCE = 0.25  # the same for a column that is named as the key
_STRAYS = 0.001  # of the rows; so few huge numbers are wild answers, and no long keys
_GLANCE = 256  # rows, in which most columns already repeat
_NEIGHBOURS = 8  # whose span gives the density of values
_LABELS_STUDIED = 1000
_LONGEST_KEY = 64  # bytes, on average
_MOST_SERIES_LABELS = 8  # columns tried as the name of a series
_NAME = rf"^[^\x00-@\[-\x7f][^\x00-`{{-\x7f]+$|{LETTER} {LETTER}"  # one word with a capital, or several words
_FANNED_OUT = 0.8  # of the other columns agree between the rows of a key that a join has repeated


@dataclass(frozen=True, eq=False)
class Key:
    features: tuple[Feature, ...]  # the one that is blamed comes first
    group: Feature | None  # it is unique within each `per` group
    least: float | None = None  # if set, the keys are whole numbers, counted from this one
    is_row: bool = False  # its features are all of the table's,
    ignored: tuple[Feature, ...] = ()  # but for these

    @property
    def name(self) -> str:
        if not self.is_row:
            return ", ".join(each.name for each in self.features)
        return f"row but for {spoken_list([each.name for each in self.ignored])}" if self.ignored else "row"

    def of(self, rows: Rows) -> Words:
        """Each row's key, or NO_KEY if it lacks one. A placeholder is no key."""
        return rows.memo(self, lambda: self._of(rows))

    def _of(self, rows: Rows) -> Words:
        indices = [each.index for each in (*self.features, self.group) if each]
        if self.is_row:
            return row_hashes([rows.raw[index] for index in indices], 0)
        if self.least is None:
            return keys_of([rows.values[index] for index in indices])
        offsets = rows.values[indices[0]] - self.least
        return np.where(offsets >= 0, offsets, -1).astype(np.int64).view(np.uint64)  # -1 is NO_KEY


@dataclass(frozen=True)
class Candidate:
    key: Key
    by_chance: float  # the repeats to expect in the whole table
    span: int | None = None  # of the keys, if they fit a bitmap
    is_primary: bool = False  # it is the likeliest of the columns to identify the rows
    is_fanned_out: bool = False  # the rows that share it are alike in all but a label or two

    def basis(self, present: int, repeats: int) -> Basis | None:
        """What an objection to its repeats rests on; None if it is not meant to be unique."""
        first = self.key.features[0]
        if first.role is Role.UNIQUE:
            return Basis.DAMAGE
        is_named = self.is_primary and hints_of(first.name).is_key
        are_copies = self.by_chance <= (_DECLARED_CHANCE if is_named else _COPY_CHANCE) * max(repeats, 1)
        if (self._is_enforced(repeats) or (are_copies and is_named)) and repeats <= _KEY_SHARE * present:
            return Basis.HABIT if first.role is Role.TIME else Basis.LAW
        is_rare = repeats <= max(
            (_KEY_SHARE if self.is_primary else _CODE_SHARE) * present, min(FEWEST_PEERS, _KEY_SHARE * present)
        )
        return Basis.HABIT if self.is_fanned_out or (are_copies and is_rare and first.role is not Role.TIME) else None

    @property
    def is_serial(self) -> bool:
        """Whether it is one column that numbers the rows."""
        first = self.key.features[0]
        is_unique = self.is_primary or self._is_enforced(0) or first.role is Role.UNIQUE
        return is_unique and first.role is not Role.TIME and not self.is_fanned_out

    def _is_enforced(self, repeats: int) -> bool:
        first = self.key.features[0]
        may_be = first.role is Role.TIME or _is_code(first)  # a measurement never is
        return may_be and self.by_chance >= _ENFORCED_RATIO * repeats + _ENFORCED_MARGIN


def key_candidates(sample: Sample, only_given: bool) -> list[Candidate]:
    """Find the columns that may be unique, the most promising first."""
    given = [Candidate(Key((each,), sample.group), 0.0) for each in sample.features if each.role is Role.UNIQUE]
    if only_given:
        return given
    codes = [each for each in sample.of_role(*Role) if _is_code(each) and not is_rounded(sample, each)]
    unique = [each for each in codes if _seldom_repeats(sample, each)]
    primary = _primary(sample, unique)
    found = [_candidate(sample, each, each is primary) for each in unique]
    if not sample.purpose.for_new_rows:
        found += _measurements(sample) if any(found) and sample.is_whole else ()
        named = [each for each in codes if each not in unique and hints_of(each.name).is_key]
        found += [_fanned_out(sample, each) for each in named]
        found += [_series(sample, each) for each in sample.of_role(Role.TIME)]
    return given + sorted(filter(None, found), key=lambda each: (not each.is_primary, -each.by_chance))


def _measurements(sample: Sample) -> Iterator[Candidate]:
    """Yield measurements as keys. If rows have an identity, a value that two share to many digits was copied."""
    for feature in sample.of_role(Role.NUMBER):
        if _seldom_repeats(sample, feature) and not _is_code(feature):
            ordered = sample.ordered(feature)
            decimals = _usual_decimals(ordered)
            repeated = ordered[1:][np.diff(ordered) == 0]
            if not (repeated.round(decimals // 2) == repeated).any():  # round values do repeat by chance
                yield Candidate(Key((feature,), sample.group), _pairs(sample) * _crowding(ordered, 10.0**-decimals))


def _usual_decimals(ordered: Floats) -> int:
    is_single = were_singles(ordered)
    most = (6 if is_single else 14) - int(np.log10(np.abs(ordered).max()))
    shares = (np.isclose(ordered.round(each), ordered, rtol=1e-7 * is_single, atol=0).mean() for each in range(most))
    return next((decimals for decimals, share in enumerate(shares) if share > 0.75), most)


def distinct_rows(sample: Sample) -> Ints:
    """The places of the sample's rows but for copies, which must not pass for repeats of each of their columns."""
    return sample.memo("distinct", lambda: np.sort(np.unique(row_hashes(sample.raw, 0), return_index=True)[1]))


def _fanned_out(sample: Sample, feature: Feature) -> Candidate | None:
    """Find whether a join has repeated a key: it mostly comes once, and its repeats agree in nearly all columns."""
    key, places = Key((feature,), sample.group), distinct_rows(sample)
    keys = key.of(sample)[places]
    if not 0 < _repeat_share(keys) * sample.population / sample.count < 0.5:
        return None
    ones, others = (places[each] for each in twins_of(keys))
    agreeing = {
        each: np.mean(np.fmin(sample.raw[each.index][ones], np.inf) == np.fmin(sample.raw[each.index][others], np.inf))
        for each in sample.of_role(*Role)
        if each is not feature and not (each.role is Role.IDENTIFIER and each.kind is Kind.INTEGER)
    }
    magnitudes = [share for each, share in agreeing.items() if each.role in (Role.NUMBER, Role.TIME)]
    is_alike = magnitudes and min(magnitudes) > _FANNED_OUT and np.mean(list(agreeing.values())) > _FANNED_OUT * 0.9
    return Candidate(key, 0.0, is_fanned_out=True) if is_alike and len(ones) >= FEWEST_PEERS else None


def _is_code(feature: Feature) -> bool:
    is_whole = feature.kind is Kind.INTEGER or (feature.kind is Kind.NUMBER and feature.decimals == 0)
    is_label = feature.reading.is_hashed or feature.role in (Role.IDENTIFIER, Role.KEY, Role.CODE)
    return feature.role not in (Role.EMPTY, Role.TIME, Role.UNIQUE, Role.FREE_TEXT) and (is_label or is_whole)


def is_rounded(sample: Sample, feature: Feature) -> bool:
    """Whether a column's integers are too long for doubles, so that different ones may be read as equal."""
    if feature.kind is not Kind.INTEGER or feature.reading.is_hashed:
        return False
    return int(np.count_nonzero(np.abs(sample.ordered(feature)) >= EXACT_INTEGERS)) > _STRAYS * sample.count


def _seldom_repeats(sample: Sample, feature: Feature) -> bool:
    places = distinct_rows(sample)
    glance = [sample.values[each.index][places[:_GLANCE]] for each in (feature, sample.group) if each]
    return all(
        _repeat_share(keys()) <= 2 * _KEY_SHARE
        for keys in (lambda: keys_of(glance), lambda: Key((feature,), sample.group).of(sample)[places])
    )


def _repeat_share(keys: Words) -> float:
    """The share of the rows with a key that repeat an earlier row's; 1 if most rows have no key."""
    present = np.sort(keys[keys != NO_KEY])
    return np.count_nonzero(present[1:] == present[:-1]) / len(present) if 2 * len(present) > len(keys) else 1.0


def _primary(sample: Sample, features: list[Feature]) -> Feature | None:
    """The most nearly unique of the columns that are named as keys, or else of the codes."""
    likely = [each for each in features if hints_of(each.name).is_key] or [
        each for each in features if _is_coded(sample, each)
    ]
    return min(likely, key=lambda each: _repeat_share(Key((each,), sample.group).of(sample)), default=None)


def _is_coded(sample: Sample, feature: Feature) -> bool:
    """Whether a column holds text codes such as ORD-00123, rather than names or addresses."""
    return feature.kind is Kind.TEXT and matches(_some_texts(sample, feature), r"^[^\s@]*\d[^\s@]*$").mean() > 0.8


def _candidate(sample: Sample, feature: Feature, is_primary: bool) -> Candidate | None:
    key, span, tally = Key((feature,), sample.group), None, sample.tallies[feature.index]
    if feature.kind is Kind.TEXT:
        texts = _some_texts(sample, feature)
        is_name = not len(texts) or matches(texts, _NAME).mean() > MOST_WRONG  # two may be Mark
        if is_name or pc.mean(pc.binary_length(texts)).as_py() > _LONGEST_KEY:
            return None
        chance = _chance_of_numbered(texts)
    else:
        ordered = sample.ordered(feature)
        chance = _crowding(ordered, _grain(ordered))
    if feature.kind is Kind.INTEGER and isinstance(tally, NumericTally) and not sample.group:
        is_exact = max(-tally.low, tally.high) < EXACT_INTEGERS
        if is_exact and fits_bitmap(tally.high - tally.low + 1, sample.population):
            key, span = Key((feature,), None, tally.low), int(tally.high - tally.low + 1)
    by_chance = _pairs(sample, len(sample.ordered(feature)) / sample.count) * chance
    candidate = Candidate(key, by_chance, span, is_primary)
    is_plain_number = feature.role is Role.NUMBER and not candidate.is_serial and not sample.is_whole
    if is_plain_number:
        return None
    may_be_fanned_out = hints_of(feature.name).is_key and _repeat_share(key.of(sample)) > _KEY_SHARE
    return (_fanned_out(sample, feature) if may_be_fanned_out else None) or candidate


def _series(sample: Sample, time: Feature) -> Candidate | None:
    """Find the key of a series: a time that comes once, or once for each value of some label."""
    ordered = sample.ordered(time)
    period = _period(ordered)
    if period is None or not sample.of_role(Role.NUMBER):  # events may well fall together
        return None
    chance = max(_crowding(ordered, period), twin_chance(ordered))
    labels = [each for each in sample.features if each.is_label and not each.is_constant and each is not sample.group]
    for features in [(time,), *((time, label) for label in labels[:_MOST_SERIES_LABELS])]:
        key = Key(features, sample.group)
        by_chance = _pairs(sample) * chance * np.prod([twin_chance(sample.ordered(each)) for each in features[1:]])
        if by_chance < max(_ENFORCED_MARGIN, _KEY_SHARE * sample.population):
            continue
        repeats = _repeat_share(key.of(sample)[distinct_rows(sample)]) * sample.population**2 / sample.count
        if repeats <= 2 * _KEY_SHARE * sample.population and _ENFORCED_RATIO * repeats <= by_chance:
            return Candidate(key, float(by_chance))
    return None


def _pairs(sample: Sample, present_share: float = 1.0) -> float:
    """The number of pairs of the table's rows that have a value and share a `per` group."""
    same_group = twin_chance(sample.ordered(sample.group)) if sample.group else 1.0
    return (sample.population * present_share) ** 2 / 2 * same_group


def twin_chance(ordered: Floats) -> float:
    """The chance that two rows have the same value. A sample without twins counts as having one pair."""
    copies = np.diff(np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])))
    return max(float(copies @ (copies - 1)), 2) / max(len(ordered) * (len(ordered) - 1), 2)


def _crowding(ordered: Floats, grain: float) -> float:
    """The chance that two values are equal, were they drawn independently and as densely as these."""
    if len(ordered) <= _NEIGHBOURS:
        return 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        spans = np.fmax((ordered[_NEIGHBOURS:] - ordered[:-_NEIGHBOURS]) / grain, 1)
    return float(np.mean((_NEIGHBOURS - 1) / spans) / len(ordered))


def _grain(ordered: Floats) -> float:
    """The least distance that two different whole numbers of a column can have."""
    return float(np.gcd.reduce(np.diff(ordered.clip(-EXACT_INTEGERS, EXACT_INTEGERS)).astype(np.int64))) or 1.0


def _period(ordered: Floats) -> float | None:
    """The regular step of some times, if they have one. It allows for months, and for a clock that wavers."""
    gaps = np.diff(ordered[np.isfinite(ordered)])
    gaps = gaps[gaps > 0]
    usual = float(np.median(gaps)) if len(gaps) else 1.0
    is_regular = np.count_nonzero(np.abs(gaps - usual) <= usual / 8) >= 0.8 * len(gaps)
    return usual if is_regular else None


def _some_texts(sample: Sample, feature: Feature) -> pa.Array:
    indices, distinct = sample.texts(feature)
    indices = indices[:_LABELS_STUDIED]
    return distinct.take(indices[indices >= 0])


def _chance_of_numbered(texts: pa.Array) -> float:
    """The chance that two texts such as ORD-00123 are equal, going by how crowded their numbers are."""
    parts = pc.extract_regex(texts, r"^(?P<before>\D*)(?P<number>\d{1,15})(?P<after>\D*)$").drop_null()
    if 2 * len(parts) < len(texts):
        return 0.0
    frames = pc.binary_join_element_wise(parts.field(0), parts.field(2), pa.scalar("0", pa.large_string()))
    shares = pc.value_counts(frames).field("counts").to_numpy() / len(parts)
    numbers = np.sort(parts.field(1).cast(pa.float64()).to_numpy())
    return _crowding(numbers, 1.0) * float(shares @ shares)
