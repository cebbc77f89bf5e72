"""The `contamination` that a model of format 1 was fitted with."""

import numpy as np

from oddduck.udfs.models.storage.parts import Parts


def quota_share(parts: Parts) -> float | None:
    threshold, population = parts["threshold", 1].numbers.item(), parts["detector/population", 1].numbers.item()
    return None if np.isclose(threshold, np.clip(np.log10(population) + 0.3, 3.3, 5.5)) else 10**-threshold
