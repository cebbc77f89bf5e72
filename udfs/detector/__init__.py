"""The detector behind `outliers`."""

from oddduck.udfs.detector.model import Model, fit, roles, sample_size, score

__all__ = ["Model", "fit", "roles", "sample_size", "score"]
