"""outlier_profile: how each column is used, or why it is left out."""

import pyarrow as pa

from oddduck.udfs import detector
from oddduck.udfs.bridge.parameters import FeatureOptions
from oddduck.udfs.bridge.replay import Replay
from oddduck.udfs.bridge.schemas import PROFILE
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.roles import Role, Use
from oddduck.udfs.columns.survey import Survey
from oddduck.udfs.models.fitting import Plan, features_of, fit

Options = FeatureOptions


def run(source: Source, options: Options) -> pa.Table:
    replay = Replay(source)
    survey = source.surveyed(replay)
    finer: dict[Field, tuple[str, str]] = {}
    if features_of(survey, keep_constants=False):
        model = fit(replay, survey, Plan(options.seed, for_new_rows=False, ignores_groups=True))
        if len(model.detectors):
            finer = dict(zip((each.field for each in model.inputs), detector.roles(model.detectors[0]), strict=True))
    rows = survey.profile(lambda use: _verdict(survey, use, finer.get(use.field)))
    return pa.Table.from_pylist([dict(zip(PROFILE.names, row, strict=True)) for row in rows], PROFILE)


def _verdict(survey: Survey, use: Use, finer: tuple[str, str] | None) -> tuple[str, str]:
    if finer is None or use.role is Role.CONSTANT:
        return use.role.value, use.why
    role, why = finer
    if use.notation or use.role is Role.KEY or not use.is_numeric:
        why = f"{use.why}; {why}"
    if use.role is Role.NUMBER and not use.named and not survey.suits_paper_methods(use):
        why += "; it is more than half NULL, so the three paper methods leave it out"
    if use.role is Role.KEY:
        why += "; the three paper methods leave it out"
    return role, why
