"""The parameters that sparse_cubes, cube_outliers and search_cubes share."""

from dataclasses import dataclass, fields
from typing import Annotated

from oddduck.udfs.bridge.parameters import FLAG, SHARE, FeatureOptions, one_of, whole
from oddduck.udfs.cubes.genetic import Settings
from oddduck.udfs.cubes.ranges import MOST_RANGES
from oddduck.udfs.cubes.search import Request
from oddduck.udfs.sqlgen.dialects import DIALECTS


@dataclass(frozen=True)
class CubeOptions(FeatureOptions):
    dims: Annotated[int | None, whole(1, 30)]  # beyond 30, a product of row counts could overflow
    ranges: Annotated[int, whole(2, MOST_RANGES)]
    cubes: Annotated[int | None, whole(1)]
    prune: Annotated[bool | None, FLAG]
    method: Annotated[str, one_of("auto", "exact", "genetic")]
    population: Annotated[int, whole(2, 10_000)]
    generations: Annotated[int, whole(0, 100_000)]
    restarts: Annotated[int, whole(0, 100_000)]
    crossover: Annotated[str, one_of("optimized", "two_point")]
    column_mutation: Annotated[float, SHARE]
    range_mutation: Annotated[float, SHARE]
    local_search: Annotated[bool, FLAG]
    dialect: Annotated[str, one_of(*DIALECTS)]

    def request(self, memory_limit: int) -> Request:
        genetic = Settings(*(getattr(self, field.name) for field in fields(Settings)))
        prune = self.dims is None if self.prune is None else self.prune
        return Request(self.dims, self.ranges, self.cubes, prune, self.method, genetic, memory_limit)
