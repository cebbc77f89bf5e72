"""The parameters of each function, for type checkers and editors. Defaults and rules stand in the SQL."""

from collections.abc import Sequence
from typing import Literal, TypedDict


class Columns(TypedDict, total=False):
    columns: Sequence[str] | None
    exclude: Sequence[str] | None


class Features(Columns, total=False):
    per: Sequence[str] | None
    seed: int


class Ranges(Columns, total=False):
    ranges: int


class Ranked(Features, total=False):
    top: int | None
    explain: int


class Fit(Features, total=False):
    contamination: float | None


class Outliers(Fit, Ranked, total=False):
    pass


class Knn(Ranked, total=False):
    k: int | None
    scale: Literal["standard", "robust", "minmax", "none"]
    metric: Literal["euclidean", "manhattan", "chebyshev"]
    method: Literal["auto", "nested_loop", "index", "partition"]


class Lesod(Ranked, total=False):
    k: int | None
    sample_size: int


class Cubes(Features, Ranges, total=False):
    dims: int | None
    cubes: int | None
    method: Literal["auto", "exact", "genetic"]
    dialect: str


class CubeOutliers(Cubes, total=False):
    top: int | None
