"""Judges each cell by its distance from its column's median."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Array, Floats
from oddduck.udfs.detector.features import UNSEEN, Feature


@dataclass(frozen=True)
class Model:
    features: Sequence[Feature]
    sample: Floats
    population: int
    centre: Floats
    spread: Floats
    threshold: float = 3.0

    def to_arrays(self) -> dict[str, Array]:
        population = np.array([self.population])
        return {"sample": self.sample, "population": population, "centre": self.centre, "spread": self.spread}

    @classmethod
    def from_arrays(cls, features: Sequence[Feature], arrays: Mapping[str, Array]) -> "Model":
        if set(arrays) != {"sample", "population", "centre", "spread"}:
            raise ValueError("arrays are missing")
        if not arrays["centre"].shape == arrays["spread"].shape == (len(features),):
            raise ValueError("an array has the wrong shape")
        return cls(
            features, arrays["sample"], int(arrays["population"][0]), arrays["centre"], arrays["spread"]
        )


def sample_size(feature_count: int) -> int:
    return max(2048, min(32_768, 2**20 // max(feature_count, 1)))


def fit(features: Sequence[Feature], values: Floats, population: int, seed: int) -> Model:
    centre, spread = np.zeros(len(features)), np.ones(len(features))
    for index, column in enumerate(values):
        if len(present := column[~np.isnan(column)]):
            centre[index] = np.median(present)
            spread[index] = np.quantile(abs(present - centre[index]), 0.75) or 1.0
    return Model(features, values, population, centre, spread)


def evidence(model: Model, values: Floats) -> Floats:
    cells = np.log1p(np.minimum(abs(values - model.centre[:, None]) / model.spread[:, None], 1e300))
    for index, feature in enumerate(model.features):
        if feature.labels is not None:
            cells[index] = values[index] == UNSEEN
    return np.nan_to_num(cells)


def score(model: Model, values: Floats) -> Floats:
    return evidence(model, values).max(axis=0) + 0.01


def roles(model: Model) -> list[tuple[str, str]]:
    return [("number" if feature.labels is None else "category", "its type") for feature in model.features]
