"""The parameters of each function, for type checkers and editors. Defaults and rules stand in the SQL."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal, TypedDict


class Columns(TypedDict, total=False):
    columns: Sequence[str] | None
    exclude: Sequence[str] | None


class Features(Columns, total=False):
    per: Sequence[str] | None
    seed: int
    roles: Mapping[str, str] | None


class Ranges(Columns, total=False):
    ranges: int


class Ranked(TypedDict, total=False):
    top: int | None
    explain: int


class Profile(Features, total=False):
    time_column: str | None


class Fit(Profile, total=False):
    contamination: float | None


class Accepting(TypedDict, total=False):
    accept: Sequence[str] | None
    min_severity: Literal["error", "warning", "note"]


class Reported(Fit, Accepting, total=False):
    since: date | str | None


class Outliers(Ranked, Reported):
    pass


class Findings(Outliers, total=False):
    dialect: str


class Periods(Ranked, Profile, Accepting, total=False):
    every: Literal["minute", "hour", "day", "week", "month", "quarter", "year"]
    until: date | str | None
    skip: Sequence[date | str] | None


class Changes(Columns, Accepting, total=False):
    roles: Mapping[str, str] | None


class Lof(Features, Ranked, total=False):
    k: int | None
    scale: Literal["standard", "robust", "minmax", "none"]
    metric: Literal["euclidean", "manhattan", "chebyshev"]


class Knn(Lof, total=False):
    method: Literal["auto", "nested_loop", "index", "partition"]


class Lesod(Features, Ranked, total=False):
    k: int | None
    sample_size: int | None


class Cubes(Features, total=False):
    dims: int | None
    ranges: int
    cubes: int | None
    method: Literal["auto", "exact", "genetic"]
    dialect: str
    population: int
    generations: int
    restarts: int
    crossover: Literal["optimized", "two_point"]
    column_mutation: float
    range_mutation: float
    local_search: bool
    prune: bool | None


class CubeOutliers(Cubes, total=False):
    top: int | None
