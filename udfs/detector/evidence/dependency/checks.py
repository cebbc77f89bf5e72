"""Judges a column by all the keys that fix it, and words the result."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations
from typing import NamedTuple, Self

import numpy as np
from rapidfuzz.distance import OSA

from oddduck.udfs.arrays import Bools, Floats, Ints, Words
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.calibrate import scores_of_odds
from oddduck.udfs.detector.check import Cells, Check, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS, Feature
from oddduck.udfs.detector.columns.reading import as_codes, hashed_codes
from oddduck.udfs.detector.columns.wording import near_difference, spoken_list
from oddduck.udfs.detector.decide.grounds import Basis, Grounds
from oddduck.udfs.detector.evidence.dependency.aspects import Aspect, Link
from oddduck.udfs.detector.evidence.dependency.votes import Votes
from oddduck.udfs.detector.evidence.spelling.slips import folded
from oddduck.udfs.detector.exhibits import Majority
from oddduck.udfs.detector.findings import Clause, Finding
from oddduck.udfs.detector.rows import Row, Rows
from oddduck.udfs.detector.summaries import Additive

_SLIP = 0.75  # the likeness of two texts of which one is a slip for the other
_LARGE_MAJORITY, _MANY_CODES = 10, 20  # such a register of codes is believed over one cell
_STRICT = 0.002  # of the rows lack a value, or have one, against their key, where that is a fault and no choice
_LARGEST_OWN_CODE = 2.0**40  # a greater integer may be rounded, or be the hash of a greater one still


class _Verdict(NamedTuple):
    places: Ints  # of each row's key among the votes; -1 if it has no clear majority
    agrees: Bools
    dissents: Bools


@dataclass(frozen=True, eq=False)
class Voter:
    link: Link
    votes: Votes
    yields: bool  # where the target's value belongs to another key, the key is blamed instead
    is_hashed: bool = False  # it expects a hash of the key and the value, and so cannot tell the value

    def verdict(self, rows: Rows) -> _Verdict:
        return rows.memo(self, lambda: self._verdict(rows))

    def _verdict(self, rows: Rows) -> _Verdict:
        places = self.votes.index.places(self.link.keys(rows))
        values, expected = self.link.target.values(rows), self.votes.expected[places]
        if self.is_hashed:
            values = hashed_codes(as_codes(self.link.keys(rows)), values)
        agrees = (places >= 0) & ((values == expected) | (np.isnan(values) & np.isnan(expected)))
        dissents = (places >= 0) & ~agrees
        if len(self.votes.tolerated) and dissents.any():
            dissents[dissents] = ~np.isin(self.link.pairs(rows)[dissents], self.votes.tolerated)
        return _Verdict(places, agrees, dissents)

    def stored(self, is_kept: Bools) -> "Voter":
        """The voter with some of its keys, and without the values that a private key fixes."""
        votes = self.votes.where(is_kept)
        if not (self.link.key.feature.is_private or self.link.target.feature.is_private):
            return replace(self, votes=votes)
        return Voter(
            self.link,
            replace(votes, expected=hashed_codes(as_codes(votes.keys), votes.expected)),
            False,
            is_hashed=True,
        )


def _is_code(row: Row, voter: Voter) -> bool:
    """Whether the row's key is a code, which stands for one thing, rather than a name."""
    key = voter.link.key.feature
    return (
        key.kind is not Kind.TEXT
        or key.role is Role.KEY
        or bool(re.fullmatch(r"\S*\d\S*|[A-Z]{1,3}", row.text(key) or ""))
    )


@dataclass
class _Flagged(Additive):
    """The flagged rows of each voter, as [rows or agreeing rows, key]."""

    counts: list[Ints]


