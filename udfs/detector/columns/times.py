"""Chooses the columns that may tell when a row came."""

from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.rows import Sample

_MOST_TRIED = 3


def time_features(sample: Sample) -> list[Feature]:
    """The time that the caller names, or else the first few to try."""
    times = sample.of_role(Role.TIME)
    if sample.purpose.time_column is not None:
        return [each for each in times if each.name == sample.purpose.time_column]
    return sorted(times, key=lambda each: (each.has_nulls, each.name))[:_MOST_TRIED]
