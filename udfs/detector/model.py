"""A fitted detector, and the scores that it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Array, Floats
from oddduck.udfs.detector import stored
from oddduck.udfs.detector.axes import codes_of
from oddduck.udfs.detector.bulk import Bulk
from oddduck.udfs.detector.checks import COORDINATE, RARITY, RULE, deviations_of, to_surprises
from oddduck.udfs.detector.features import Feature
from oddduck.udfs.detector.levels import levels_of
from oddduck.udfs.runtime.work import each, spans

_BLOCK_VALUES = 1 << 18  # a block's working arrays stay in cache
_FEWEST_BLOCK_ROWS = 128
_BLOCKS_PER_TASK = 4
_CORROBORATION = 0.5  # the most that a check loses when the row is otherwise wholly typical
_SUPPORT = 0.05  # the least weight of the weaker of the bulk and the checks


@dataclass(frozen=True)
class Model:
    features: Sequence[Feature]
    sample: Floats
    population: int
    scales: Array
    axes: Array
    edges: Floats
    checks: Array
    tables: Floats
    tails: Array
    bulk: Bulk
    memo: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)  # for explanations

    @property
    def threshold(self) -> float:
        """The surprise that chance is unlikely to give any row of a table of this size, within limits."""
        return min(max(float(np.log10(self.population)) + 0.3, 3.3), 5.5)

    def measured(self, values: Floats) -> tuple[Floats, Array, Floats]:
        """The rows' levels, codes and deviations."""
        values = np.array(values, np.float64, order="C")
        levels, codes = levels_of(self.scales, values), codes_of(self.axes, self.edges, values)
        return levels, codes, deviations_of(self.checks, self.tables, self.axes, levels, codes)

    def columns_of(self, index: int) -> list[int]:
        """The columns that a check reads: its target, then those of its terms, then those of its axes."""
        check, count = self.checks[index], len(self.features)
        rows = [check["target"], *check["factors"][: 2 * check["term_count"]]] * int(check["kind"] <= COORDINATE)
        axes = [check["target"]] * int(check["kind"] == RULE) + list(check["axes"][: check["axis_count"]])
        columns = [row % count for row in rows if row < 2 * count] + [self.axes["column"][axis] for axis in axes]
        return list(dict.fromkeys(map(int, columns)))

    def to_arrays(self) -> dict[str, Array]:
        parts = vars(self) | {f"bulk_{name}": part for name, part in vars(self.bulk).items()}
        return stored.flattened(parts | {"population": np.array([self.population])})

    @classmethod
    def from_arrays(cls, features: Sequence[Feature], arrays: Mapping[str, Array]) -> "Model":
        """Raises ValueError if the arrays are damaged."""
        parts: dict[str, Any] = stored.restored(features, arrays)
        bulk = Bulk(**{name[5:]: parts.pop(name) for name in list(parts) if name.startswith("bulk_")})
        return cls(features, population=int(parts.pop("population")[0]), bulk=bulk, **parts)


def score(model: Model, values: Floats) -> Floats:
    """Each row's strongest evidence. It depends on the model and that row alone."""
    scores = np.empty(values.shape[1])
    block = max(_BLOCK_VALUES // (len(model.checks) + 3 * len(values)), _FEWEST_BLOCK_ROWS) // 64 * 64

    tailed = np.count_nonzero(~np.isin(model.checks["kind"], (COORDINATE, RARITY)))

    def score_span(span: tuple[int, int]) -> None:
        for start in range(*span, block):
            deviations = model.measured(values[:, start : start + block])[2]
            overall = model.bulk.surprises(deviations)
            to_surprises(model.checks, model.tails, deviations)
            fitted, counted = (part.max(axis=0, initial=0) for part in np.split(deviations, [tailed]))
            scores[start : start + block] = _combined(overall, fitted, counted, model.threshold)

    each(score_span, spans(len(scores), block * _BLOCKS_PER_TASK))
    return scores


def _combined(overall: Floats, fitted: Floats, counted: Floats, threshold: float) -> Floats:
    """The stronger of the bulk and the checks, moved towards the threshold by the weaker.

    Among many fitted checks some always object a little, so they fade quickly below the threshold.
    """
    fitted = np.maximum(fitted - np.maximum(_CORROBORATION - overall / 3, 0), 0)
    share = np.minimum(fitted / threshold, 1)
    strongest = np.maximum(fitted * share * share * share, counted)
    high, low = np.maximum(overall, strongest), np.minimum(overall, strongest)
    return high + low * (np.maximum(1 - high / threshold, 0) + _SUPPORT)
