"""The pattern by which a macro keeps the source's columns, but for those that a function adds.

COLUMNS with a lambda would be plainer, but DuckDB 2 then takes time with the square of the columns.
"""

from collections.abc import Collection
from functools import cache

from oddduck.udfs.bridge.schemas import FUNCTIONS

_INNER_NAMES = ("__oddduck_row", "__oddduck_list", "__oddduck_token", "__oddduck_place", "__oddduck_added")
# Matches nothing. DuckDB quotes the pattern when no column is left.
_IF_NONE_IS_LEFT = "$ Every column of the source has a name that oddduck adds. Rename one to use it. "


@cache
def unreplaced(function: str) -> str:
    return f"(?s){_IF_NONE_IS_LEFT}|^" + other_than([*_INNER_NAMES, *FUNCTIONS[function].names])


def other_than(words: Collection[str]) -> str:
    """Matches at the start of any name but these words, in either case. RE2 has no lookahead.

    >>> other_than(["a", "ab"])
    '(?:$|[^aA]|[aA](?:[^bB]|[bB](?:.)))'
    """
    classes = {word[0]: word[0] + word[0].upper() for word in sorted(words) if word}
    ways = [] if "" in words else ["$"]
    ways.append(f"[^{''.join(classes.values())}]" if classes else ".")
    for first, either_case in classes.items():
        ways.append(f"[{either_case}]" + other_than([word[1:] for word in words if word.startswith(first)]))
    return "(?:" + "|".join(ways) + ")"
