"""The detector behind `outliers`. docs/how-outliers-works.md tells how its parts fit together."""

from oddduck.udfs.detector.fitting import fit, sample_size, stack_size
from oddduck.udfs.detector.model import Model, Models
from oddduck.udfs.detector.profile import roles
from oddduck.udfs.detector.scoring import score

__all__ = ["Model", "Models", "fit", "roles", "sample_size", "score", "stack_size"]
