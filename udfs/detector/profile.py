"""Says how a model uses each of its columns."""

import numpy as np

from oddduck.udfs.detector.checks import COORDINATE, HOLE, RARITY
from oddduck.udfs.detector.labels import RARE
from oddduck.udfs.detector.model import Model
from oddduck.udfs.detector.readings import read


@np.errstate(all="ignore")
def roles(model: Model) -> list[tuple[str, str]]:
    """Each feature's role, and why it has it."""
    names = [feature.name for feature in model.features]
    partners: list[dict[str, None]] = [{} for _ in names]
    for index, kind in enumerate(model.checks["kind"].tolist()):
        if kind not in (COORDINATE, RARITY):
            columns = model.columns_of(index)
            for column in columns if kind == HOLE else columns[:1]:
                partners[column] |= {names[other]: None for other in columns if other != column}
    owners = [model.columns_of(check)[0] for check in model.bulk.coordinates["check"].tolist()]
    twins = dict(zip(owners, (owners[twin] for twin in model.bulk.coordinates["twin"]), strict=True))

    found = []
    for column, (feature, values) in enumerate(zip(model.features, model.sample, strict=True)):
        reading = read(feature, values)
        notes = [reading.why]
        if twins.get(column, column) != column:
            notes.append(f"it is redundant with {names[twins[column]]}, so the two count once")
        if partners[column]:
            notes.append(f"it is checked against {', '.join(partners[column])}")
        if 0 < (null_share := 1 - len(reading.ordered) / len(values)) < 1:
            verdict = "rare, so they are mentioned" if null_share < RARE else "common, so they are ignored"
            notes.append(f"its NULLs are {verdict}")
        found.append((reading.role.value, "; ".join(notes)))
    return found
