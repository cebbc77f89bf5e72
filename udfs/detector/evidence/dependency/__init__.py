"""A cell that disagrees with what another column fixes: a postcode its city, a status whether there is a date."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddduck.udfs.detector.catalog import Catalog, Vocabulary, label_keys, labels_of
from oddduck.udfs.detector.check import Check, Proposal, Settlement, Unchecked
from oddduck.udfs.detector.evidence.dependency.aspects import Aspect, Link
from oddduck.udfs.detector.evidence.dependency.checks import Dependency, Voter
from oddduck.udfs.detector.evidence.dependency.constant import Constant, constants_of
from oddduck.udfs.detector.evidence.dependency.search import promising_links
from oddduck.udfs.detector.evidence.dependency.votes import Votes, votes_of
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.detector.summaries import Additive

NAME = "dependency"
VERSION = 1
CHECKS = (Dependency, Constant)

# Pairs of a key and a value that are held, for one link and for all. Each takes 60 to 90 bytes.
_MOST_PAIRS, _MOST_PAIRS_IN_ALL = 2_000_000, 4_000_000


def propose(sample: Sample) -> Sequence[Proposal]:
    links = promising_links(sample)
    if not links:
        return constants_of(sample)
    most_pairs = min(_MOST_PAIRS, _MOST_PAIRS_IN_ALL / len(links)) * sample.share_of_table
    return [_Proposal(links, math.ceil(most_pairs)), *constants_of(sample)]


@dataclass
class _Summary(Additive):
    pairs: list[Catalog]  # for each link
    names: list[Vocabulary | None]  # for each feature, if it is a target whose values are hashes


@dataclass(frozen=True)
class _Proposal(Proposal):
    """Proposes all links at once, since each is weighed against the others."""

    links: Sequence[Link]
    most_pairs: int

    def new_summary(self) -> _Summary:
        named = {link.target.feature.index for link in self.links if link.target.is_hash}
        names = [Vocabulary() if index in named else None for index in range(max(named, default=0) + 1)]
        return _Summary([Catalog(self.most_pairs) for _ in self.links], names)

    def measure(self, rows: Rows, summary: _Summary) -> None:
        for link, catalog in zip(self.links, summary.pairs, strict=True):
            if not catalog.counts.has_overflowed:
                catalog.add(link.pairs(rows), None, [pa.array(link.keys(rows)), pa.array(link.target.values(rows))])
        for index, vocabulary in enumerate(summary.names):
            if vocabulary:
                vocabulary.add_labels(labels_of(rows, rows.features[index]))

    def settle(self, summary: _Summary, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        borne_out: dict[Link, Votes] = {}
        for link, catalog in zip(self.links, summary.pairs, strict=True):
            if catalog.is_usable and (votes := votes_of(catalog)):
                borne_out[link] = votes
        voters: dict[Aspect, list[Voter]] = {}
        for link, votes in borne_out.items():
            reverse = borne_out.get(Link(link.target, link.key, link.group))
            yields = reverse is not None and _is_likelier_wrong(link, votes, reverse)
            voters.setdefault(link.target, []).append(Voter(link, votes, yields))
        checks = [
            _check(target, tuple(own), summary)
            for target, own in voters.items()
            if sample.purpose.for_new_rows or any(voter.votes.dissenters for voter in own)
        ]
        left_out = [
            link for link, catalog in zip(self.links, summary.pairs, strict=True) if catalog.counts.has_overflowed
        ]
        why = "there are too many pairs of values to hold in memory"
        return [
            *checks,
            *(Unchecked(f"{each.target.feature.name} by {each.key.feature.name}", why) for each in left_out),
        ]


def _is_likelier_wrong(link: Link, votes: Votes, reverse: Votes) -> bool:
    """Whether the key is the one to blame where two columns fix each other, and a row pairs values that both know.

    Nothing in the row tells. A gap is likelier wrong than a value, a broad label than a narrow one, a quantity than
    a label, and a name than its code.
    """

    def blame(aspect: Aspect, values: int) -> tuple[bool, int, bool, bool, int]:
        return aspect.is_nullness, -values, aspect.is_magnitude, aspect.is_hash, aspect.feature.index

    return blame(link.key, len(votes.keys)) > blame(link.target, len(reverse.keys))


def _check(target: Aspect, voters: tuple[Voter, ...], summary: _Summary) -> Dependency:
    if not target.is_hash or not (vocabulary := summary.names[target.feature.index]):
        return Dependency(target, voters)
    labels = vocabulary.labels()
    expected = np.concatenate([voter.votes.expected for voter in voters])
    labels = labels.where(np.isin(labels.keys, label_keys(expected[~np.isnan(expected)])))
    return Dependency(target, voters, labels.keys, tuple(labels.texts.to_pylist()))
