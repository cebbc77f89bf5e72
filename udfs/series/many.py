"""Judges or fits any number of series of any length, a few at a time, on the call's threads."""

from collections.abc import Sequence
from dataclasses import fields
from itertools import pairwise
from typing import TypeVar

import numpy as np

from oddduck.udfs.arrays import Array, Ints
from oddduck.udfs.runtime.work import each
from oddduck.udfs.series.decomposition import Readings
from oddduck.udfs.series.forecast import Forecast
from oddduck.udfs.series.judging import FEWEST_READINGS, judge
from oddduck.udfs.series.ragged import Ragged
from oddduck.udfs.series.verdicts import Verdicts

_AT_A_TIME = 1 << 16  # readings; their working arrays stay in the cache
LONGEST_PIECE = 1 << 18  # a longer series is judged in pieces, each of which takes about 100 MB

Arrays = TypeVar("Arrays", Verdicts, Forecast)


def judge_all(readings: Readings) -> Verdicts:
    """Judge the readings of all series. Those of one with fewer than FEWEST_READINGS get a severity of 0."""
    is_long = readings.series.lengths >= FEWEST_READINGS
    series, at = readings.series.only(is_long)
    pieces, _ = series.blocks(-(-series.lengths // LONGEST_PIECE))
    parts = each(judge, _few_at_a_time(readings, pieces, at))
    return (_joined(parts) if parts else Verdicts.of_nothing(0)).placed(at, len(readings.values))


def forecast_all(readings: Readings) -> Forecast:
    """Fit forecasts to one or more series, each with FEWEST_READINGS. Only the last piece of a long one counts."""
    series = readings.series
    is_recent = series.places >= series.each(series.lengths - LONGEST_PIECE)
    return _joined(each(Forecast.of, _few_at_a_time(readings, series.where(is_recent), np.flatnonzero(is_recent))))


def _few_at_a_time(readings: Readings, series: Ragged, at: Ints) -> list[Readings]:
    cuts = np.append(np.flatnonzero(np.diff(series.firsts // _AT_A_TIME, prepend=-1)), len(series))
    parts = []
    for first, stop in pairwise(cuts):
        starts = series.starts[first : stop + 1]
        chosen = at[starts[0] : starts[-1]]
        parts.append(Readings(Ragged(starts - starts[0]), readings.times[chosen], readings.values[chosen]))
    return parts


def _joined(parts: Sequence[Arrays]) -> Arrays:
    def join(name: str) -> Array:
        return np.concatenate([getattr(part, name) for part in parts])

    return type(parts[0])(*(join(field.name) for field in fields(parts[0])))
