"""Runs both steps for a stack of groups that have equally many reference rows."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Floats, Ints, Singles
from oddduck.udfs.lesod.projection import points_of
from oddduck.udfs.lesod.relative_density import REACH, SCORE, Queries
from oddduck.udfs.lesod.scores import answers, highest, queries_of, top_scores
from oddduck.udfs.lesod.subspaces import column_margins
from oddduck.udfs.runtime.work import each, spans

_VALUES_PER_BLOCK = 1 << 23
_FARTHEST = 1e120  # in spans of the column: squared and divided by a squared bandwidth, it stays finite


@dataclass(frozen=True)
class Stack:
    k: int
    reference: Ints  # [group, row], in an order that follows from the values
    others: Ints  # the rows that are scored against them
    other_groups: Ints

    def steps(self, columns: int) -> float:
        """About the processor cycles for one group, if half the columns are chosen and few subspaces are shared."""
        rows, k = self.reference.shape[1], self.k
        searches = rows * (2 + min(k, 2 ** min(columns, 62) - 1))
        return searches * (rows * (columns + 16) / 64 + 20 * k) + rows * k * (k + 10 * columns)


@dataclass(frozen=True)
class Verdicts:
    scores: Floats  # NaN for NULL
    margins: Singles  # [feature, row]: information less entropy; negative outside the row's subspace


def judge_stack(values: Floats, stack: Stack, verdicts: Verdicts, top: int | None) -> None:
    """Fill in a stack's verdicts. With `top`, a row that cannot be among its group's best may be given the score 0."""
    # Halved, so that no difference overflows.
    reference = values[:, stack.reference] / 2
    low = reference.min(axis=2)
    span = _spans(values, stack, low, reference.max(axis=2) - low)
    reference = np.ascontiguousarray((reference - low[:, :, None]) / span[:, :, None])
    points = points_of(reference, stack.k)

    def in_subspaces(rows: Ints, groups: Ints, are_reference: bool) -> Queries:
        projected = np.empty((len(values), len(rows)))

        def choose(column: int) -> None:
            with np.errstate(over="ignore"):
                scaled = (values[column].take(rows) / 2 - low[column].take(groups)) / span[column].take(groups)
            scaled.clip(-_FARTHEST, _FARTHEST, out=scaled)
            margins = column_margins(reference[column], stack.k, scaled, groups, are_reference)
            verdicts.margins[column][rows] = margins
            projected[column] = np.where(margins < 0, np.nan, scaled)

        each(choose, range(len(values)))
        return queries_of(projected, groups, are_reference)

    rows = stack.reference.ravel()
    queries = in_subspaces(rows, np.arange(len(rows)) // stack.reference.shape[1], True)
    reach = answers(points, queries, REACH, np.empty((0, 2))).reshape(stack.reference.shape)
    limits = np.nan_to_num(np.column_stack((np.fmin.reduce(reach, axis=1), np.fmax.reduce(reach, axis=1))))

    def score(rows: Ints, queries: Queries, best: Floats) -> Floats:
        """Score some rows, and return `best` with their best scores merged in."""
        if top is None or len(stack.reference) > 1:
            verdicts.scores[rows] = answers(points, queries, SCORE, limits)
            return best
        verdicts.scores[rows] = top_scores(points, queries, limits, top, best)
        return highest(np.append(best, verdicts.scores[rows]), top)

    best = score(rows, queries, np.empty(0))
    for start, stop in spans(len(stack.others), max(len(rows), _VALUES_PER_BLOCK // len(values))):
        others = stack.others[start:stop]
        best = score(others, in_subspaces(others, stack.other_groups[start:stop], False), best)


def _spans(values: Floats, stack: Stack, low: Floats, span: Floats) -> Floats:
    """Each column's scale: the span of the reference rows or, where those are all alike, of the others."""
    for column in np.flatnonzero((span == 0).any(axis=1)):
        widest = np.zeros(span.shape[1])
        gaps = np.abs(values[column, stack.others] / 2 - low[column, stack.other_groups])
        np.fmax.at(widest, stack.other_groups, gaps)
        span[column] = np.where(span[column] == 0, widest, span[column])
    return np.where(span == 0, 1.0, span)
