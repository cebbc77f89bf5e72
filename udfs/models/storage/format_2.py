"""Opens a model of format 2 by rewriting its parts as today's format has them. Every check keeps its figures.

That format had no rulings. A check could instead name the labels whose rows it left alone, which are now a population.
"""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Array, Floats, Ints
from oddduck.udfs.detector.counts import keys_of
from oddduck.udfs.models.storage.fields import Writer
from oddduck.udfs.models.storage.parts import Part, Parts, objects_in
from oddduck.udfs.series.cycles import BY_WORKING_DAY, CYCLES
from oddduck.udfs.series.verdicts import Departure

_SPARING = ("spared", "excuse")  # the fields that named those labels, of a band and of a forecast
_VARIANTS = range(len(Departure))  # of those checks: two sides, or the departures
_NEW_CYCLE = CYCLES.index(BY_WORKING_DAY)


def migrated(parts: Parts) -> Parts:
    upgraded = dict(parts)
    for (name, number), part in parts.items():
        if name == "features":
            upgraded["unchecked", number] = Part()
        elif name.startswith("evidence/") and name.count("/") == 1:
            checks = [_upgraded(check, upgraded, name, number) for check in objects_in(part)]
            upgraded[name, number] = part._replace(texts=list(map(json.dumps, checks)))
    return upgraded


def _upgraded(check: dict[str, Any], parts: dict[tuple[str, int], Part], kind: str, number: int) -> dict[str, Any]:
    """Change a check in place, and add to `parts` the arrays that it then names anew."""

    def rewritten(array: dict[str, Any], change: Callable[[Floats], Array]) -> Any:
        writer = Writer()
        written = writer.written(change(parts[f"{kind}/{array['array']}", number].numbers), f"new/{array['array']}")
        parts.update({(f"{kind}/{name}", number): Part(values) for name, values in writer.arrays.items()})
        return written

    for spared in (check.get(name) for name in _SPARING):
        if isinstance(spared, dict):
            keys = rewritten(spared["codes"], lambda codes: keys_of([codes]))
            population = {"feature": spared["feature"], "keys": keys, "labels": spared.get("labels", [])}
            check["rulings"] = [{"variant": variant, "population": population} for variant in _VARIANTS]
    if forecast := check.get("forecast"):
        forecast["slot_counts"] = rewritten(forecast["slot_counts"], _with_new_cycle)
    return check


def _with_new_cycle(slot_counts: Floats) -> Ints:
    return np.insert(slot_counts.reshape(-1, len(CYCLES) - 1), _NEW_CYCLE, 0, axis=1).astype(np.int64)
