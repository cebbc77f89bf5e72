"""outlier_findings: one row for each kind of problem, most important first."""

from dataclasses import dataclass
from typing import Annotated

import pyarrow as pa

from oddduck.udfs.bridge.parameters import one_of
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.functions import judging
from oddduck.udfs.sqlgen.dialects import DIALECTS


@dataclass(frozen=True)
class Options(judging.Options):
    dialect: Annotated[str, one_of(*DIALECTS)]


def run(source: Source, options: Options) -> pa.Table:
    """List the findings. `top` keeps the first ones, each with all its rows."""
    judged = judging.Judgement(source, options, top=None, flagged_only=True)
    return judged.findings(options.dialect)[: options.top]
