"""Screens axes for how much their peer groups say about a check's deviations."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints, Singles
from oddduck.udfs.detector.axes import SPARE_CODES
from oddduck.udfs.detector.ragged import NONE, places_of
from oddduck.udfs.detector.samples import Samples
from oddduck.udfs.detector.spreads import FEWEST_PEERS
from oddduck.udfs.runtime.compiled import reordering_kernel
from oddduck.udfs.runtime.simd import aligned, item, load, splat, store
from oddduck.udfs.runtime.work import each, spans

LEAST_SHARE = 0.12  # of the variance: a context that explains less is not worth a check
SET_APART = 2.5  # spreads from the centre of all rows
_MOST_CONTEXTS = 128
_BUDGET = 1 << 26  # additions for one group
_FEWEST_ROWS = 512
# One vector of singles holds the deviations of a bundle of checks: three views of each, and whether it is there.
_BUNDLE, _VIEWS, _LANES = 4, 4, 16
_FARTHEST = 10.0  # spreads beyond the body
_ROUNDING = 1e-5  # of sums in single precision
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
        cells = sizes[contexts[part]].max() + SPARE_CODES
        scratch = aligned((deviations.shape[1], _LANES), np.float32), aligned((cells, _LANES), np.float32)
        scratch[0].fill(0)
        _between_groups(
            deviations, starts - starts[0], rows[part], samples.codes, sizes, contexts[part], scratch, shares[part]
        )

    if len(usable) and len(checks):
        each(screen, spans(len(bundles) - 1, max(_VALUES_PER_TASK // (_BUNDLE * int(rows.max())), 1)))
    shares[axes["column"][contexts] == checks["column"][:, None]] = 0
    return Shares(contexts, np.maximum(shares[..., 0], shares[..., 1]), shares[..., 2])


@reordering_kernel
def _between_groups(
    deviations: Floats,
    starts: Ints,
    row_counts: Ints,
    codes: Array,
    sizes: Ints,
    contexts: Ints,
    scratch: tuple[Singles, Singles],
    shares: Floats,
) -> None:
    """shares[check, context] gets the views' shares: of the deviation's body, of that one's size, and of its tail."""
    (views, sums), moments = scratch, np.empty((_LANES, 2))
    for bundle in range(len(starts) - 1):
        first, count, rows = starts[bundle], starts[bundle + 1] - starts[bundle], row_counts[starts[bundle]]
        for check in range(count):
            source, lane = deviations[first + check], _VIEWS * check
            present = bodies = magnitudes = tails = body_squares = tail_squares = 0.0
            for row in range(rows):
                is_present = source[row] == source[row]
                value = source[row] if is_present else 0.0
                body = min(max(value, -SET_APART), SET_APART)
                tail = min(max(value - body, -_FARTHEST), _FARTHEST)
                views[row, lane], views[row, lane + 1] = body, abs(body)
                views[row, lane + 2], views[row, lane + 3] = tail, is_present
                present, bodies, magnitudes, tails = (
                    present + is_present,
                    bodies + body,
                    magnitudes + abs(body),
                    tails + tail,
                )
                body_squares, tail_squares = body_squares + body * body, tail_squares + tail * tail
            moments[lane, 0], moments[lane + 1, 0], moments[lane + 2, 0] = bodies, magnitudes, tails
            moments[lane, 1], moments[lane + 1, 1], moments[lane + 2, 1] = body_squares, body_squares, tail_squares
            moments[lane + 3, 0] = max(present, 1.0)
        for place in range(contexts.shape[1]):
            axis = contexts[first, place]
            if axis == NONE:
                break
            code = codes[axis]
            for cell in range(sizes[axis] + SPARE_CODES):
                store(sums, _LANES * cell, splat(np.float32(0)))
            for row in range(rows):
                at = _LANES * item(code, row)
                store(sums, at, load(sums, at) + load(views, _LANES * row))
            for index in range(3 * count):
                lane, counter = _VIEWS * (index // 3) + index % 3, _VIEWS * (index // 3) + 3
                total, squares, present = moments[lane, 0], moments[lane, 1], moments[counter, 0]
                groups, between = 0, 0.0
                for cell in range(sizes[axis]):
                    if sums[cell, counter] >= FEWEST_PEERS:
                        groups += 1
                        between += (sums[cell, lane] - sums[cell, counter] * total / present) ** 2 / sums[cell, counter]
                variance = squares * (1 + _ROUNDING) - total * total / present + _ROUNDING
                by_chance = (groups + 3 * np.sqrt(2.0 * groups)) / present
                shares[first + index // 3, place, index % 3] = max(between / variance - by_chance, 0.0)
