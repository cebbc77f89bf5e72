"""Screens axes for how much their peer groups say about a check's deviations."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.ragged import NONE, places_of
from oddduck.udfs.detector.samples import Samples
from oddduck.udfs.detector.spreads import FEWEST_PEERS
from oddduck.udfs.runtime.compiled import reordering_kernel
from oddduck.udfs.runtime.simd import item, load, store
from oddduck.udfs.runtime.work import each, spans

LEAST_SHARE = 0.12  # of the variance: a context that explains less is not worth a check
SET_APART = 2.5  # spreads from the centre of all rows
_MOST_CONTEXTS = 128
_BUDGET = 1 << 26  # additions for one group
_FEWEST_ROWS = 512
# One vector of singles holds three views of the deviations of five checks, and a count.
_LANES, _BUNDLE = 16, 5
_VALUES_PER_TASK = 1 << 17


@dataclass(frozen=True)
class Shares:
    """[check, context]. A group with fewer contexts than others has NONE, with shares of 0."""

    axes: Ints
    body: Floats  # the share of variance that differences in centre or in spread explain
    tail: Floats  # the same of the far values alone


def explained_shares(samples: Samples, checks: Array, use: str = "is_context") -> Shares:
    """Screen the axes that have this `use`, categories first. The checks must be in order of group."""
    axes, groups = samples.axes, samples.group_of(checks)
    usable = samples.columns + np.flatnonzero((axes[use] & (axes["size"] > 1))[samples.columns :])
    contexts = samples.listed(usable[np.argsort(~axes["is_nominal"][usable], kind="stable")], _MOST_CONTEXTS)[groups]
    pairs = np.bincount(groups)[groups] * np.count_nonzero(contexts != NONE, axis=1)
    rows = np.minimum(np.maximum(_BUDGET // np.maximum(3 * pairs, 1), _FEWEST_ROWS), samples.rows)
    bundles = np.append(np.flatnonzero(places_of(groups) % _BUNDLE == 0), len(checks))
    shares, sizes = np.zeros((*contexts.shape, 3)), axes["size"].copy()

    def screen(span: tuple[int, int]) -> None:
        starts = bundles[span[0] : span[1] + 1]
        part = slice(starts[0], starts[-1])
        deviations = samples.deviations(checks[part], rows[part].max())
        _between_groups(deviations, starts - starts[0], rows[part], samples.codes, sizes, contexts[part], shares[part])

    if len(usable) and len(checks):
        each(screen, spans(len(bundles) - 1, max(_VALUES_PER_TASK // (_BUNDLE * int(rows.max())), 1)))
    shares[axes["column"][contexts] == checks["column"][:, None]] = 0
    return Shares(contexts, np.maximum(shares[..., 0], shares[..., 1]), shares[..., 2])


@reordering_kernel
def _between_groups(
    deviations: Floats, starts: Ints, row_counts: Ints, codes: Array, sizes: Ints, contexts: Ints, shares: Floats
) -> None:
    """shares[check, context] gets the views' shares: of the deviation's body, of that one's size, and of its tail."""
    views, scales = np.zeros((deviations.shape[1], _LANES), np.float32), np.zeros(_LANES)
    for bundle in range(len(starts) - 1):
        first, count, rows = starts[bundle], starts[bundle + 1] - starts[bundle], row_counts[starts[bundle]]
        for lane in range(3 * count):
            view, source = lane % 3, deviations[first + lane // 3]
            low, high = (-10.0, 10.0) if view == 2 else (-SET_APART, SET_APART)
            present, total, squares = 0, 0.0, 0.0
            for turn in range(2):
                mean = total / max(present, 1)
                for row in range(rows):
                    value = source[row]
                    if view == 2:
                        value -= SET_APART if value > SET_APART else (-SET_APART if value < -SET_APART else value)
                    value = high if value > high else (low if value < low else value)
                    value = (abs(value) if view == 1 else value) - mean if value == value else 0.0
                    present += source[row] == source[row]
                    total += value
                    if turn:
                        views[row, lane] = value
                        squares += value * value
            scales[lane] = 1 / (np.sqrt(squares) + 1e-3) ** 2
        for row in range(rows):
            views[row, _LANES - 1] = 1
        for place in range(contexts.shape[1]):
            axis = contexts[first, place]
            if axis == NONE:
                break
            code, sums = codes[axis], np.zeros((sizes[axis] + 2, _LANES), np.float32)
            for row in range(rows):
                at = _LANES * item(code, row)
                store(sums, at, load(sums, at) + load(views, _LANES * row))
            for lane in range(3 * count):
                groups, between = 0, 0.0
                for cell in range(sizes[axis]):
                    if sums[cell, _LANES - 1] >= FEWEST_PEERS:
                        groups += 1
                        between += sums[cell, lane] * sums[cell, lane] / sums[cell, _LANES - 1]
                by_chance = (groups + 3 * np.sqrt(2.0 * groups)) / rows
                shares[first + lane // 3, place, lane % 3] = max(between * scales[lane] - by_chance, 0.0)
