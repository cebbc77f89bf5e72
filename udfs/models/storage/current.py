"""The parts of today's format. Each kind of evidence has its own, with a version of its own."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.check import Check, Unchecked
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.detector.decide.events import Echoes
from oddduck.udfs.detector.detector import Detector
from oddduck.udfs.detector.evidence import KINDS
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.models.encoding import GROUP
from oddduck.udfs.models.grouping import NO_DETECTOR, Grouping
from oddduck.udfs.models.storage.fields import Reader, Writer
from oddduck.udfs.models.storage.parts import TABLE, Part, Parts, field_facts, field_from, objects_in
from oddduck.udfs.models.table_model import TableModel
from oddduck.udfs.profile.notations import NOTATIONS

_EVIDENCE = "evidence/"


def too_new(what: str) -> OddduckError:
    return OddduckError(f"The model has {what}. Upgrade oddduck, or fit the model again.")


def written(model: TableModel) -> Parts:
    grouping = model.grouping
    parts = {
        ("inputs", TABLE): _json([_reading_facts(each) for each in model.readings]),
        ("per", TABLE): _json([field_facts(field) for field in model.per]),
        ("groups", TABLE): Part(grouping.keys.astype(np.float64)),
        ("judges", TABLE): Part(grouping.judges.astype(np.float64)),
        ("thresholds", TABLE): Part(model.thresholds),
    }
    for number, detector in enumerate(model.detectors, 1):
        parts |= {(name, number): part for name, part in _detector_parts(detector).items()}
    return parts


def read(parts: Parts, readings: Sequence[Reading] | None = None) -> TableModel:
    """Read a model from its parts. `readings`, if given, take the place of the stored ones."""
    readings = readings or [_reading(facts) for facts in objects_in(parts["inputs", TABLE])]
    per = [field_from(facts) for facts in objects_in(parts["per", TABLE])]
    keys, judges, thresholds = (parts[name, TABLE].numbers for name in ("groups", "judges", "thresholds"))
    count = sum(name == "features" for name, _ in parts)
    is_known = np.isin(judges, np.arange(NO_DETECTOR, count)).all() and judges.max() == count - 1
    if not (is_known and len(keys) + 1 == len(judges) == len(thresholds) and ((keys >= 0) & (keys < 2**53)).all()):
        raise ValueError("its groups do not match its detectors")
    for name, _ in parts:
        if name.startswith(_EVIDENCE) and name.split("/")[1] not in [kind.NAME for kind in KINDS]:
            raise too_new(f"evidence of the kind '{name.split('/')[1]}', which this oddduck lacks")
    detectors = [_detector(parts, number, readings) for number in range(1, count + 1)]
    is_shared = any(len(each.features) > len(readings) for each in detectors)
    grouping = Grouping(keys.astype(np.uint64), judges.astype(np.int64), is_shared, has_pool=bool(per))
    return TableModel(readings, per, grouping, detectors, thresholds, is_stored=True)


def _json(objects: Sequence[Any]) -> Part:
    return Part(texts=[json.dumps(each) for each in objects])


def _reading_facts(reading: Reading) -> dict[str, Any]:
    return field_facts(reading.field) | {
        "kind": reading.kind.name,
        "role": reading.role.name,
        "notation": reading.notation and reading.notation.name,
        "is_given": reading.is_given,
        "is_hashed": reading.is_hashed,
        "origin": reading.origin,
    }


def _reading(facts: dict[str, Any]) -> Reading:
    notation = NOTATIONS[facts["notation"]] if facts["notation"] else None
    more = bool(facts["is_given"]), bool(facts["is_hashed"]), int(facts["origin"])
    return Reading(field_from(facts), Kind[facts["kind"]], Role[facts["role"]], notation, *more)


def _detector_parts(detector: Detector) -> dict[str, Part]:
    features = [Writer().fields(each, without=("index", "reading", "why")) for each in detector.features]
    parts = {"features": _json(features), "echoes": Part(detector.echoes.pairs.astype(np.float64).ravel())}
    parts["unchecked"] = _json([Writer().written(each) for each in detector.unchecked])
    for kind in KINDS:
        writer = Writer()
        own = {place: check for place, check in enumerate(detector.checks) if type(check) in kind.CHECKS}
        if own:
            checks = [{"place": place} | writer.written(check) for place, check in own.items()]
            parts[_EVIDENCE + kind.NAME] = _json(checks)._replace(numbers=np.array([float(kind.VERSION)]))
            parts |= {f"{_EVIDENCE}{kind.NAME}/{name}": Part(numbers) for name, numbers in writer.arrays.items()}
    return parts


def _detector(parts: Parts, number: int, readings: Sequence[Reading]) -> Detector:
    def array(kind: str, name: str) -> Floats:
        return parts[f"{_EVIDENCE}{kind}/{name}", number].numbers

    described = objects_in(parts["features", number])
    readings = [*readings, GROUP] if len(described) > len(readings) else readings
    features = [
        Feature(index, reading, **Reader([], partial(array, "")).fields(facts, Feature))
        for index, (reading, facts) in enumerate(zip(readings, described, strict=True))
    ]
    checks: dict[int, Check] = {}
    for kind in KINDS:
        if part := parts.get((_EVIDENCE + kind.NAME, number)):
            if part.numbers.item() > kind.VERSION:
                raise too_new(f"version {part.numbers.item():.0f} of the evidence '{kind.NAME}'")
            reader = Reader(features, partial(array, kind.NAME))
            checks |= {each["place"]: reader.one_of(each, kind.CHECKS) for each in objects_in(part)}
    echoes = Echoes(np.nan_to_num(parts["echoes", number].numbers).clip(-1, 2**31).astype(np.int64).reshape(-1, 2))
    places = sorted(checks)
    unchecked = Reader(features, partial(array, "")).read(objects_in(parts["unchecked", number]), tuple[Unchecked, ...])
    return Detector(features, [checks[place] for place in places], echoes.among(places), unchecked)
