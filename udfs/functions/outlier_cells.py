"""outlier_cells: one row for each wrong cell of each flagged row."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oddduck.udfs.bridge.results import PickedRows
from oddduck.udfs.bridge.schemas import CELLS, table_of
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.detector.reasons import Reason
from oddduck.udfs.functions.judging import Judgement, Options

__all__ = ["Options", "run"]


def run(source: Source, options: Options) -> PickedRows:
    """List the wrong cells in source order or, with `top`, those of the strongest rows first."""
    judged = Judgement(source, options, options.top, flagged_only=True)
    flagged = np.flatnonzero(judged.is_outlier)
    flagged = flagged[np.argsort(judged.positions[flagged])]
    if options.top:
        flagged = flagged[np.argsort(-judged.scores[flagged], kind="stable")]
    reasons = zip(judged.positions[flagged].tolist(), judged.reasons(flagged), strict=True)
    table = table_of([cell for position, reason in reasons for cell in _cells(position, reason)], CELLS)
    return PickedRows(table["outlier_row"].to_numpy() - 1, table)


def _cells(position: int, reason: Reason | None) -> Iterator[tuple[Any, ...]]:
    for cause, text, suggestion in reason.causes if reason else ():
        cell, hit = cause.cell, cause.hit
        name, value = (cell.name, hit.row.text(cell)) if cell else (None, None)
        verdict = cause.finding.key, cause.score, f"{text}.", str(cause.severity)
        yield position + 1, name, value, suggestion, hit.check.evidence, *verdict
