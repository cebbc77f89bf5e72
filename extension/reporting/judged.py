"""A judged table as the report sees it: which of its values may be shown, and how its rows are named."""

import re
from collections.abc import Iterable

from oddduck.connection.macros import names_in
from oddduck.reporting.dimensions import find_field
from oddduck.scanning.outcome import Scanned
from oddduck.scanning.roles import naming_columns
from oddduck.udfs.columns.selection import ADDED_COLUMNS, folded
from oddduck.udfs.profile.secrets import VALUES_TRIED, are_secret_values
from oddduck.udfs.sqlgen.literals import identifier, quoted

_QUOTED_LINE = re.compile(r"""([Ll]ine \d+), (['"]).*\2,?""")
_NEARLY_ALL = 0.9


class Judged:
    def __init__(self, scanned: Scanned) -> None:
        self.space, self.result, self.lines = scanned.space, scanned.result, scanned.loaded.lines
        types = {name: each for name, each in self.space.types(self.result).items() if _is_own(name)}
        model, excluded = scanned.judgement.model, names_in(scanned.parameters.get("exclude"))
        self.width = len(model.readings)  # a detector may have the group as one more feature
        self.per = [each.name for each in model.per]
        self.withheld = scanned.secrets | {each.name for each in model.per if self._holds_secrets(identifier(each))}
        self.withheld |= {find_field(types, name).name for name in excluded if _is_own(name)}
        shown = {name: each for name, each in types.items() if name not in self.withheld}
        # An identifier that a few rows repeat is judged as a category, and still names the others best.
        keys = [each.name for each in scanned.roles[:1] if each.is_used and each.is_named_as_identifier]
        keys = [name for name in keys if name in shown and self._distinct_share([name]) > _NEARLY_ALL]
        self.naming = keys or self._fewest(naming_columns(scanned.roles, shown))

    @property
    def notes(self) -> list[str]:
        """The notes on how the file was read. A line that one quotes may hold any column's value."""
        told = [note for note in self.space.notes if not any(f"'{name}'" in note for name in self.withheld)]
        return [_QUOTED_LINE.sub(r"\1", note) for note in told]

    def withholds(self, names: Iterable[str]) -> bool:
        return not self.withheld.isdisjoint(names)

    def row_number(self, position: int) -> int:
        """The number under which a reader finds the row at a position, which is counted from 0."""
        return position + 1 if self.lines is None else int(self.lines[position])

    def _holds_secrets(self, column: str) -> bool:
        values = f"SELECT DISTINCT {column}::VARCHAR FROM {self.result} WHERE {column} IS NOT NULL"
        return are_secret_values([text for (text,) in self.space.rows(f"{values} ORDER BY 1 ASC LIMIT {VALUES_TRIED}")])

    def _fewest(self, names: list[str]) -> list[str]:
        """As many of these as it takes to tell nearly all rows apart."""
        names = sorted(names, key=lambda name: -self._distinct_share([name])) if len(names) > 1 else names
        enough = (count for count in range(1, len(names)) if self._distinct_share(names[:count]) > _NEARLY_ALL)
        return names[: next(enough, len(names))]

    def _distinct_share(self, names: list[str]) -> float:
        hashed = f"hash({', '.join(map(quoted, names))})"
        return float(self.space.value(f"SELECT count(DISTINCT {hashed}) / greatest(count(*), 1) FROM {self.result}"))


def _is_own(name: str) -> bool:
    return folded(name) not in ADDED_COLUMNS
