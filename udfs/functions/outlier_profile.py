"""outlier_profile: how each column is used, or why it is left out."""

import pyarrow as pa

from oddduck.udfs.bridge.parameters import FeatureOptions
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.columns.survey import Survey

Options = FeatureOptions


def run(source: Source, options: Options) -> pa.Table:
    survey = Survey(source.selection)
    for batch in source.batches():
        survey.add(batch)
    verdicts: dict[str, list[tuple[str, str, str]]] = {}
    for use in survey.uses():
        why = use.why
        if use.role is Role.NUMBER and not use.named and not survey.suits_paper_methods(use):
            why += "; it is more than half NULL, so the three paper methods leave it out"
        verdicts.setdefault(use.field.column, []).append((use.field.name, use.role.value, why))
    rows = []
    for field in source.selection.schema if survey.rows else ():
        left_out = source.selection.left_out(field)
        rows += [(field.name, *left_out)] if left_out else verdicts.get(field.column, [])
    names = ("column_name", "role", "why")
    return pa.table(
        {name: pa.array([row[index] for row in rows], pa.string()) for index, name in enumerate(names)}
    )
