"""outlier_changes: the database sums up two tables, and the summaries are compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pyarrow as pa

from oddduck.udfs.bridge.parameters import NAMES, ROLES
from oddduck.udfs.bridge.schemas import CHANGES, table_of
from oddduck.udfs.bridge.source import Source
from oddduck.udfs.columns.column import Field
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.columns.selection import Selection, folded, select
from oddduck.udfs.detector.calibrate import scores_of
from oddduck.udfs.functions.gating import GateOptions
from oddduck.udfs.periods.changes import Change, column_changes, figure_changes, size_changes
from oddduck.udfs.periods.keys import Accepted
from oddduck.udfs.periods.summaries import Summaries, numbers, parts_of


@dataclass(frozen=True)
class Options(GateOptions):
    columns: Annotated[tuple[str, ...] | None, NAMES]
    exclude: Annotated[tuple[str, ...] | None, NAMES]
    roles: Annotated[Mapping[str, Role] | None, ROLES]
    old_names: Annotated[tuple[str, ...], NAMES]
    old_types: Annotated[tuple[str, ...], NAMES]

    @property
    def old_schema(self) -> list[Field]:
        return list(map(Field, self.old_names, self.old_types))

    def selection(self, schema: Sequence[Field]) -> Selection:
        """Select the new table's columns. The parameters may also name one that only the old table has."""
        either = {folded(field.name): field for field in (*self.old_schema, *schema)}
        return replace(select(list(either.values()), self.columns, self.exclude, None, self.roles), schema=schema)

    def chosen(self, schema: Sequence[Field]) -> list[Field]:
        named, excluded = ({folded(name) for name in names or ()} for names in (self.columns, self.exclude))
        return [each for each in schema if folded(each.name) in (named or {folded(each.name)}) - excluded]


@np.errstate(all="ignore")
def run(source: Source, options: Options) -> pa.Table:
    accepted = Accepted(options.accept, [*options.old_schema, *source.selection.schema])
    sent = source.summaries()
    old, new = options.chosen(options.old_schema), options.chosen(source.selection.schema)
    parts = [parts_of(sent[side]) for side in ("old", "new")]
    old_rows, new_rows = (np.nan_to_num(numbers(each["rows"], "present"))[0] for each in parts)
    changes = [*column_changes(old, new), *size_changes(old_rows, new_rows)]
    if old_rows and new_rows:
        changes += figure_changes(Summaries.of_pair(parts[0], parts[1], source.selection))

    gravest: dict[str, Change] = {}
    for change in sorted(changes, key=lambda change: (-change.severity, -change.excess, change.column)):
        if change.severity >= options.least_severity and not accepted.has(change.kind, change.column):
            gravest.setdefault(change.kind.format(change.column), change)
    rows = []
    for key, change in gravest.items():
        score = None if np.isnan(change.excess) else scores_of(np.array([change.excess]))[0]
        values = change.old, change.new, change.segment
        rows.append((key, str(change.severity), change.column, *values, score, f"{change.text}."))
    return table_of(rows, CHANGES)
