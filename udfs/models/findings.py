"""Sums up the causes of flagged rows as a short list of findings."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools
from oddduck.udfs.bridge.schemas import FINDINGS, table_of
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.detector.check import Unchecked
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import spoken_list
from oddduck.udfs.detector.decide.causes import Cause, causes_of
from oddduck.udfs.detector.decide.gate import Gate, narrow_keys
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.detector import Detector, quietly
from oddduck.udfs.detector.findings import Finding
from oddduck.udfs.detector.reasons import excuse_of, main_causes
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.rules import Rules
from oddduck.udfs.models.segments import Segments
from oddduck.udfs.models.table_model import TableModel
from oddduck.udfs.sqlgen.dialects import translated_rule

_Counted = TypeVar("_Counted", str, tuple[str, str])

_MOST_CLAIMS = 2
_MOST_EXAMPLES = 3
_WEIGHT_OF_ROWS = 1.5  # the score that ten times as many rows are worth


class Case(NamedTuple):
    """One row of a finding."""

    position: int  # in the source, from 0
    detector: Detector
    cause: Cause


@dataclass
class _Entry:
    """The rows of one finding and one severity."""

    rows: int = 0
    score: float = 0.0
    evidence: Counter[str] = field(default_factory=Counter)
    claims: Counter[tuple[str, str]] = field(default_factory=Counter)  # each with what it is relative to
    excuses: Counter[str] = field(default_factory=Counter)
    instances: set[Finding] = field(default_factory=set)
    values: Counter[tuple[Feature, str]] = field(default_factory=Counter)  # of the blamed cells
    cells: Counter[str] = field(default_factory=Counter)  # blamed, each with its rows
    echoes: Counter[str] = field(default_factory=Counter)  # blamed along with those
    witnesses: Counter[str] = field(default_factory=Counter)
    segments: Segments = field(default_factory=Segments)

    def add(self, causes: Sequence[Cause]) -> None:
        """Count a row by its causes, the leading one first."""
        lead = causes[0]
        self.rows += 1
        self.score = max(self.score, *(cause.score for cause in causes))
        self.evidence[lead.hit.check.evidence] += 1
        self.claims[lead.finding.claim, lead.finding.given] += 1
        self.excuses[excuse_of(lead)] += 1
        self.instances.add(lead.finding)
        self.witnesses.update(each.name for each in lead.witnesses)
        if lead.cell and not lead.cell.is_secret and (text := lead.hit.row.text(lead.cell)) is not None:
            self.values[lead.cell, text] += 1
        for cause in causes:
            (self.echoes if cause.leader else self.cells).update([cause.cell.name] if cause.cell else [])


class Findings:
    def __init__(self, model: TableModel, gate: Gate, unreadable: Collection[str], keeps_cases: bool = False) -> None:
        """Start with no findings. `unreadable` names the columns that hold a NaN or an infinity."""
        self._model, self._gate = model, gate
        self._entries: dict[tuple[str, Severity], _Entry] = defaultdict(_Entry)
        self._rules = Rules(unreadable)
        self._keeps_cases = keeps_cases
        self.cases: dict[tuple[str, str], list[Case]] = defaultdict(list)  # by key and severity

    @quietly
    def add(self, encoded: Encoded, is_outlier: Bools | None) -> None:
        """Take in rows that some check objects to, listed or not. Under a quota, `is_outlier` says which count."""
        model, gate = self._model, self._gate
        parts = model.judged(encoded)
        if is_outlier is None:
            is_outlier = model.verdicts(encoded, parts, gate).is_outlier
        for part in parts:
            detector = part.detector
            for place, hits in model.row_hits(encoded, part, np.ones(part.rows.count, bool)):
                causes = causes_of(detector, hits)
                listed = (causes or main_causes(detector, hits, gate)) if is_outlier[place] else []
                by_key = defaultdict(list)
                for cause in listed:
                    if not gate.accepts(cause.finding):
                        by_key[cause.finding.key].append(cause)
                leads = {(key, max(each.severity for each in own)): own for key, own in by_key.items()}
                leads = {name: own for name, own in leads.items() if name[1] >= gate.least}
                for name, own in leads.items():
                    self._entries[name].add(own)
                    self._entries[name].segments.add(detector, own[0])
                    if self._keeps_cases:
                        self.cases[name[0], str(name[1])].append(
                            Case(int(encoded.batch.positions[place]), detector, own[0])
                        )
                self._rules.add(causes, {name: own[0] for name, own in leads.items()})

    def table(self, dialect: str) -> pa.Table:
        """The findings, gravest first, and then the checks that were left out."""

        def importance(name: tuple[str, Severity]) -> tuple[int, float, str]:
            entry = self._entries[name]
            return -name[1], -entry.score - _WEIGHT_OF_ROWS * math.log10(entry.rows), name[0]

        rows: list[tuple[Any, ...]] = []
        for key, severity in sorted(self._entries, key=importance):
            entry, rule = self._entries[key, severity], self._rules.of((key, severity))
            columns = [name for counts in (entry.cells, entry.echoes, entry.witnesses) for name in _commonest(counts)]
            figures = _commonest(entry.evidence)[0], list(dict.fromkeys(columns)), entry.rows, entry.score
            examples = sorted(entry.values, key=lambda each: (-entry.values[each], each[1]))[:_MOST_EXAMPLES]
            summary = _summary(key, entry, [_example(feature, text) for feature, text in examples])
            more = str(severity), [text for _, text in examples], narrow_keys(key, entry.instances)
            rows.append((key, *figures, summary, rule and translated_rule(rule, dialect), *more))
        for key, (_, why, features) in self._unchecked().items():
            columns, summary = [each.name for each in features], f"Not checked, because {why}."
            rows.append((key, "unchecked", columns, 0, None, summary, None, str(Severity.NOTE), [], [key]))
        return table_of(rows, FINDINGS)

    def _unchecked(self) -> dict[str, Unchecked]:
        found = {f"unchecked: {each.what}": each for detector in self._model.detectors for each in detector.unchecked}
        is_listed = self._gate.least is Severity.NOTE
        return {key: found[key] for key in sorted(found.keys() - self._gate.accepted) if is_listed}


def _example(feature: Feature, text: str) -> str:
    """Quote a value, without the noise in a double's last digits."""
    is_noisy = feature.field.kind is Kind.NUMBER and re.fullmatch(r"-?\d+\.\d*(0{6,}|9{6,})\d{1,2}", text)
    return feature.wording.quoted(f"{float(text):.12g}" if is_noisy else text)


