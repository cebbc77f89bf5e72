"""Sums up the causes of flagged rows as a short list of findings."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from oddduck.udfs.arrays import Bools
from oddduck.udfs.bridge.schemas import FINDINGS
from oddduck.udfs.detector.check import FLAG_SCORE, Hit, Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import spoken_list
from oddduck.udfs.detector.combine import Cause, causes_of
from oddduck.udfs.detector.detector import quietly
from oddduck.udfs.detector.reasons import main_causes
from oddduck.udfs.models.encoding import Encoded
from oddduck.udfs.models.table_model import TableModel
from oddduck.udfs.sqlgen.dialects import translated

_MOST_RULES = 4  # that are joined in one; more are not readable
_MOST_CLAIMS = 2
_WEIGHT_OF_ROWS = 1.5  # the score that ten times as many rows are worth


@dataclass
class _Entry:
    rows: int = 0
    score: float = 0.0
    evidence: Counter[str] = field(default_factory=Counter)
    claims: Counter[str] = field(default_factory=Counter)
    rules: set[str | None] = field(default_factory=set)
    cells: Counter[str] = field(default_factory=Counter)  # blamed, each with its rows
    echoes: Counter[str] = field(default_factory=Counter)  # blamed along with those
    witnesses: Counter[str] = field(default_factory=Counter)


class Findings:
    def __init__(self, model: TableModel, accepted: Collection[str], unreadable: Collection[str]) -> None:
        """`unreadable` names the columns that hold a NaN or an infinity."""
        self._model, self._accepted, self._unreadable = model, accepted, unreadable
        self._entries: dict[str, _Entry] = defaultdict(_Entry)
        # The rules that select a row, with the findings that it is counted in.
        self._patterns: set[tuple[frozenset[str], frozenset[str]]] = set()

    @quietly
    def add(self, encoded: Encoded, is_outlier: Bools | None) -> None:
        """Takes every row that evidence flags, accepted or not, and under a quota says which of them count."""
        model = self._model
        groups = model.grouping.groups_of(encoded)
        parts = list(model.judged(encoded, groups))
        if is_outlier is None:
            is_outlier = model.scores_from(encoded, parts, self._accepted) > model.thresholds[groups]
        for part in parts:
            for place, detector, _, hits in model.row_hits(encoded, part, np.ones(part.rows.count, bool)):
                causes = main_causes(detector, hits, self._accepted) if is_outlier[place] else []
                causes = [each for each in causes if each.finding.key not in self._accepted]
                keys = frozenset(cause.finding.key for cause in causes)
                for key in keys:
                    self._count(self._entries[key], [each for each in causes if each.finding.key == key])
                selecting = [self._rule_of(hit, each.cell) for each in causes_of(detector, hits) for hit in each.hits]
                self._patterns.add((frozenset(filter(None, selecting)), keys))

    def _count(self, entry: _Entry, causes: Sequence[Cause]) -> None:
        lead = causes[0]
        entry.rows += 1
        entry.score = max(entry.score, *(cause.score for cause in causes))
        entry.evidence[lead.hit.check.evidence] += 1
        entry.claims[lead.finding.claim] += 1
        entry.rules.add(self._rule_of(lead.hit, lead.cell) if lead.hit.score > FLAG_SCORE else None)
        entry.witnesses.update(each.name for each in lead.witnesses)
        for cause in causes:
            (entry.echoes if cause.leader else entry.cells).update([cause.cell.name] if cause.cell else [])

    def table(self, dialect: str) -> pa.Table:
        def importance(key: str) -> tuple[float, str]:
            entry = self._entries[key]
            return -entry.score - _WEIGHT_OF_ROWS * math.log10(entry.rows), key

        rows = []
        for key in sorted(self._entries, key=importance):
            entry, rule = self._entries[key], self._rule(key)
            columns = [name for counts in (entry.cells, entry.echoes, entry.witnesses) for name in _commonest(counts)]
            evidence = _commonest(entry.evidence)[0]
            figures = list(dict.fromkeys(columns)), entry.rows, entry.score
            rows.append((key, evidence, *figures, _summary(key, entry), rule and translated(rule, dialect)))
        return pa.Table.from_struct_array(pa.array(rows, pa.struct(FINDINGS)))

    def _rule_of(self, hit: Hit, cell: Feature | None) -> str | None:
        """The check's rule, within the row's group, and blind to what the check was blind to."""
        check, suspects = hit.check, hit.check.cells(hit).suspects
        rule = check.finding(hit, cell if cell in suspects or not suspects else suspects[0]).rule
        if rule is None:
            return None
        conditions = [hit.row.group.sql] if hit.row.group else []
        for feature in check.reads if check.precedence is not Precedence.CELL else ():
            conditions += [feature.wording.compared("<>", each) for each in check.blind_spots(hit, feature)]
            if feature.name in self._unreadable:
                conditions.append(f"{feature.wording.sql} BETWEEN -1.7e308 AND 1.7e308")
        return " AND ".join([_any_of([rule], is_nested=bool(conditions)), *conditions])

    def _rule(self, key: str) -> str | None:
        """One that selects exactly the finding's rows. Those that other findings account for are ruled out."""
        rules = {rule for rule in self._entries[key].rules if rule}
        if None in self._entries[key].rules or len(rules) > _MOST_RULES:
            return None
        others: set[str] = set()
        listed = {rule for entry in self._entries.values() for rule in entry.rules}
        own = [selecting for selecting, keys in self._patterns if key in keys]
        unused = set[str]().union(*(selecting for selecting, _ in self._patterns)).difference(*own)
        for selecting in sorted(
            (each for each, keys in self._patterns if key not in keys and each & rules), key=sorted
        ):
            if not selecting & others:
                if not selecting & unused or len(others) == _MOST_RULES:
                    return None
                others.add(min(selecting & unused, key=lambda rule: (rule not in listed, len(rule), rule)))
        rule = _any_of(rules, is_nested=bool(others))
        return f"{rule} AND NOT coalesce({_any_of(others)}, false)" if others else rule


def _commonest(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda each: (-counts[each], each))


def _any_of(rules: Iterable[str], is_nested: bool = False) -> str:
    first, *more = sorted(rules)
    joined = " OR ".join(f"({each})" for each in (first, *more)) if more else first
    return f"({joined})" if is_nested and " OR " in joined else joined


def _summary(key: str, entry: _Entry) -> str:
    claim = _joined(_commonest(entry.claims)) or key
    along = [name for name in _commonest(entry.echoes) if name not in entry.cells]
    is_always = all(entry.echoes[name] == entry.rows for name in along)
    also = f"; {spoken_list(along)} {'is' if len(along) == 1 else 'are'} off in {'' if is_always else 'some of '}"
    also += "the same rows"
    return f"In {entry.rows:,} {'row' if entry.rows == 1 else 'rows'}, {claim}{also * bool(along)}."


def _joined(claims: Sequence[str]) -> str | None:
    """One claim that is true wherever any of these is; None if it would be too long."""
    openings, _, contexts = zip(*(claim.partition(" for its ") for claim in claims), strict=True)
    if len(set(openings)) == 1 and all(contexts):
        context = f"its {', or its '.join(contexts)}" if len(claims) <= _MOST_CLAIMS else "the rest of the row"
        return f"{openings[0]} for {context}"
    return ", or ".join(claims) if len(claims) <= _MOST_CLAIMS else None
