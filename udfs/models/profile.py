"""Says how a detector uses each of the source's columns."""

import pyarrow as pa

from oddduck.udfs.bridge.schemas import PROFILE, table_of
from oddduck.udfs.columns.roles import UNUSED_ROLES, Role
from oddduck.udfs.detector.check import Precedence
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.wording import spoken_list
from oddduck.udfs.detector.detector import Detector
from oddduck.udfs.profile.survey import Survey
from oddduck.udfs.profile.uses import Use


def profile_of(survey: Survey, detector: Detector | None) -> pa.Table:
    features = {each.field: each for each in detector.features} if detector else {}

    def verdict(use: Use) -> tuple[str, str]:
        feature = features.get(use.field)
        if feature is None or detector is None or use.role is Role.CONSTANT:
            return use.role.value, use.why
        role = Role.CATEGORY if feature.role is Role.KEY else feature.role
        return role.value, "; ".join(dict.fromkeys([*_why(survey, use, feature), *_notes(detector, feature)]))

    return table_of(survey.profile(verdict), PROFILE)


def _why(survey: Survey, use: Use, feature: Feature) -> list[str]:
    is_overruled = use.role in (Role.KEY, *UNUSED_ROLES) and feature.role is Role.NUMBER
    if is_overruled:
        return ["its name suggests an identifier, but its values are those of a magnitude"]
    said = [use.why, feature.why] if use.notation or use.role is not Role.NUMBER else [feature.why]
    if use.role is Role.NUMBER and not use.named and not survey.suits_paper_methods(use):
        said.append("it is more than half NULL, so the three paper methods leave it out")
    if use.role is Role.KEY:
        said.append("the three paper methods leave it out")
    return said


def _notes(detector: Detector, feature: Feature) -> list[str]:
    notes = []
    if feature.common == feature.common:
        notes.append(f"it is often {feature.common:g}" + ", and common zeros are ordinary" * (feature.common == 0))
    if feature.scale.is_heavy:
        notes.append("its tail is heavy, so it is judged on a logarithmic scale")
    for values, meaning in ((feature.placeholders, "a placeholder"), (feature.open_codes, "'none', and is no error")):
        notes += [f"{feature.wording.text(value, 15)} stands for {meaning}" for value in values]
    checks = [each for each in detector.checks_of[feature] if each.precedence is not Precedence.ROW]
    partners = dict.fromkeys(other.name for check in checks for other in check.reads if other is not feature)
    if partners:
        notes.append(f"it is checked against {spoken_list(list(partners))}")
    return notes
