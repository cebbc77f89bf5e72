"""Writes for each finding a predicate that selects exactly its rows, where a short one does."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from oddduck.udfs.detector.check import Hit, Precedence
from oddduck.udfs.detector.columns.axes import short_number
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import MOST_LISTED, literal
from oddduck.udfs.detector.decide.causes import Cause
from oddduck.udfs.detector.decide.grading import population_for
from oddduck.udfs.detector.decide.severity import Severity
from oddduck.udfs.detector.findings import Extent

Name = tuple[str, Severity]  # of a finding

_MOST_RULES = 4  # that are joined in one; more are not readable


@dataclass
class _Selected:
    """Some of the rows that one rule selects: how far they go, and which values they have."""

    extents: set[Extent | None] = field(default_factory=set)
    values: set[tuple[Feature, str] | None] = field(default_factory=set)

    def add(self, cause: Cause) -> None:
        cell, hit = cause.cell, cause.hit
        extent, text = hit.check.finding(hit, cell).extent, hit.row.text(cell) if cell else None
        self.extents.add(extent if extent and extent.sql else None)
        self.values.add((cell, text) if cell and text is not None else None)


class Rules:
    def __init__(self, unreadable: Collection[str]) -> None:
        """Start with no rules. `unreadable` names the columns that hold a NaN or an infinity."""
        self._unreadable = unreadable
        self._own: dict[Name, set[str | None]] = defaultdict(set)
        # A check's rule selects all the rows that it objects to, whatever their severity, and accepted ones too.
        self._selected: dict[str, dict[Name | None, _Selected]] = defaultdict(lambda: defaultdict(_Selected))
        # The rules that select a row, with the findings that it is counted in.
        self._patterns: set[tuple[frozenset[str], frozenset[str]]] = set()

    def add(self, causes: Sequence[Cause], leads: Mapping[Name, Cause]) -> None:
        """Take in a row: all of its causes, and the one that leads each finding that it is counted in."""
        names = {cause: name for name, cause in leads.items()}
        for name, cause in leads.items():
            self._own[name].add(self._rule_of(cause.hit, cause.cell) if cause.hit.severity else None)
        for cause in causes:
            if not cause.leader and (rule := self._rule_of(cause.hit, cause.cell)):
                self._selected[rule][names.get(cause)].add(cause)
        # A rule that names no population selects the rows of one too.
        hits = [(hit, cause.cell) for cause in causes for hit in cause.hits]
        selecting = [self._rule_of(*each, names_population=is_named) for each in hits for is_named in (True, False)]
        self._patterns.add((frozenset(filter(None, selecting)), frozenset(cause.finding.key for cause in causes)))

    def of(self, name: Name) -> str | None:
        """The rule of a finding. Rows that other findings account for are ruled out."""
        rules = {rule for rule in self._own[name] if rule}
        if None in self._own[name] or len(rules) > _MOST_RULES:
            return None
        narrowed = [self._narrowed(rule, name) for rule in rules]
        others = self._others(rules, name[0])
        if others is None or None in narrowed:
            return None
        rule = _any_of(filter(None, narrowed), is_nested=bool(others))
        return f"{rule} AND NOT coalesce({_any_of(others)}, false)" if others else rule

    def _others(self, rules: set[str], key: str) -> set[str] | None:
        """Find rules that select the rows which these rules share with other findings, and none of this finding's."""
        others: set[str] = set()
        listed = set().union(*self._own.values())
        own = [selecting for selecting, keys in self._patterns if key in keys]
        unused = set[str]().union(*(selecting for selecting, _ in self._patterns)).difference(*own)
        for selecting in sorted(
            (each for each, keys in self._patterns if key not in keys and each & rules), key=sorted
        ):
            if not selecting & others:
                if not selecting & unused or len(others) == _MOST_RULES:
                    return None
                others.add(min(selecting & unused, key=lambda rule: (rule not in listed, len(rule), rule)))
        return others

    def _narrowed(self, rule: str, name: Name) -> str | None:
        """A rule without its rows of another severity, which are told apart by their size or else by their values."""
        own, rivals = self._selected[rule][name], [each for by, each in self._selected[rule].items() if by != name]
        if not rivals:
            return rule
        tests = _by_size(own, rivals) or _by_value(own, rivals)
        return " AND ".join([_any_of([rule], is_nested=True), *tests]) if tests else None

    def _rule_of(self, hit: Hit, cell: Feature | None, names_population: bool = True) -> str | None:
        """The check's rule, within the row's group and population, and blind to what the check was blind to."""
        check, suspects = hit.check, hit.check.cells(hit).suspects
        rule = check.finding(hit, cell if cell in suspects or not suspects else suspects[0]).rule
        population = population_for(hit) if names_population else None
        if rule is None or (population and not population.condition.sql) or any(each.is_secret for each in check.reads):
            return None
        conditions = [hit.row.group.sql] if hit.row.group else []
        if population:
            is_member = population.has(hit.row.rows)[hit.row.place]
            conditions.append(f"{'' if is_member else 'NOT '}coalesce({population.condition.sql}, false)")
        for feature in check.reads if check.precedence is not Precedence.CELL else ():
            conditions += [feature.wording.compared("<>", each) for each in check.blind_spots(hit, feature)]
            if feature.name in self._unreadable:
                conditions.append(f"{feature.wording.sql} BETWEEN -1.7e308 AND 1.7e308")
        return " AND ".join([_any_of([rule], is_nested=bool(conditions)), *conditions])


def _by_size(own: _Selected, rivals: Sequence[_Selected]) -> list[str]:
    others = set[Extent | None]().union(*(each.extents for each in rivals))
    if None in own.extents | others or not own.extents:
        return []
    sizes, sql = [each.value for each in own.extents if each], next(each.sql for each in own.extents if each)
    below = [each.value for each in others if each and each.value < min(sizes)]
    above = [each.value for each in others if each and each.value > max(sizes)]
    if len(below) + len(above) < len(others):
        return []
    tests = [f"{sql} >= {literal(short_number(max(below), min(sizes)))}"] if below else []
    return tests + ([f"{sql} < {literal(short_number(max(sizes), min(above)))}"] if above else [])


def _by_value(own: _Selected, rivals: Sequence[_Selected]) -> list[str]:
    values = [each for each in own.values if each]
    is_plain = 0 < len(values) == len(own.values) <= MOST_LISTED and len({cell for cell, _ in values}) == 1
    if not is_plain or any(own.values & each.values for each in rivals):
        return []
    return [_any_of((cell.wording.equal(text).sql for cell, text in values), is_nested=True)]


def _any_of(rules: Iterable[str], is_nested: bool = False) -> str:
    first, *more = sorted(rules)
    joined = " OR ".join(f"({each})" for each in (first, *more)) if more else first
    return f"({joined})" if is_nested and " OR " in joined else joined
