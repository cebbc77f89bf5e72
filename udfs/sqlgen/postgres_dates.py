"""Reads dates in text for Postgres, which raises an error where DuckDB's try_strptime and TRY_CAST give NULL."""

import re
from typing import Any

from sqlglot import exp

_MONTH = (
    r"(\d+|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    "|sep(tember)?|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_LEAP_YEAR = r"(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
_NO_SUCH_DAY = (
    rf"0000|\d+-(0?[469]|11|(apr|jun|sep|nov)\w*)-31|\d+-(0?2|feb\w*)-3\d|(?!{_LEAP_YEAR})\d+-(0?2|feb\w*)-29"
)
_MINUTES = r":[0-5]\d(:[0-5]\d([.]\d+)?)?"
_CLOCK = rf"(([01]?\d|2[0-3]){_MINUTES}|24:00(:00)?|(0?[1-9]|1[0-2]){_MINUTES} [ap]m)"
_ZONE = r"(Z| UTC|[-+](0\d|1[0-5])(:?[0-5]\d)?)"
_REAL_MOMENT = rf"(?i)^ *(?!{_NO_SUCH_DAY})\d{{4}}-{_MONTH}-\d+([T ]{_CLOCK}{_ZONE}?)? *$"


def guarded_cast(text: Any, to: Any) -> Any:
    """Cast text that is shaped like 2024-02-30, but only if there is such a day and time."""
    is_real = exp.RegexpLike(this=text.copy(), expression=exp.Literal.string(_REAL_MOMENT))
    return exp.case().when(is_real, exp.cast(text, to))


def parsed(text: Any, day_format: str) -> Any:
    """Puts the parts of a date in the order year, month, day, and casts that."""
    order = [{"Y": "y", "b": "m", "B": "m"}.get(part, part) for part in re.findall(r"%(\w)", day_format)]
    pattern = "^ *" + re.sub(r"%\w", "([0-9A-Za-z]+)", day_format.replace(".", "[.]"))
    in_order = "20" * ("%y" in day_format) + "-".join(f"\\{order.index(part) + 1}" for part in "ymd")
    pattern_sql, replacement = exp.Literal.string(pattern), exp.Literal.string(in_order)
    return guarded_cast(exp.RegexpReplace(this=text, expression=pattern_sql, replacement=replacement), "TIMESTAMP")
