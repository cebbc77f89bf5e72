"""How grave a finding is."""

from enum import IntEnum


class Severity(IntEnum):
    """The grades of a finding, of which the graver is the greater. Users see the names in lower case."""

    NOTE = 1  # true and harmless, or a check that could not be made
    WARNING = 2  # it may be true, but the table's owner would be glad to have been shown it
    ERROR = 3  # the owner would mend or exclude it

    def __str__(self) -> str:
        return self.name.lower()
