"""Running totals, which are judged by their steps: they may rise at any rate, but they do not fall."""

import numpy as np

from oddduck.udfs.arrays import Bools
from oddduck.udfs.series.decomposition import Readings
from oddduck.udfs.series.kernels import WIDEST_REACH
from oddduck.udfs.series.verdicts import Departure, Verdicts

_MOST_FALLING = 0.05  # of the changes
_FEWEST_RESETS = 3  # a counter that starts again so often, as each new year, is meant to
_WILD = 10  # times the usual step; a fall this large may be the return from a reading that was too high


def is_running_total(readings: Readings, is_named: bool) -> bool:
    """Whether the values all but never fall. Unless named so, they must be counts that keep what they gain."""
    moves = np.nan_to_num(readings.series.changes(readings.values))
    changes = np.where(_are_resets(readings), 0, moves)
    rising, falling = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    is_counted = is_named or bool((readings.values % 1 == 0).all() and 2 * moves.sum() > moves[moves > 0].sum())
    return bool(is_counted and rising > len(changes) / 4 and falling <= _MOST_FALLING * rising)


def falls(readings: Readings) -> Verdicts:
    """Flag each reading that is below the one before. What is expected of it is that neighbour's value.

    >>> from oddduck.udfs.series.ragged import Ragged
    >>> totals = np.array([1.0, 3, 4, 2, 5, 7, 900, 9, 11])
    >>> np.flatnonzero(falls(Readings(Ragged.of_lengths(np.array([9])), np.arange(9.0), totals)).severity).tolist()
    [3, 6]
    """
    series, values = readings.series, readings.values
    changes, verdicts = series.changes(values), Verdicts.of_nothing(len(values))
    at = np.flatnonzero((changes < 0) & ~_are_resets(readings))
    usual = series.running_median(np.nan_to_num(np.abs(changes)), WIDEST_REACH)[at]
    is_return = (-changes[at] > _WILD * usual) & (values[at] >= series.shifted(values, -2)[at])
    wrong, neighbours = at - is_return, at - ~is_return
    verdicts.severity[wrong] = 2 + np.log1p(-changes[at] / np.maximum(usual, 1))
    verdicts.departure[wrong] = Departure.FALL
    verdicts.expected[wrong] = verdicts.low[wrong] = verdicts.high[wrong] = values[neighbours]
    return verdicts


def _are_resets(readings: Readings) -> Bools:
    """The readings at which a counter starts again from next to nothing, if it keeps doing so."""
    before, after = (readings.series.shifted(readings.values, by) for by in (-1, 1))
    is_reset = np.fmax(readings.values, after) < before / 2
    return is_reset & (np.count_nonzero(is_reset) >= max(_FEWEST_RESETS, len(readings.series) / 2))
