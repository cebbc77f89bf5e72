import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import run_python
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import oddduck
from oddduck.sklearn import OutlierDetector

NUMBERS = np.random.default_rng(0).normal(50, 5, (600, 3))
HISTORY = pd.DataFrame({"price": NUMBERS[:, 0], "country": ["Spain", "Germany", "France"] * 200})
TODAY = pd.DataFrame({"price": [51.0, 9000.0, 49.0], "country": ["Spain", "Spain", "Germnay"]})


# scikit-learn expects outliers in clean data, which only a quota gives.
@parametrize_with_checks([OutlierDetector(contamination=0.1)])
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_pickled_detector_judges_as_score_outliers_does(convert):
    detector = pickle.loads(pickle.dumps(OutlierDetector().fit(convert(HISTORY))))
    expected = oddduck.score_outliers(TODAY, oddduck.fit_outliers(HISTORY)).df()
    assert detector.predict(convert(TODAY)).tolist() == [1, -1, -1] == np.where(expected["is_outlier"], -1, 1).tolist()
    assert (-detector.score_samples(convert(TODAY))).tolist() == expected["outlier_score"].tolist()


def test_it_ends_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), OutlierDetector()).fit(NUMBERS)
    assert pipeline.predict([[50, 50, 50], [50, 5000, 50]]).tolist() == [1, -1]
    pipeline.set_params(outlierdetector__exclude=["x1"]).fit(NUMBERS)
    assert pipeline.predict([[50, 5000, 50]]).tolist() == [1]


def test_arrays_and_frames_stand_in_for_one_another():
    frame, odd = pd.DataFrame(NUMBERS, columns=["a", "b", "c"]), np.array([[50, 50, 50], [50, 5000, 50]])
    with pytest.warns(UserWarning, match="feature names"):
        assert OutlierDetector().fit(frame).predict(odd).tolist() == [1, -1]
    with pytest.warns(UserWarning, match="feature names"):
        assert OutlierDetector().fit(NUMBERS).predict(pd.DataFrame(odd, columns=frame.columns)).tolist() == [1, -1]


def test_min_severity_lets_a_warning_pass():
    today = pd.DataFrame({"price": [51.0, 95.0, 9e6], "country": ["Spain"] * 3})
    severities = oddduck.score_outliers(today, oddduck.fit_outliers(HISTORY)).project("outlier_severity").fetchall()
    assert severities == [(None,), ("warning",), ("error",)]
    assert OutlierDetector().fit(HISTORY).predict(today).tolist() == [1, -1, -1]
    assert OutlierDetector(min_severity="error").fit(HISTORY).predict(today).tolist() == [1, 1, -1]


def test_contamination_is_a_share_of_the_training_rows():
    assert (OutlierDetector(contamination=0.05).fit_predict(NUMBERS) == -1).sum() == 30


def test_oddduck_itself_needs_no_scikit_learn():
    assert run_python("import sys, oddduck; print('sklearn' in sys.modules)") == "False\n"
