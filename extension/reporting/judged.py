"""A judged table as the report sees it: its rows, and which of their values may be shown."""

import re
from collections.abc import Iterable

from oddduck.api.options import names_in
from oddduck.api.scanning import Scanned
from oddduck.reporting.dimensions import find_field, position_of
from oddduck.reporting.profile import naming_columns
from oddduck.reporting.wording import plain_number, visible
from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.roles import MEASURED_ROLES
from oddduck.udfs.columns.selection import ADDED_COLUMNS, folded
from oddduck.udfs.sqlgen.dialects import DUCKDB
from oddduck.udfs.sqlgen.literals import identifier, quoted
from oddduck.udfs.sqlgen.subjects import Subject

_LONGEST_VALUE = 400  # that is fetched; the page shortens it further
_QUOTED_LINE = re.compile(r"""([Ll]ine \d+), (['"]).*\2,?""")
_NEARLY_ALL = 0.9


class Judged:
    def __init__(self, scanned: Scanned) -> None:
        self.space, self.result = scanned.space, scanned.result
        self._types = {name: each for name, each in self.space.types(self.result).items() if _is_own(name)}
        self._roles = {each.name: each for each in scanned.roles}
        self.used = [each.name for each in scanned.roles if each.is_used]
        self._readings = {each.field.name: each for each in scanned.readings}
        # An array of which one element is excluded would give that element away.
        excluded = filter(_is_own, names_in(scanned.parameters.get("exclude")))
        withheld = {self.field(name).column for name in excluded}
        self._unshown = withheld | {each.name for each in scanned.roles if each.is_secret}
        shown = {name: each for name, each in self._types.items() if name not in withheld}
        # An identifier that a few rows repeat is judged as a category, and still names the others best.
        keys = [each.name for each in scanned.roles[:1] if each.is_used and each.is_named_as_identifier]
        keys = [name for name in keys if name in shown and self._distinct_share([name]) > _NEARLY_ALL]
        self.naming = keys or self._fewest(naming_columns(scanned.roles, shown))

    @property
    def ordinary(self) -> str:
        return f"(FROM {self.result} WHERE NOT is_outlier)"

    @property
    def notes(self) -> list[str]:
        """On how the file was read. A line that one quotes may hold any column's value."""
        told = [note for note in self.space.notes if not any(f"'{name}'" in note for name in self._unshown)]
        return [_QUOTED_LINE.sub(r"\1", note) for note in told]

    def field(self, name: str) -> Field:
        return find_field(self._types, name)

    def has_secret(self, names: Iterable[str]) -> bool:
        return any(name in self._roles and self._roles[name].is_secret for name in names)

    def kind(self, name: str) -> Kind:
        """As the detector read it, which may be a date where the source has text."""
        return self._readings[name].kind if name in self._readings else self.field(name).kind

    def position(self, name: str) -> str | None:
        """SQL for a value's place on a scale. None for a column of labels."""
        if name not in self._readings or self._roles[name].role not in MEASURED_ROLES:
            return None
        reading = self._readings[name]
        return position_of(Subject(reading.field, reading.notation).sql(DUCKDB), reading.kind)

    def text(self, name: str) -> str:
        """SQL for a value as the source has it."""
        return f"left({identifier(self.field(name))}::VARCHAR, {_LONGEST_VALUE})"

    def shown(self, name: str, text: str | None) -> str | None:
        if text is None:
            return None
        return plain_number(text) if self.field(name).kind is Kind.NUMBER else visible(text) or "''"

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
