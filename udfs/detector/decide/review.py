"""Reviews the training rows that break each check's rule, and rules on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.sampling import row_hashes
from oddduck.udfs.detector.check import FLAG_SCORE, Check, Hits, Precedence
from oddduck.udfs.detector.decide.grounds import Basis
from oddduck.udfs.detector.decide.populations import UNUSABLE, population_of
from oddduck.udfs.detector.decide.ruling import MOST_WRONG, Ruling
from oddduck.udfs.detector.rows import Rows, Sample

_MIXED_SHARE, _MIXED_COLUMNS = 0.02, 5  # misses that are errors are few, or keep to a few columns
_KEPT = 256  # rows of each case, which show a share to within a few points


@dataclass
class _Case:
    """The rows that break one check in one way: their number, and those of least hash."""

    count: int
    values: Floats  # [feature, row]

    def merge(self, other: Self) -> None:
        self.count += other.count
        self.values = _thinned(np.hstack([self.values, other.values]))


class Review:
    def __init__(self) -> None:
        self._cases: dict[tuple[int, int], _Case] = {}  # by the check's place and the variant

    def add(self, checks: Sequence[Check], rows: Rows) -> None:
        objections = {place: _objections(check, rows) for place, check in enumerate(checks) if check.needs_review}
        objections = {place: hits for place, hits in objections.items() if len(hits.rows)}
        if not objections:
            return
        odd = np.unique(np.concatenate([hits.rows for hits in objections.values()]))
        values = np.array([each[odd] for each in rows.values])
        for place, hits in objections.items():
            if checks[place].precedence < Precedence.CONTEXT:  # a cell that is itself wrong explains no other
                values[checks[place].reads[0].index, np.searchsorted(odd, hits.rows)] = UNUSABLE
        for place, hits in objections.items():
            grounds = checks[place].grounds(rows, hits)
            variants = np.broadcast_to(grounds.variants, len(hits.rows))
            is_open = np.broadcast_to((grounds.basis > Basis.STYLE) & (grounds.basis < Basis.DAMAGE), len(hits.rows))
            for variant in np.unique(variants[is_open]).tolist():
                own = np.searchsorted(odd, hits.rows[is_open & (variants == variant)])
                self._include((place, variant), _Case(len(own), _thinned(values[:, own])))

    def merge(self, other: Self) -> None:
        for key, case in other._cases.items():
            self._include(key, case)

    def ruled(self, checks: Sequence[Check], sample: Sample) -> list[Check]:
        """Give the checks their rulings, and drop those whose rule too many rows break."""
        rulings: list[list[Ruling]] = [[] for _ in checks]
        for (place, variant), case in sorted(self._cases.items(), key=lambda each: each[0]):
            rulings[place].append(_ruling(checks[place], variant, case, sample))
        fitted = [place for place, check in enumerate(checks) if check.is_fitted_to_context and rulings[place]]
        if _is_mixed([checks[place] for place in fitted], [each for place in fitted for each in rulings[place]]):
            for place in fitted:
                rulings[place] = [each._replace(is_loose=True) for each in rulings[place]]
        return [
            replace(check, rulings=tuple(own)) if own else check
            for check, own in zip(checks, rulings, strict=True)
            if check.basis not in (Basis.HABIT, Basis.LAW) or sum(each.share for each in own) <= MOST_WRONG
        ]

    def _include(self, key: tuple[int, int], case: _Case) -> None:
        if key in self._cases:
            self._cases[key].merge(case)
        else:
            self._cases[key] = case


def _is_mixed(missed: Sequence[Check], rulings: Sequence[Ruling]) -> bool:
    """Whether a table mixes kinds of thing: many rows miss predictions, in many columns, and not by clean errors."""
    is_widespread = len({check.reads[0] for check in missed}) >= _MIXED_COLUMNS
    is_rough = sum(check.is_rough for check in missed) > 1
    return is_widespread and is_rough and sum(each.share for each in rulings) > _MIXED_SHARE


def _objections(check: Check, rows: Rows) -> Hits:
    hits = check.judge(rows)
    return hits.take(np.flatnonzero(hits.scores > FLAG_SCORE))


def _thinned(values: Floats) -> Floats:
    """A fair sample that does not depend on the order of the rows."""
    return values if values.shape[1] <= _KEPT else values[:, np.argsort(row_hashes(values, 0))[:_KEPT]]


def _ruling(check: Check, variant: int, case: _Case, sample: Sample) -> Ruling:
    barred = check.reads[:1] if check.basis is Basis.TENDENCY else check.reads
    population = population_of(list(case.values), case.count, sample, barred)
    explained = population.holds(case.values[population.feature.index]).mean() if population else 0.0
    judged = float(np.mean(~np.isnan(sample.raw[check.reads[0].index]))) * sample.population
    share = case.count / max(judged, case.count)
    return Ruling(variant, population, float(share * (1 - explained)), float(share * explained))
