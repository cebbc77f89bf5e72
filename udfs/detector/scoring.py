"""A row's score is its strongest evidence. It depends on the model and that row alone."""

from typing import NamedTuple

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints, Singles
from oddduck.udfs.columns.groups import by_group
from oddduck.udfs.detector.axes import fill_codes
from oddduck.udfs.detector.bulk import TILE, distances_of, placed, surprises_of
from oddduck.udfs.detector.checks import RARITY, deviations_of, to_surprises
from oddduck.udfs.detector.levels import levels_of
from oddduck.udfs.detector.model import Models, Parts
from oddduck.udfs.runtime.compiled import bare_subroutine, kernel
from oddduck.udfs.runtime.work import each, spans

_BLOCK_VALUES = 1 << 16  # a block's working arrays stay in cache
_BLOCKS_PER_TASK = 8
_CORROBORATION = 0.5  # the most that a check loses when the row is otherwise wholly typical
_SUPPORT = 0.05  # the least weight of the weaker of the bulk and the checks


class Evidence(NamedTuple):
    """Each is [..., row]."""

    levels: Floats
    codes: Array
    places: Singles
    overall: Floats  # the surprise in the bulk
    surprises: Floats  # of the checks


def score(models: Models, values: Floats, numbers: Ints) -> Floats:
    """Judge each row by the model of its number. A row whose number is `len(models)` gets NaN."""
    order, starts = by_group(numbers, len(models) + 1)
    scores, arguments = np.full(len(numbers), np.nan), _arguments(models, values, numbers)
    widest = int(models.lengths.checks.max(initial=1)) + 3 * len(values)
    block = TILE * max(_BLOCK_VALUES // (TILE * widest), 1)

    def judge(span: tuple[int, int]) -> None:
        _judge(*arguments, order[slice(*span)], block, scores)

    each(judge, spans(starts[-2], block * _BLOCKS_PER_TASK))
    return scores


def evidence(models: Models, number: int, values: Floats) -> Evidence:
    """What the scores of a few rows rest on."""
    rows = values.shape[1]
    arguments = _arguments(models, values, np.full(rows, number))
    return Evidence(*_judge(*arguments, np.arange(rows), rows, np.empty(rows)))


def _arguments(models: Models, values: Floats, numbers: Ints) -> tuple[Parts, Parts, Floats, Floats, Ints]:
    """Always of the same types, so that the kernel is compiled once."""
    values, numbers = np.require(values, "f8", ["C", "W"]), np.require(numbers, "i8", ["C", "W"])
    return models.parts, models.starts, models.thresholds, values, numbers


@kernel
def _judge(
    parts: Parts,
    starts: Parts,
    thresholds: Floats,
    values: Floats,
    numbers: Ints,
    rows: Ints,
    most_rows: int,
    scores: Floats,
) -> tuple[Floats, Array, Singles, Floats, Floats]:
    """Score some rows, in order of model, a block at a time. Returns the evidence of the last block."""
    start = 0
    while True:
        model, count = numbers[rows[start]], 1
        while count < min(most_rows, len(rows) - start) and numbers[rows[start + count]] == model:
            count += 1
        block, chosen = np.empty((len(values), count)), rows[start:]
        for feature in range(len(values)):
            for row in range(count):
                block[feature, row] = values[feature, np.uint64(chosen[row])]
        axes = parts.axes[starts.axes[model] : starts.axes[model + 1]]
        checks = parts.checks[starts.checks[model] : starts.checks[model + 1]]
        coordinates = parts.coordinates[starts.coordinates[model] : starts.coordinates[model + 1]]
        centres, gains = parts.centres[starts.centres[model] :], parts.gains[starts.gains[model] :]

        levels = levels_of(parts.scales[starts.scales[model] :], block)
        codes = np.empty((len(axes), count), np.uint32)
        fill_codes(axes, parts.edges[starts.edges[model] :], block, codes)
        deviations = deviations_of(checks, centres, gains, axes, levels, codes, block.shape[1])
        places = placed(coordinates, deviations)
        distances = distances_of(
            parts.bulk[model : model + 1], coordinates, places, parts.points[starts.points[model] :]
        )
        overall = surprises_of(parts.bulk[model], parts.bulk_tail[model], distances[0])
        to_surprises(checks, parts.tails[starts.tails[model] :], deviations)

        strongest = np.zeros((2, count))
        for index in range(len(checks)):
            best, surprises = strongest[int(checks[index]["kind"] == RARITY)], deviations[index]
            for row in range(count):
                best[row] = surprises[row] if surprises[row] > best[row] else best[row]
        for row in range(count):
            scores[chosen[row]] = _combined(overall[row], strongest[0, row], strongest[1, row], thresholds[model])
        start += count
        if start == len(rows):
            return levels, codes, places, overall, deviations


@bare_subroutine
def _combined(overall: float, fitted: float, counted: float, threshold: float) -> float:
    """The stronger of the bulk and the checks, moved towards the threshold by the weaker.

    Among many fitted checks some always object a little, so they fade quickly below the threshold.
    """
    fitted = max(fitted - max(_CORROBORATION - overall / 3, 0.0), 0.0)
    share = min(fitted / threshold, 1.0)
    strongest = max(fitted * share * share * share, counted)
    high, low = max(overall, strongest), min(overall, strongest)
    return high + low * (max(1 - high / threshold, 0.0) + _SUPPORT)
