"""What `outlier_profile` says, as the terminal and the report need it."""

from dataclasses import dataclass

from oddduck.udfs.columns.roles import name_words

_LEFT_OUT = ("identifier", "free text", "constant", "empty", "excluded", "unsupported", "replaced")
_NAMING_WORDS = frozenset({"id", "uuid", "guid", "no", "nr", "num", "number", "ref", "sku", "code", "serial", "name"})


@dataclass(frozen=True)
class ColumnRole:
    name: str
    role: str
    why: str

    @property
    def is_used(self) -> bool:
        return self.role not in _LEFT_OUT

    @property
    def is_named_as_identifier(self) -> bool:
        return not _NAMING_WORDS.isdisjoint(name_words(self.name))


def naming_columns(roles: list[ColumnRole], types: dict[str, str]) -> list[str]:
    """The columns by which a person would look a row up: its identifier, or else its time and first keys."""
    roles = [each for each in roles if each.name in types]
    # Any column that never repeats counts as an identifier, a password too. So its name or place must agree.
    for each in roles:
        is_naming = each.is_named_as_identifier or each.name == next(iter(types))
        if each.role == "identifier" and is_naming:
            return [each.name]
    roles = [each for each in roles if each.is_used]
    moments = [each.name for each in roles if types[each.name].startswith(("DATE", "TIMESTAMP"))]
    labels = [each.name for each in roles if types[each.name].startswith(("VARCHAR", "ENUM")) or each.role == "key"]
    chosen = moments[:1] + labels[:2] or [each.name for each in roles[:2]]
    return [name for name in types if name in chosen]
