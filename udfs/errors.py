"""The one error that oddduck raises."""

from collections.abc import Iterable
from difflib import get_close_matches

import duckdb


class OddduckError(duckdb.Error):
    """A request that cannot be answered. The message names the cause and the remedy."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a mistyped one."""
    by_lower_case = {each.lower(): each for each in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names as a SQL list that can be pasted into `columns` or `exclude`."""
    quoted = ["'" + name.replace("'", "''") + "'" for name in names]
    return "[" + ", ".join(quoted[:most] + ["..."] * (len(quoted) > most)) + "]"


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