def _commonest(counts: Counter[_Counted]) -> list[_Counted]:
    return sorted(counts, key=lambda each: (-counts[each], each))


def _summary(key: str, entry: _Entry, examples: Sequence[str]) -> str:
    claim = _joined(_commonest(entry.claims)) or key
    if examples and not all(each in claim for each in examples):
        # They follow their column's name, or they would seem to be values of the last one that the claim names.
        name = re.search(rf"(?<!\S){re.escape(_commonest(entry.cells or entry.echoes)[0])}(?= [a-z])", claim)
        listed = f" ({'such as ' * (len(entry.values) > len(examples))}{spoken_list(examples)})"
        claim = claim[: name.end()] + listed + claim[name.end() :] if name else claim + listed
    clauses = [f"In {entry.rows:,} {'row' if entry.rows == 1 else 'rows'}, {claim}{entry.segments.words(entry.rows)}"]
    if along := [name for name in _commonest(entry.echoes) if name not in entry.cells]:
        is_always = all(entry.echoes[name] == entry.rows for name in along)
        verb = "is" if len(along) == 1 else "are"
        clauses.append(
            f"{spoken_list(along, most=_MOST_EXAMPLES)} {verb} off in {'' if is_always else 'some of '}the same rows"
        )
    if len(entry.excuses) == 1:
        clauses += filter(None, entry.excuses)
    return "; ".join(clauses) + "."


def _joined(claims: Sequence[tuple[str, str]]) -> str | None:
    """One claim that is true wherever any of these is; None if it would be too long."""
    openings, contexts = zip(*claims, strict=True)
    if len(set(openings)) == 1 and all(contexts):
        context = f"its {', or its '.join(contexts)}" if len(claims) <= _MOST_CLAIMS else "the rest of the row"
        return f"{openings[0]} for {context}"
    whole = [f"{opening} for its {context}" if context else opening for opening, context in claims]
    return ", or ".join(whole) if len(claims) <= _MOST_CLAIMS else None
