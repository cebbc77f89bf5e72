"""The order statistics that the series method is built on, against NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oddduck.udfs.series.kernels import WIDEST_REACH
from oddduck.udfs.series.ragged import Ragged

SOME_SERIES = st.lists(st.lists(st.integers(-4, 4).map(float), max_size=45), min_size=1, max_size=4)


def flat(series):
    return Ragged.of_lengths(np.array([len(each) for each in series])), np.concatenate(series).astype(float)


@given(SOME_SERIES, st.integers(1, WIDEST_REACH), st.booleans())
def test_running_medians_are_those_of_each_window(series, reach, leave_out):
    windows = [
        each[max(place - reach, 0) : place] + each[place + leave_out : place + reach + 1]
        for each in series
        for place in range(len(each))
    ]
    ragged, values = flat(series)
    expected = [np.median(window) if window else np.nan for window in windows]
    np.testing.assert_array_equal(ragged.running_median(values, reach, leave_out), expected)


@given(st.integers(WIDEST_REACH + 1, 200), st.integers(500, 700))
def test_a_wide_running_median_follows_a_step_exactly_and_passes_over_a_stretch(reach, step_at):
    level = (np.arange(1200) >= step_at) * 1.0
    ragged, values = flat([level, np.zeros(1200)])
    expected = values.copy()
    values[-step_at : reach // 2 - step_at] = 9
    np.testing.assert_array_equal(ragged.running_median(values, reach), expected)


@given(SOME_SERIES, st.sampled_from([0, 0.25, 0.5, 1]))
def test_quantiles_leave_out_nan(series, share):
    ragged, values = flat(series)
    kept = [sorted(value for value in each if value) for each in series]
    expected = [each[int(share * (len(each) - 1) + 0.5)] if each else np.nan for each in kept]
    np.testing.assert_array_equal(ragged.quantile(np.where(values == 0, np.nan, values), share), expected)
