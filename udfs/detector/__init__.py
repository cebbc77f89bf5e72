"""The detector behind `outliers`. docs/how-outliers-works.md tells how its parts fit together."""

from oddduck.udfs.detector.fitting import fit, sample_size
from oddduck.udfs.detector.model import Model, score
from oddduck.udfs.detector.profile import roles

__all__ = ["Model", "fit", "roles", "sample_size", "score"]
