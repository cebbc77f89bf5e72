"""Judges a column by all the keys that fix it, and words the result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Ints, Words
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.detector.calibrate import scores_of_odds
from oddduck.udfs.detector.check import Cells, Check, Clause, Finding, Hit, Hits, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import spoken_list
from oddduck.udfs.detector.evidence.dependency.aspects import Aspect, Link
from oddduck.udfs.detector.evidence.dependency.votes import Votes
from oddduck.udfs.detector.rows import Rows

_FEWEST_STORED = 5  # rows behind what a model holds of a key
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

    def verdict(self, rows: Rows) -> _Verdict:
        return rows.memo(self, lambda: self._verdict(rows))

    def _verdict(self, rows: Rows) -> _Verdict:
        places = self.votes.index.places(self.link.keys(rows))
        values, expected = self.link.target.values(rows), self.votes.expected[places]
        agrees = (places >= 0) & ((values == expected) | (np.isnan(values) & np.isnan(expected)))
        dissents = (places >= 0) & ~agrees
        if len(self.votes.tolerated) and dissents.any():
            dissents[dissents] = ~np.isin(self.link.pairs(rows)[dissents], self.votes.tolerated)
        return _Verdict(places, agrees, dissents)


@dataclass
class _Flagged:
    """For each voter: [rows or agreeing rows, key]."""

    counts: list[Ints]

    def merge(self, other: Self) -> None:
        for own, others in zip(self.counts, other.counts, strict=True):
            own += others


@dataclass(frozen=True, eq=False)
class Dependency(Check):
    evidence = "dependency"
    precedence = Precedence.LAW

    target: Aspect
    voters: tuple[Voter, ...]
    name_keys: Words = field(default_factory=lambda: np.empty(0, np.uint64))  # ascending
    names: tuple[str, ...] = ()  # of the expected labels
    flagged: tuple[Ints, ...] = ()  # for each voter: [rows or agreeing rows, key] that reasons leave out

    @property
    def reads(self) -> Sequence[Feature]:
        keys = [part.feature for voter in self.voters for part in voter.link.parts]
        return list(dict.fromkeys([self.target.feature, *keys]))

    def judge(self, rows: Rows) -> Hits:
        """A cell is wrong if some key contradicts it and none bears it out: Portland is in Maine if its postcode is."""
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

    @staticmethod
    def _odds(voter: Voter, places: Ints) -> Floats:
        """Against so many rows agreeing and one not, from the key's own rows and from those of all keys."""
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
        return Finding(f"dependency: {name}", f"{name} differs from what the rows with the same {keys} have")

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
        expected, suggestion = self._expected(voter.votes.expected.item(place))
        peers = f"{agreeing:,} of " * (agreeing < others) + row.peers(others, among, leaves_out)
        text = f"{row.says(self.target.feature)}; {peers} {'has' if agreeing == 1 else 'have'} {expected}"
        return Clause(text, expected, among.sql, others, matching=agreeing, suggestion=suggestion)

    def _expected(self, value: float) -> tuple[str, str | None]:
        """In words, and as a suggestion."""
        feature = self.target.feature
        if self.target.is_nullness or math.isnan(value):
            return "NULL" if value else "a value", None
        text = None
        if self.target.is_hash:
            place = np.searchsorted(self.name_keys, np.uint64(value))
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
        kept = [voter.votes.agreeing >= _FEWEST_STORED for voter in self.voters]
        used = [place for place, is_kept in enumerate(kept) if is_kept.any()]
        if not used:
            return None
        voters = tuple(replace(self.voters[place], votes=self.voters[place].votes.where(kept[place])) for place in used)
        flagged = tuple(self.flagged[place][:, kept[place]] for place in used) if self.flagged else ()
        expected = np.concatenate([voter.votes.expected for voter in voters])
        named = np.flatnonzero(np.isin(self.name_keys.astype(np.float64), expected))
        names = tuple(self.names[place] for place in named)
        return replace(self, voters=voters, name_keys=self.name_keys[named], names=names, flagged=flagged)
