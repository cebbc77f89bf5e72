"""Chooses the sets of columns that may have holes, and scores their cells from the counts of all rows."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.calibrate import Strictness, in_context, scores_of, threshold_of
from oddduck.udfs.detector.check import FLAG_SCORE, Check, Proposal
from oddduck.udfs.detector.columns.axes import Ranges, equidepth_edges, readable
from oddduck.udfs.detector.columns.feature import FEWEST_PEERS
from oddduck.udfs.detector.counts import Counts
from oddduck.udfs.detector.evidence.hole import dependence
from oddduck.udfs.detector.evidence.hole.check import Hole, Listed, cells_of, size_of, table_of
from oddduck.udfs.detector.evidence.hole.emptiness import emptiness_of
from oddduck.udfs.detector.rows import Rows, Sample

_FEWEST_ROWS = 400
_MOST_AXES = 160  # screening triples costs their cube
_LEAST_INFORMATION = 0.08  # nats a row
_MOST_CHECKS = 12  # of each width
_CHECKS_PER_COLUMN = 2
_MOST_CELLS = 1 << 14
_SPARSE = math.log(8)  # unless a cube is this much emptier than chance, it is no hole
_VOID = math.log(50)  # and only in one this empty is a row flagged
_LEAST_SPREAD = 0.7  # sparsities that differ by less are alike
_CREDIT, _MOST_CREDIT = 6.0, 1.5  # score for each nat: the stronger a pattern, the more it means to break it

_Axes = Sequence[Ranges | Listed]


@dataclass(frozen=True)
class _Proposal(Proposal):
    axes: tuple[Ranges | Listed, ...]
    information: float
    strictness: Strictness

    def new_summary(self) -> Counts:
        return Counts()

    def measure(self, rows: Rows, summary: Counts) -> None:
        summary.add(cells_of(self.axes, rows).view(np.uint64))

    def settle(self, summary: Counts, sample: Sample, earlier: Sequence[Check]) -> Sequence[Check]:
        counts = table_of(summary, self.axes)
        found = emptiness_of(counts, [isinstance(axis, Ranges) for axis in self.axes])
        if found.emptiest.max() < _SPARSE:
            return []
        scores = self._scores((found.emptiest + found.typical).ravel(), counts.ravel()).reshape(counts.shape)
        is_void = (found.emptiest >= _VOID) & (found.around >= _SPARSE)
        if any(isinstance(axis, Listed) for axis in self.axes):
            is_void &= counts < FEWEST_PEERS  # a label's own habit repeats
        scores = np.where(is_void, scores, FLAG_SCORE * np.tanh(scores / FLAG_SCORE))
        return [Hole(self.axes, scores * (found.emptiest >= _SPARSE), found.cubes, counts)]

    def _scores(self, sparsities: Floats, counts: Ints) -> Floats:
        """Score the cells. One beyond the threshold is flagged; others score by the share of rows in cells as empty."""
        order = np.argsort(-sparsities, kind="stable")
        as_empty, rows = counts[order].cumsum(), int(counts.sum())
        upper, median = sparsities[order[np.searchsorted(as_empty, [0.2 * rows, 0.5 * rows])]]
        deviations = (sparsities - median) / max(upper - median, _LEAST_SPREAD)
        used = order[(deviations[order] > 0) & (counts[order] > 0)]
        by_threshold = scores_of(
            np.maximum(deviations, 0) / threshold_of(deviations[used], counts[used], rows, self.strictness)
        )
        by_share = np.empty(len(order))
        by_share[order] = np.log10(rows / np.maximum(as_empty, 1))
        credit = min(_CREDIT * (self.information - _LEAST_INFORMATION), _MOST_CREDIT)
        return np.maximum(by_threshold, FLAG_SCORE * np.tanh((by_share + credit) / FLAG_SCORE))


def propose(sample: Sample) -> Sequence[Proposal]:
    axes = _axes(sample) if sample.count >= _FEWEST_ROWS else []
    if len(axes) < 2:
        return []
    first, sizes = sample.first(dependence.PAIR_ROWS), np.array([size_of(axis) for axis in axes])
    classes = np.fmin([axis.classes(first) for axis in axes], sizes[:, None]).astype(np.uint8)
    correlations = dependence.rank_correlations(classes, sizes, np.array([isinstance(axis, Ranges) for axis in axes]))
    screens = [dependence.pairs(classes, sizes, correlations)]
    if len(axes) > 2:
        screens.append(dependence.triples(classes, correlations))
    strictness = in_context(sample)
    return [
        _Proposal(tuple(readable(axis, sample) for axis in chosen), information, strictness)
        for sets, informations in screens
        for chosen, information in _strongest(axes, sets, informations)
    ]


def _axes(sample: Sample) -> list[Ranges | Listed]:
    axes: list[Ranges | Listed] = []
    for feature in sample.features:
        ordered = sample.ordered(feature)
        if (
            len(axes) == _MOST_AXES
            or feature is sample.group
            or len(ordered) < _FEWEST_ROWS / 2
            or ordered[0] == ordered[-1]
        ):
            continue
        if feature.is_label or feature.role is Role.CALENDAR:
            codes = ordered[np.append(True, ordered[1:] != ordered[:-1])]
            if len(codes) <= dependence.MOST_CLASSES and not (feature.is_private and feature.kind is not Kind.TEXT):
                axes.append(Listed(feature, codes))
        elif feature.is_measure:
            cuts = equidepth_edges(ordered, 16 if len(ordered) >= 2000 else 8)[1:-1]
            if len(cuts):
                axes.append(Ranges(feature, np.array([-np.inf, *cuts, np.inf])))
    return axes


def _strongest(axes: _Axes, sets: Ints, informations: Floats) -> list[tuple[_Axes, float]]:
    """The best sets of axes, with no column in too many."""
    strong = np.flatnonzero(informations > _LEAST_INFORMATION)
    chosen: list[tuple[_Axes, float]] = []
    uses = Counter[int]()
    for place in strong[np.argsort(-informations[strong].round(6), kind="stable")].tolist():
        members = sets[place].tolist()
        if len(chosen) < _MOST_CHECKS and all(uses[each] < _CHECKS_PER_COLUMN for each in members):
            own = [axes[each] for each in members]
            is_all_context = all(axis.feature.role is Role.CALENDAR for axis in own)
            if not is_all_context and 4 < math.prod(map(size_of, own)) <= _MOST_CELLS:
                chosen.append((own, informations.item(place)))
                uses.update(members)
    return chosen
