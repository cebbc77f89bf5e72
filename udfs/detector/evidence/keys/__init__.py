"""Repeats that chance does not explain: of a key, of a whole row or of a whole day. And a key that is missing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.check import Check, Proposal, Settlement, Unchecked
from oddduck.udfs.detector.columns.feature import FEWEST_FOR_RULES, Feature
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.evidence.keys.candidates import Candidate, Key, key_candidates
from oddduck.udfs.detector.evidence.keys.checks import MissingKey, Repeats
from oddduck.udfs.detector.evidence.keys.copies import copied_rows, row_keys
from oddduck.udfs.detector.evidence.keys.days import days
from oddduck.udfs.detector.evidence.keys.ledgers import Count, Ledger, ledgers_for
from oddduck.udfs.detector.rows import Rows, Sample
from oddduck.udfs.detector.summaries import Additive

NAME = "keys"
VERSION = 1
CHECKS = (MissingKey,)

_MOST_MISSING = 0.05  # a key that more rows lack is optional


def propose(sample: Sample) -> Sequence[Proposal]:
    candidates = key_candidates(sample, only_given=sample.population < FEWEST_FOR_RULES)
    if sample.purpose.for_new_rows or sample.population < FEWEST_FOR_RULES:
        return [_Proposal(candidates, (), sample.population, sample.share_of_table)] if candidates else []
    serials = [each.key.features[0] for each in candidates if each.is_serial]
    serials += [each for each in sample.of_role(Role.KEY) if each not in serials and _is_mostly_distinct(sample, each)]
    return [
        _Proposal(candidates, row_keys(sample, serials), sample.population, sample.share_of_table),
        *days(sample, serials),
    ]


def _is_mostly_distinct(sample: Sample, feature: Feature) -> bool:
    return sample.is_whole and 4 * sample.distinct_count(feature) > 3 * sample.count


@dataclass
class _Summary(Additive):
    ledgers: list[Ledger | None]
    rows: int = 0


@dataclass(frozen=True)
class _Proposal(Proposal):
    """Proposes all keys at once, since a repeated row repeats each of them."""

    candidates: Sequence[Candidate]
    row_keys: Sequence[Key]  # the whole row, and then the row without its serial numbers
    population: int
    share_of_table: float

    @property
    def _keys(self) -> list[Key]:
        return [*(each.key for each in self.candidates), *self.row_keys]

    def new_summary(self) -> _Summary:
        spans = [*(each.span for each in self.candidates), *(None for _ in self.row_keys)]
        return _Summary(ledgers_for(spans, self.population, self.share_of_table))

    def measure(self, rows: Rows, summary: _Summary) -> None:
        summary.rows += rows.count
        for key, ledger in zip(self._keys, summary.ledgers, strict=True):
            if ledger is not None:
                ledger.add(key.of(rows))

    def settle(self, summary: _Summary, sample: Sample, earlier: Sequence[Check]) -> Settlement:
        counts = {key: ledger.count() for key, ledger in zip(self._keys, summary.ledgers, strict=True) if ledger}
        found: list[Check | Unchecked] = [
            Unchecked(f"repeats of {key.name}", "there are too many to hold in memory", key.features[:1])
            for key in self._keys
            if key not in counts
        ]
        copies = copied_rows(sample, [(key, counts[key]) for key in self.row_keys if key in counts])
        whole = next((each for each in copies if not each.key.ignored), None)
        for candidate in self.candidates:
            if candidate.key in counts:
                found += _checks(candidate, counts[candidate.key], whole, summary.rows, sample)
        return [*copies, *found]


def _checks(candidate: Candidate, count: Count, copies: Repeats | None, rows: int, sample: Sample) -> Iterator[Check]:
    copied = min(copies.count.repeats, count.repeats) if copies else 0
    repeats, missing = count.repeats - copied, rows - count.present
    basis = candidate.basis(count.present - copied, repeats)
    if basis and repeats:
        yield Repeats(candidate.key, count, basis, copies)
    is_required = basis is Basis.DAMAGE or (basis is Basis.LAW and missing <= _MOST_MISSING * rows)
    if is_required and candidate.is_serial and (missing or sample.purpose.for_new_rows):
        yield MissingKey(candidate.key.features[0], count.present, missing)
