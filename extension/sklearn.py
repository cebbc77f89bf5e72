"""oddduck as a scikit-learn outlier detector. It needs the extra `sklearn`.

detector = OutlierDetector().fit(history)
detector.predict(today)  # -1 for an outlier, 1 for any other row
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from oddduck.api.arrays import array_as_table
from oddduck.api.functions import fit_outliers, score_outliers
from oddduck.udfs.detector.check import FLAG_SCORE


@dataclass(kw_only=True, repr=False, eq=False)
class OutlierDetector(OutlierMixin, BaseEstimator):
    """Fits a model with `fit_outliers`, and judges rows by it with `score_outliers`.

    X is an array of numbers, or a pandas or Polars DataFrame with columns of any type. Parameters are as in
    `oddduck.outliers`, but `contamination` is a share of all training rows, as elsewhere in scikit-learn.

    Attributes:
        model_: The stored model, as an Arrow table. `oddduck.score_outliers(X, model_)` also gives the reasons.
        offset_: A row is an outlier if its `score_samples` is below this.
    """

    contamination: float | None = None
    columns: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    per: Sequence[str] | None = None
    roles: Mapping[str, str] | None = None
    time_column: str | None = None
    accept: Sequence[str] | None = None
    min_severity: Literal["error", "warning", "note"] = "warning"
    seed: int = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is usual from X. `y` is ignored."""
        if self.contamination is not None and not 0 <= self.contamination <= 0.5:
            raise ValueError(f"contamination must be a number from 0 to 0.5, not {self.contamination}.")
        table = self._table(X, is_training=True)
        parameters = self.get_params()
        del parameters["contamination"], parameters["accept"], parameters["min_severity"]
        self.model_ = fit_outliers(table, **parameters).to_arrow_table()
        self.offset_ = -FLAG_SCORE
        if self.contamination is not None:
            scores = np.sort(self._scores(table))
            self.offset_ = float(scores[round(self.contamination * len(scores))])
        return self

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """The negative of `outlier_score`, so that lower is odder. 0 for a row that cannot be judged.

        A row that `min_severity` lets pass scores no worse than the threshold, and one that it flags scores worse.
        """
        check_is_fitted(self, "model_")
        return self._scores(self._table(X, is_training=False))

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The scores, shifted so that those of outliers are negative."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int64]:
        """-1 for each outlier, and 1 for each other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _scores(self, table: Any) -> NDArray[np.float64]:
        scored = score_outliers(table, self.model_, accept=self.accept, min_severity=self.min_severity)
        scores, is_flagged = scored.project("coalesce(outlier_score, 0), is_outlier IS TRUE").fetchnumpy().values()
        least_flagged = np.nextafter(FLAG_SCORE, np.inf)
        return -np.where(is_flagged, np.maximum(scores, least_flagged), np.minimum(scores, FLAG_SCORE))

    def _table(self, X: Any, is_training: bool) -> Any:
        """X under the column names that the model knows."""
        has_names = all(isinstance(name, str) for name in getattr(X, "columns", [None]))
        is_frame = has_names and (is_training or hasattr(self, "feature_names_in_"))
        X = validate_data(self, X, reset=is_training, skip_check_array=is_frame, ensure_all_finite=False)
        return X if is_frame else array_as_table(X, getattr(self, "feature_names_in_", None))
