"""The roles that a column can have, and the words of its name."""

import re
from enum import StrEnum


class Role(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    KEY = "key"  # an identifier that repeats, such as customer_id
    IDENTIFIER = "identifier"
    FREE_TEXT = "free text"
    CONSTANT = "constant"
    EMPTY = "empty"
    # Only the detector and the user tell these apart.
    UNIQUE = "unique"  # an identifier that may neither repeat nor be missing
    FLAG = "flag"
    CODE = "code"
    CALENDAR = "calendar"
    TIME = "time"
    CLOCK = "clock"
    ANGLE = "angle"


MEASURED_ROLES = (Role.NUMBER, Role.CALENDAR, Role.TIME, Role.CLOCK, Role.ANGLE)
LABEL_ROLES = (Role.CATEGORY, Role.KEY, Role.CODE, Role.FLAG)
UNUSED_ROLES = (Role.IDENTIFIER, Role.UNIQUE, Role.FREE_TEXT)
GIVEN_ROLES = (*MEASURED_ROLES, *LABEL_ROLES, *UNUSED_ROLES)  # those that `roles` accepts


def name_words(name: str) -> list[str]:
    """'customerID' and 'customer_id' both give ['customer', 'id']. A closing unit or type, as in '(kg)', is dropped."""
    name = re.sub(r"(?<=\w)\s*\([^()]*\)$", "", name)
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", name)]
