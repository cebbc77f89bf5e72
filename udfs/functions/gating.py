"""The parameters that say which findings flag a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from oddduck.udfs.bridge.parameters import KEYS, one_of
from oddduck.udfs.columns.column import Field
from oddduck.udfs.detector.decide.gate import Gate, check_keys
from oddduck.udfs.detector.decide.severity import Severity


@dataclass(frozen=True)
class GateOptions:
    accept: Annotated[tuple[str, ...] | None, KEYS]
    min_severity: Annotated[str, one_of(*map(str, reversed(Severity)))]

    @property
    def least_severity(self) -> Severity:
        return Severity[self.min_severity.upper()]

    def gate(self, schema: Sequence[Field]) -> Gate:
        """The gate for the rows of a source with these columns."""
        check_keys(self.accept or (), [each.column for each in schema])
        return Gate(frozenset(self.accept or ()), self.least_severity)
