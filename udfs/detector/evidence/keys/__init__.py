"""A repeated or missing value in a column that is otherwise unique; a repeated row; a repeated time in a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from oddduck.udfs.detector.check import Check, Proposal
from oddduck.udfs.detector.evidence.keys.candidates import Candidate, key_candidates, row_candidate
from oddduck.udfs.detector.evidence.keys.checks import MissingKey, Repeats
from oddduck.udfs.detector.evidence.keys.ledgers import Ledger, ledgers_for
from oddduck.udfs.detector.rows import Rows, Sample

NAME = "keys"
VERSION = 1
CHECKS = (MissingKey,)

_FEWEST_ROWS = 20  # that show a column to be unique
_MOST_MISSING = 0.05  # a key that more rows lack is optional


def propose(sample: Sample) -> Sequence[Proposal]:
    if sample.population < _FEWEST_ROWS:
        return []
    keys = key_candidates(sample)
    whole_row = (
        None
        if sample.purpose.for_new_rows
        else row_candidate(sample, has_key=any(each.identifies_rows for each in keys))
    )
    candidates = [*keys, whole_row] if whole_row else keys
    return (
        [_Proposal(candidates, sample.population, sample.share_of_table, sample.purpose.for_new_rows)]
        if candidates
        else []
    )


@dataclass
class _Summary:
    ledgers: list[Ledger | None]
    rows: int = 0

    def merge(self, other: Self) -> None:
        self.rows += other.rows
        for own, others in zip(self.ledgers, other.ledgers, strict=True):
            if own is not None:
                own.merge(others)


@dataclass(frozen=True)
class _Proposal(Proposal):
    """All candidates at once, since a repeated row repeats each of its keys."""

    candidates: Sequence[Candidate]
    population: int
    share_of_table: float
    for_new_rows: bool

    def new_summary(self) -> _Summary:
        return _Summary(ledgers_for([each.span for each in self.candidates], self.population, self.share_of_table))

    def measure(self, rows: Rows, summary: _Summary) -> None:
        summary.rows += rows.count
        for candidate, ledger in zip(self.candidates, summary.ledgers, strict=True):
            if ledger is not None:
                ledger.add(candidate.key.of(rows))

    def settle(self, summary: _Summary, earlier: Sequence[Check]) -> Sequence[Check]:
        counted = [
            (each, ledger.count()) for each, ledger in zip(self.candidates, summary.ledgers, strict=True) if ledger
        ]
        repeated_rows, copied = None, 0
        for candidate, count in counted:
            if candidate.key.is_whole_row and count.repeats and candidate.is_unique(count.present, count.repeats):
                repeated_rows, copied = (
                    Repeats(candidate.key, count.repeated, count.present, count.repeats),
                    count.repeats,
                )
        checks: list[Check] = [repeated_rows] if repeated_rows else []
        for candidate, count in counted:
            repeats = max(count.repeats - copied, 0)
            if candidate.key.is_whole_row or not candidate.is_unique(count.present, repeats):
                continue
            if repeats:
                checks.append(Repeats(candidate.key, count.repeated, count.present, count.repeats, repeated_rows))
            missing = summary.rows - count.present
            is_required = candidate.is_required(repeats) and missing <= _MOST_MISSING * summary.rows
            if is_required and (missing or self.for_new_rows):
                checks.append(MissingKey(candidate.key.features[0], count.present, missing))
        return checks
