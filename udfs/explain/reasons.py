"""Chooses the evidence that best explains each row, and says it in one sentence."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.axes import NULLNESS, RANGES
from oddduck.udfs.detector.checks import COORDINATE, HOLE, RANGE, RARITY, RULE
from oddduck.udfs.detector.model import Models
from oddduck.udfs.detector.scoring import evidence
from oddduck.udfs.explain.counts import Counts
from oddduck.udfs.explain.findings import MOST_COLUMNS, Finding, Findings
from oddduck.udfs.explain.magnitudes import Magnitudes
from oddduck.udfs.explain.peer_groups import Row
from oddduck.udfs.explain.wording import Wording
from oddduck.udfs.runtime.work import checkpoint, spans

_BLOCK_ROWS = 512
_WORTH_REMEMBERING = 4096  # sample rows
_CANDIDATES = 6
_SIMPLER = 1.5  # a check of several columns must be this much stronger than one of a single cell
_NOTABLE = 1.0  # a row with less surprise than this is ordinary
_OVERALL_LEAD = 0.75  # a check explains better than the bulk, even with only this share of its surprise


Ranked = Sequence[tuple[int, float]]  # checks with their strength, strongest first


class Explanation(NamedTuple):
    columns: list[str]
    reason: str
    details: list[dict[str, Any]]


class Explainers:
    """Those of large samples are kept, with the figures that they have counted."""

    def __init__(self, models: Models) -> None:
        self._models, self._wordings = models, [Wording(feature) for feature in models.features]
        self._kept: dict[tuple[int, str], Explainer] = {}

    def of(self, number: int, group: str) -> "Explainer":
        """For a model, and its `per` group's predicate or ''."""
        explainer = self._kept.get((number, group)) or Explainer(self._models, number, self._wordings, group)
        if self._models.lengths.sample[number] >= _WORTH_REMEMBERING * len(self._wordings):
            self._kept[number, group] = explainer
        return explainer


class Explainer:
    def __init__(self, models: Models, number: int, wordings: Sequence[Wording], group: str) -> None:
        model = self._model = models[number]
        self._findings, self._weigh = Findings(model, wordings, group), partial(evidence, models, number)
        counts = Counts(self._findings)
        self._magnitudes = Magnitudes(self._findings)
        self._by_counts = {HOLE: counts.of_hole, RULE: counts.of_label, RARITY: counts.of_label}
        kinds, first_axes = model.parts.checks["kind"], model.parts.axes[model.parts.checks["axes"][:, 0]]
        self._is_range = kinds == RANGE
        self._is_null = (kinds == RARITY) & (first_axes["kind"] == NULLNESS)
        # Coordinates and signs have no figures of their own: the column's range or rarity tells them.
        is_silent = (kinds == COORDINATE) | ((kinds == RARITY) & (first_axes["kind"] == RANGES))
        columns = np.where(kinds == RARITY, first_axes["column"], model.parts.checks["target"] % len(model.features))
        tellers = np.flatnonzero((self._is_range | (kinds == RARITY)) & ~self._is_null & ~is_silent)
        by_column = np.zeros(len(model.features), np.int64)
        by_column[columns[tellers]] = tellers
        self._told_by = np.where(is_silent, by_column[columns], np.arange(len(kinds)))
        self._is_range = self._is_range[self._told_by]

    def explain(self, values: Floats, cell_text: Callable[[int, int], str | None]) -> Iterator[Explanation]:
        """`cell_text` takes a row of `values` and a feature."""
        for start, stop in spans(values.shape[1], _BLOCK_ROWS):
            checkpoint()
            yield from self._explained(values[:, start:stop], [partial(cell_text, row) for row in range(start, stop)])

    @np.errstate(all="ignore")
    def _explained(self, values: Floats, texts: list[Callable[[int], str | None]]) -> list[Explanation]:
        levels, codes, places, overall, surprises = self._weigh(values)
        distances = np.fmax(np.abs(places) + 1e-9, 0)
        # A cell that is odd in itself upsets every check that reads it, and is the cause of them all.
        is_cause = self._is_range[:, None] & (surprises > _NOTABLE)
        preferred = np.where(is_cause, _SIMPLER * surprises + 1e3 * (surprises > self._model.threshold), surprises)
        nulls = np.flatnonzero(self._is_null)
        is_sampled = self._findings.groups.holds(values)
        return list(
            map(
                self._explanation,
                map(Row, _by_row(values), _by_row(levels), _by_row(codes), is_sampled, texts),
                overall.tolist(),
                _strongest(self._told_by, preferred, surprises, _CANDIDATES),
                _strongest(nulls, surprises[nulls], surprises[nulls], MOST_COLUMNS),
                _strongest(self._told_by[self._model.parts.coordinates["check"]], distances, distances, MOST_COLUMNS),
            )
        )

    def _explanation(self, row: Row, overall: float, strongest: Ranked, nulls: Ranked, farthest: Ranked) -> Explanation:
        """From a row's surprise in the bulk, its strongest checks, its rare NULLs and its farthest coordinates."""
        lead = max((strength for _, strength in strongest), default=0.0)
        is_overall = lead < _OVERALL_LEAD * overall and bool(farthest)
        if is_overall:
            farthest = farthest[: 1 if overall < _NOTABLE else MOST_COLUMNS - bool(nulls)]
            chosen = [check for check, distance in farthest if distance >= 0.7 * farthest[0][1]]
        else:
            enough = min(self._model.threshold, 0.9 * lead)
            chosen = [check for at, (check, strength) in enumerate(strongest) if not at or strength >= enough]
        found = self._told([*chosen, *(check for check, _ in nulls)], row)
        opening = ""
        if max(lead, overall) < _NOTABLE or not found:
            opening = "nothing stands out" + "; least usual: " * bool(found)
        elif is_overall:
            opening = "far from most rows overall: "
            for finding in found:
                if finding.detail["evidence"] in ("range", "peers"):
                    finding.detail["evidence"] = "overall"
        columns = dict.fromkeys(self._model.features[column].name for each in found for column in each.columns)
        sentence = opening[:1].upper() + opening[1:] + "; also, ".join(finding.clause for finding in found) + "."
        return Explanation(list(columns), sentence, [finding.detail for finding in found])

    def _told(self, checks: Sequence[int], row: Row) -> list[Finding]:
        """The findings that fit into one sentence, without those that an earlier one accounts for."""
        found: list[Finding] = []
        named: set[int] = set()
        for index in checks:
            check = self._findings.checks[index]
            columns = check.columns
            if not found or (named.isdisjoint(columns) and len(named) + len(columns) <= MOST_COLUMNS):
                found.append(self._by_counts.get(check.kind, self._magnitudes.of)(index, row))
                named.update(found[-1].columns)
        return found


def _by_row(table: Array) -> list[Any]:
    """Views that give Python's numbers. A reason reads few of a row's, so they are not converted ahead."""
    return [row.data for row in table.T]


def _strongest(checks: Ints, preference: Floats, strengths: Array, count: int) -> list[Ranked]:
    """For each row, the `count` most preferred checks that have any strength."""
    found: list[Any] = [[] for _ in range(strengths.shape[1])]
    if strengths.any():
        order = np.argsort(-preference.T, kind="stable")[:, :count]
        best = strengths[order, np.arange(len(order))[:, None]]
        rows, places = np.nonzero(best)
        pairs = zip(checks[order[rows, places]].tolist(), best[rows, places].tolist(), strict=True)
        for row, pair in zip(rows.tolist(), pairs, strict=True):
            found[row].append(pair)
    return found
