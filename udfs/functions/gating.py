"""The parameters that say which findings flag a row."""

from dataclasses import dataclass
from typing import Annotated

from oddduck.udfs.bridge.parameters import Keys, OneOf
from oddduck.udfs.detector.decide.severity import Severity


@dataclass(frozen=True)
class GateOptions:
    accept: Annotated[tuple[str, ...] | None, Keys()]
    min_severity: Annotated[str, OneOf(*map(str, reversed(Severity)))]

    @property
    def least_severity(self) -> Severity:
        return Severity[self.min_severity.upper()]
