"""What `outlier_profile` says, as the terminal and the report need it."""

from dataclasses import dataclass

from oddduck.workspace import Workspace

_LEFT_OUT = ("identifier", "free text", "constant", "empty", "excluded", "unsupported", "replaced")


@dataclass(frozen=True)
class ColumnRole:
    name: str
    role: str
    why: str

    @property
    def is_used(self) -> bool:
        return self.role not in _LEFT_OUT


def column_roles(space: Workspace, profile: str) -> list[ColumnRole]:
    return [ColumnRole(*row) for row in space.rows(f"SELECT column_name, role, why FROM {profile}")]


def naming_columns(roles: list[ColumnRole], types: dict[str, str]) -> list[str]:
    """The columns by which a person would look a row up: its identifier, or else its time and first keys."""
    roles = [each for each in roles if each.name in types and each.role not in ("constant", "empty", "replaced")]
    if identifiers := [each.name for each in roles if each.role == "identifier"]:
        return identifiers[:2]
    moments = [each.name for each in roles if types[each.name].startswith(("DATE", "TIMESTAMP"))]
    labels = [each.name for each in roles if types[each.name].startswith(("VARCHAR", "ENUM")) or each.role == "key"]
    chosen = moments[:1] + labels[:2] or [each.name for each in roles[:2]]
    return [name for name in types if name in chosen]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