@dataclass(frozen=True, eq=False)
class Dependency(Check):
    evidence = "dependency"
    basis = Basis.HABIT
    precedence = Precedence.LAW

    target: Aspect
    voters: tuple[Voter, ...]
    name_keys: Words = field(default_factory=lambda: np.empty(0, np.uint64))  # ascending
    names: tuple[str, ...] = ()  # of the expected labels
    flagged: tuple[Ints, ...] = ()  # for each voter: [rows or agreeing rows, key] that reasons leave out

    @cached_property
    def reads(self) -> Sequence[Feature]:
        keys = [part.feature for voter in self.voters for part in voter.link.parts]
        return list(dict.fromkeys([self.target.feature, *keys]))

    def judge(self, rows: Rows) -> Hits:
        """Find the cells that some key contradicts and none bears out: Portland is in Maine if its postcode is."""
        verdicts = [voter.verdict(rows) for voter in self.voters]
        is_borne_out = np.any([(each.places >= 0) & ~each.dissents for each in verdicts], 0)
        suspects = np.flatnonzero(np.any([each.dissents for each in verdicts], 0) & ~is_borne_out)
        odds = np.array(
            [self._odds(voter, each.places[suspects]) for voter, each in zip(self.voters, verdicts, strict=True)]
        )
        is_alone = np.count_nonzero(odds, 0) == 1
        for voter, own in zip(self.voters, odds, strict=True):
            if voter.yields:
                own[is_alone & np.isin(self.target.values(rows)[suspects], voter.votes.expected)] = 0
        is_hit = odds.any(0)
        return Hits(suspects[is_hit], scores_of_odds(odds.max(0)[is_hit]), [odds.argmax(0)[is_hit]])

    def grounds(self, rows: Rows, hits: Hits) -> Grounds:
        pairs = zip(hits.rows.tolist(), hits.facts[0].tolist(), strict=True)
        return Grounds(
            np.array([self._basis(Row(rows, place, False, None), self.voters[voter]) for place, voter in pairs])
        )

    def _basis(self, row: Row, voter: Voter) -> Basis:
        """Choose what a hit rests on. A slip for the expected text is wrong, but a name may have a namesake."""
        place = voter.verdict(row.rows).places.item(row.place)
        text = row.text(self.target.feature) if self.target.is_hash else None
        expected = self._expected(voter, place)[1]
        if self.target.is_nullness or math.isnan(row.value(self.target.feature) + voter.votes.expected.item(place)):
            is_missing = math.isnan(row.value(self.target.feature)) and not self.target.is_nullness
            is_strict = voter.votes.noise <= _STRICT or is_missing
            is_known = voter.votes.agreeing.item(place) >= _LARGE_MAJORITY and not voter.link.key.is_nullness
            return Basis.HABIT if is_strict and is_known else Basis.STYLE
        if text is not None and expected is not None:
            if re.sub(r"\W", "", folded(text)) == re.sub(r"\W", "", folded(expected)):
                return Basis.STYLE
            is_renumbered = re.sub(r"\d", "0", text) == re.sub(r"\d", "0", expected)
            if (
                OSA.normalized_similarity(text, expected) >= _SLIP
                and not is_renumbered
                and not self._is_owned(row, voter)
            ):
                return Basis.LAW
        is_outvoted = voter.votes.agreeing.item(place) >= FEWEST_PEERS
        is_coded = any(each.verdict(row.rows).dissents.item(row.place) and _is_code(row, each) for each in self.voters)
        return Basis.HABIT if is_outvoted or is_coded else Basis.STYLE

    def _is_owned(self, row: Row, voter: Voter) -> bool:
        """Whether the row's value is what some other key has."""
        return self.target.values(row.rows).item(row.place) in voter.votes.expected

    @staticmethod
    def _odds(voter: Voter, places: Ints) -> Floats:
        """The rows that agree for each that does not, judged from the key's own rows and from those of all keys."""
        votes = voter.votes
        trust = min(1 / max(votes.noise, 1e-9), float(votes.rows.sum()))
        return np.where(places >= 0, votes.agreeing[places] + trust, 0.0)

    def cells(self, hit: Hit) -> Cells:
        return Cells([self.target.feature], [part.feature for part in self.voters[hit.facts[0]].link.parts])

    def finding(self, hit: Hit, cell: Feature | None) -> Finding:
        name = self.target.feature.name
        keys = spoken_list([each.name for each in self.reads[1:]], "or")
        if self.target.is_nullness:
            is_null = math.isnan(hit.row.value(self.target.feature))
            state = "is NULL" if is_null else "has a value"
            return Finding(f"dependency: {name} {state}", f"{name} {state}, unlike the rows that match in {keys}")
        claim = f"{name} differs from what the rows with the same {keys} have"
        return Finding(f"dependency: {name}", claim, instance=hit.row.instance(self.target.feature))

    def describe(self, hit: Hit, cell: Feature | None) -> Clause:
        row, voter = hit.row, self.voters[hit.facts[0]]
        place = voter.verdict(row.rows).places.item(row.place)
        others, agreeing = voter.votes.rows.item(place) - (not row.is_new), voter.votes.agreeing.item(place)
        flagged, flagged_agreeing = self.flagged[hit.facts[0]][:, place].tolist() if self.flagged else (0, 0)
        flagged -= row.is_flagged and not row.is_new
        leaves_out = flagged > 0 and flagged_agreeing < agreeing
        if leaves_out:
            others, agreeing = others - flagged, agreeing - flagged_agreeing
        among = row.peer_group(*(part.condition(row) for part in voter.link.parts))
        expected, suggestion = self._expected(voter, place)
        feature, said, usual = self.target.feature, row.quoted(self.target.feature), expected
        exhibit = Majority(expected, agreeing)
        if self.target.is_hash and suggestion and (own := row.text(feature)):
            exhibit = Majority(suggestion, agreeing, True)
            said, usual = (feature.wording.quoted(near_difference(*each)) for each in permutations((own, suggestion)))
        if not self._is_sure(row, voter, place):
            suggestion = None
        peers = f"{agreeing:,} of " * (agreeing < others) + row.peers(others, among, leaves_out)
        text = f"{feature.name} is {said}; {peers} {'has' if agreeing == 1 else 'have'} {usual}"
        return Clause(text, expected, among.sql, others, matching=agreeing, suggestion=suggestion, exhibit=exhibit)

    def _is_sure(self, row: Row, voter: Voter, place: int) -> bool:
        """Whether it is this cell that is wrong, and not its key."""
        is_registered = voter.votes.agreeing.item(place) >= _LARGE_MAJORITY and len(voter.votes.keys) >= _MANY_CODES
        is_missing = math.isnan(row.value(self.target.feature))
        is_slip = self._basis(row, voter) is Basis.LAW
        dissenters = sum(each.verdict(row.rows).dissents.item(row.place) for each in self.voters)
        return is_slip or is_missing or (is_registered and dissenters > 1 and _is_code(row, voter))

    def _expected(self, voter: Voter, place: int) -> tuple[str, str | None]:
        """What a key's rows have, in words and as text that casts to it."""
        feature, value = self.target.feature, voter.votes.expected.item(place)
        if voter.is_hashed or feature.is_secret:
            return "another value", None
        if self.target.is_nullness or math.isnan(value):
            return "NULL" if value else "a value", None
        text = None
        if self.target.is_hash:
            place = int(np.searchsorted(self.name_keys, np.uint64(value)))
            text = self.names[place] if place < len(self.names) and self.name_keys[place] == int(value) else None
        elif feature.kind is not Kind.INTEGER or abs(value) < _LARGEST_OWN_CODE:
            return feature.wording.text(value, 15), feature.wording.castable(value)
        return ("one other value", None) if text is None else (feature.wording.quoted(text), text)

    def new_tally(self) -> _Flagged:
        return _Flagged([np.zeros((2, len(voter.votes.keys)), np.int64) for voter in self.voters])

    def tally(self, rows: Rows, is_flagged: Bools, tally: _Flagged) -> None:
        for voter, counts in zip(self.voters, tally.counts, strict=True):
            places, agrees, _ = voter.verdict(rows)
            np.add.at(counts[0], places[is_flagged & (places >= 0)], 1)
            np.add.at(counts[1], places[is_flagged & agrees], 1)

    def tallied(self, tally: _Flagged) -> Self:
        return replace(self, flagged=tuple(tally.counts))

    def stored(self) -> Self | None:
        kept = [voter.votes.agreeing >= FEWEST_PEERS for voter in self.voters]
        used = [place for place, is_kept in enumerate(kept) if is_kept.any()]
        if not used:
            return None
        voters = tuple(self.voters[place].stored(kept[place]) for place in used)
        flagged = tuple(self.flagged[place][:, kept[place]] for place in used) if self.flagged else ()
        expected = np.concatenate([voter.votes.expected for voter in voters])
        named = np.flatnonzero(np.isin(self.name_keys.astype(np.float64), expected))
        names = tuple(self.names[place] for place in named)
        return replace(self, voters=voters, name_keys=self.name_keys[named], names=names, flagged=flagged)
