"""Says how a model uses each of its columns."""

from typing import Any

import numpy as np

from oddduck.udfs.detector.checks import COORDINATE, HOLE, RARITY
from oddduck.udfs.detector.hints import hints_of
from oddduck.udfs.detector.model import Model
from oddduck.udfs.detector.rarities import RARE
from oddduck.udfs.detector.readings import Role, read

_ROLES = {
    Role.EMPTY: ("empty", "the sample holds no value"),
    Role.CALENDAR: ("calendar", "by its name and range it is part of a date or time, so it is context"),
    Role.MOMENT: ("time", "it is context for other columns, and odd in itself only when decades away"),
    Role.CATEGORY: ("category", "its values form peer groups"),
    Role.FLAG: ("flag", "its two values form peer groups"),
    Role.NAMED_CODE: ("code", "its name marks it as a code, which has no magnitude"),
    Role.SCATTERED_CODE: ("code", "it has a few whole values at very uneven steps, as codes do"),
    Role.TIME_OF_DAY: ("clock", "times of day wrap at midnight"),
    Role.HHMM: ("clock", "by its name and digits it is a time of day as HHMM, which wraps at midnight"),
    Role.ANGLE: ("angle", "by its name and range it wraps at 360"),
    Role.YEAR: ("number", "it is a year"),
    Role.NUMBER: ("number", "it is a magnitude"),
}


@np.errstate(all="ignore")
def roles(model: Model) -> list[tuple[str, str]]:
    """Each feature's role, and why it has it."""
    names, coordinates = [feature.name for feature in model.features], model.parts.coordinates
    partners: list[dict[str, None]] = [{} for _ in names]
    for index, kind in enumerate(model.parts.checks["kind"].tolist()):
        if kind not in (COORDINATE, RARITY):
            columns = model.columns_of(index)
            for column in columns if kind == HOLE else columns[:1]:
                partners[column] |= {names[other]: None for other in columns if other != column}
    owners = [model.columns_of(check)[0] for check in coordinates["check"].tolist()]
    twins = dict(zip(owners, (owners[twin] for twin in coordinates["twin"]), strict=True))

    found = []
    for column, reading in enumerate(read(hints_of(model.features), np.sort(model.sample))):
        role, why = _ROLES[reading["role"]]
        notes = [why + _shape(reading)]
        if twins.get(column, column) != column:
            notes.append(f"it is redundant with {names[twins[column]]}, so the two count once")
        if partners[column]:
            notes.append(f"it is checked against {', '.join(partners[column])}")
        if 0 < (null_share := 1 - reading["count"] / model.sample.shape[1]) < 1:
            verdict = "rare, so they are mentioned" if null_share < RARE else "common, so they are ignored"
            notes.append(f"its NULLs are {verdict}")
        found.append((role, "; ".join(notes)))
    return found


def _shape(reading: Any) -> str:
    common, said = reading["common"], ""
    if reading["role"] == Role.NUMBER and common == common:
        said = f" that is often {common:g}" + ", and common zeros are ordinary" * bool(common == 0)
    return said + "; its tail is heavy, so it is judged on a logarithmic scale" * bool(reading["is_heavy"])
