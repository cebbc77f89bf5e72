"""The vote within each key, and whether the rows that lose it look like errors.

Errors strike rows at random, so they scatter over keys and values. Where a column only tends to follow another, its
exceptions come in clumps: a key with a true second value, or with none that prevails.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints, Words
from oddduck.udfs.detector.catalog import Catalog
from oddduck.udfs.detector.columns.feature import FEWEST_FOR_RULES
from oddduck.udfs.detector.counts import KeyIndex

_MOST_NOISE = 0.12  # a tenth of the table may be wrong
_LITTLE_NOISE = 0.02  # below it, two rows outvote one
_MOST_NOISE_IN_DOUBT = 0.003  # where few keys cannot show whether exceptions scatter
_FEWEST_KEYS = 5
_MOST_OF_GUESSING = 0.125  # of the rows that guessing the commonest value would get wrong
_LEAST_VARIED = 0.01  # of the rows lack the commonest value; any key would fix a column that is all but constant
_MOST_CLUMPED = 0.18  # of the exceptions
_CLUMP_CHANCE = 0.05
_MOST_ALIKE_TYPOS = 3  # of a value that no key has as its own
_MOST_ALIKE_SHARE = 0.01  # of all rows, for such a value
_SECOND_VALUE_SHARE = 0.03  # of its key's rows; a smaller clump is one error, copied
_LEAST_MAJORITY = 0.6  # of a key's rows, so that a near tie blames no row


@dataclass(frozen=True, eq=False)
class Votes:
    """The keys that have a clear majority."""

    keys: Words
    expected: Floats  # NaN for NULL
    rows: Ints
    agreeing: Ints
    tolerated: Words  # hashes of a key and a true second value
    noise: float  # the share of rows that lose their vote
    dissenters: int  # the rows that do, and are not tolerated

    def __post_init__(self) -> None:
        if not len(self.keys) == len(self.expected) == len(self.rows) == len(self.agreeing):
            raise ValueError("the votes differ in length")

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    def where(self, is_kept: Bools) -> Self:
        kept = {name: getattr(self, name)[is_kept] for name in ("keys", "expected", "rows", "agreeing")}
        return replace(self, **kept)


class _Ballot:
    """Pairs of a key and a value, those of each key together and its commonest first."""

    def __init__(self, catalog: Catalog) -> None:
        pairs, counts, (keys, values) = catalog.groups()
        keys, values = keys.to_numpy(), values.to_numpy()
        order = np.lexsort((-counts, keys))
        self.pairs, self.counts, self.keys, self.values = pairs[order], counts[order], keys[order], values[order]
        self.is_winner = np.append(True, self.keys[1:] != self.keys[:-1])
        self.owners = np.cumsum(self.is_winner) - 1  # each pair's key, numbered
        self.key_rows = np.bincount(self.owners, self.counts).astype(np.int64)
        self.majorities = self.counts[self.is_winner]
        self.votes = int(self.key_rows.sum()) - len(self.key_rows)  # a key's first row can disagree with none
        self.losers = np.flatnonzero(~self.is_winner)
        self.noise = self.counts[self.losers].sum() / max(self.votes, 1)

        self.labels = np.unique(self.values, return_inverse=True)[1]  # each pair's value, numbered
        self.label_rows = np.bincount(self.labels, self.counts * (self.key_rows > 1)[self.owners])
        self.is_owned = np.zeros(len(self.label_rows), bool)  # it wins a vote somewhere
        self.is_owned[self.labels[self.is_winner][self.majorities > 1]] = True


def votes_of(catalog: Catalog) -> Votes | None:
    """Take the vote within each key; None unless the key fixes the value, but for what look like errors."""
    ballot = _Ballot(catalog)
    if ballot.votes < FEWEST_FOR_RULES or ballot.noise > _MOST_NOISE or not _is_informative(ballot):
        return None
    is_clump = _clumps(ballot)
    if _is_only_a_tendency(ballot, is_clump):
        return None
    counts, owners = ballot.counts[ballot.losers], ballot.owners[ballot.losers]
    lead = 2 if ballot.noise <= _LITTLE_NOISE else 3
    is_clear = ballot.majorities >= np.maximum(lead, _LEAST_MAJORITY * ballot.key_rows)
    is_tolerated = is_clump & (counts > _SECOND_VALUE_SHARE * ballot.key_rows[owners])
    is_tolerated |= ballot.majorities[owners] < lead * counts
    votes = Votes(
        keys=ballot.keys[ballot.is_winner],
        expected=ballot.values[ballot.is_winner],
        rows=ballot.key_rows,
        agreeing=ballot.majorities,
        tolerated=ballot.pairs[ballot.losers][is_tolerated & is_clear[owners]],
        noise=float(ballot.noise),
        dissenters=int(counts[is_clear[owners] & ~is_tolerated].sum()),
    )
    return votes.where(is_clear) if is_clear.any() else None


def _guessed_wrong(ballot: _Ballot) -> float:
    return 1 - ballot.label_rows.max() / ballot.label_rows.sum()


def _mixed_up(ballot: _Ballot) -> float:
    """The share of rows with a value that belongs to another key. The rest of the noise is values that none has."""
    return ballot.counts[ballot.losers][ballot.is_owned[ballot.labels[ballot.losers]]].sum() / ballot.votes


def _is_informative(ballot: _Ballot) -> bool:
    guessed_wrong = _guessed_wrong(ballot)
    is_varied = guessed_wrong >= _LEAST_VARIED and np.count_nonzero(ballot.is_owned) > 1
    return bool(is_varied and _mixed_up(ballot) <= _MOST_OF_GUESSING * guessed_wrong)


def _clumps(ballot: _Ballot) -> Bools:
    """The losing pairs that too many rows share for independent errors."""
    counts, labels = ballot.counts[ballot.losers], ballot.labels[ballot.losers]
    key_rows = ballot.key_rows[ballot.owners[ballot.losers]]
    # An error takes a value as often as the other errors do, or as the column does.
    among_errors = (np.bincount(labels, counts)[labels] - counts) / max(counts.sum(), 1)
    among_rows = ballot.label_rows[labels] / ballot.label_rows.sum() / _guessed_wrong(ballot)
    expected = key_rows * ballot.noise * np.maximum(among_errors, np.minimum(among_rows, 1))
    may_be_typo = ~ballot.is_owned[labels] & (counts <= _MOST_ALIKE_TYPOS) & (5 * counts < key_rows)
    return (_chance_of_repeats(counts, expected) < _CLUMP_CHANCE) & ~may_be_typo


def _is_only_a_tendency(ballot: _Ballot, is_clump: Bools) -> bool:
    counts, owners = ballot.counts[ballot.losers], ballot.owners[ballot.losers]
    key_rows = ballot.key_rows[owners]
    is_mixed = _chance_of_repeats(key_rows - ballot.majorities[owners], key_rows * ballot.noise) < _CLUMP_CHANCE / 5
    is_clumped = is_clump | is_mixed
    is_one_key = len(np.unique(owners[is_clumped])) == 1 and ballot.noise <= _LITTLE_NOISE / 2
    if counts[is_clumped].sum() > _MOST_CLUMPED * counts.sum() and not is_one_key:
        return True
    if ballot.noise <= _MOST_NOISE_IN_DOUBT:
        return False
    repeating = ballot.key_rows[ballot.key_rows > 1].astype(np.float64)
    has_few_keys = repeating.sum() ** 2 / (repeating**2).sum() < _FEWEST_KEYS
    are_typos = _mixed_up(ballot) <= _MOST_NOISE_IN_DOUBT and counts.max() <= _MOST_ALIKE_SHARE * ballot.votes
    return bool(has_few_keys and not are_typos)


def _chance_of_repeats(counts: Ints, expected: Floats) -> Floats:
    """Approximate the chance that a Poisson event which has happened once happens `counts` times or more."""
    expected = np.maximum(expected, 1e-12)
    exactly = np.exp(counts * (1 + np.log(expected / counts)) - expected) / np.sqrt(2 * np.pi * counts)  # by Stirling
    is_excess = (counts > 1) & (counts > expected)
    at_least = exactly / np.where(is_excess, 1 - expected / (counts + 1), 1)
    return np.where(is_excess, at_least / -np.expm1(-expected), 1.0)
