"""Time zones as Postgres names them. In 'UTC+3' and '+03:00' it counts hours to the west, as POSIX does."""

import re
from collections.abc import Mapping
from contextlib import suppress

from oddduck.server.dialect import intervals
from oddduck.server.errors import PgError
from oddduck.udfs.old_duckdb import IS_DUCKDB_1

_POSIX = re.compile(r"(?i)(?:[a-z]{3,}|<[^>]+>)?([-+]?)(\d{1,2})(?::([0-5]\d))?(?::([0-5]\d))?")
_NAMED = re.compile(r"(?i)[a-z]+(/[-+\w]+)+|[a-z]{5,}|[a-z]{3}\d[a-z]{3}")
# Hours east. An abbreviation never changes with the season, where DuckDB would take PST for Los Angeles.
_ABBREVIATIONS = {
    **dict.fromkeys(["utc", "uct", "ut", "gmt", "z", "zulu", "wet"], 0),
    "hst": -10, "akst": -9, "akdt": -8, "pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cst": -6, "cdt": -5, "est": -5,
    "edt": -4, "ast": -4, "adt": -3, "brt": -3, "bst": 1, "cet": 1, "met": 1, "wat": 1, "cest": 2, "eet": 2, "ist": 2,
    "sast": 2, "eest": 3, "eat": 3, "hkt": 8, "awst": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12,
    "nzdt": 13,
}  # fmt: skip
# DuckDB 1.5 has no fixed zones but of whole hours. These places have kept their offset since 1986 or longer.
_STEADY_PLACES = {
    -570: "Pacific/Marquesas",
    270: "Asia/Kabul",
    330: "Asia/Kolkata",
    345: "Asia/Kathmandu",
    390: "Asia/Yangon",
    570: "Australia/Darwin",
}


def zone_offset(zone: str) -> int | None:
    """The seconds east of the zone of AT TIME ZONE or of a constant. None if it is a place, which DuckDB knows."""
    if zone.lower() in _ABBREVIATIONS:
        return _ABBREVIATIONS[zone.lower()] * 3600
    seconds = _posix_offset(zone)
    if seconds is None and not _NAMED.fullmatch(zone):
        raise _unknown(zone)
    return seconds


def for_session(setting: str, names: Mapping[str, str]) -> tuple[str, str]:
    """A connection's zone as SHOW gives it, and as DuckDB names it. `names` are DuckDB's, by their lower case."""
    # A bare number or an interval is the one spelling that counts to the east.
    if interval := re.fullmatch(r"(?i)interval\s*([-+]?[\d:]+)(?:\s+hour to minute)?", setting):
        setting = _as_posix(intervals.read(interval[1]).microseconds // 10**6)
    with suppress(ValueError, OverflowError):
        setting = _as_posix(round(float(setting) * 3600))
    if (seconds := _posix_offset(setting)) is not None:
        return setting.upper(), _fixed_zone(seconds, setting)
    name = names.get(setting.lower(), "")
    # ICU adds three-letter names of its own, which Postgres does not have.
    if not name or (len(name) == 3 and name not in ("UTC", "UCT", "GMT", "EST", "MST", "HST", "CET", "EET", "WET")):
        raise _unknown(setting)
    return name, name


def iso_offset(seconds: int) -> str:
    minutes, odd_seconds = divmod(abs(seconds), 60)
    text = f"{'-' if seconds < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}"
    return f"{text}:{odd_seconds:02}" if odd_seconds else text


def _posix_offset(zone: str) -> int | None:
    if not (found := _POSIX.fullmatch(zone)):
        return None
    sign, hours, minutes, seconds = found.groups("0")
    west = int(hours) * 3600 + int(minutes) * 60 + int(seconds)
    return west if sign == "-" else -west


def _as_posix(seconds_east: int) -> str:
    return f"<{iso_offset(seconds_east).removesuffix(':00')}>{iso_offset(-seconds_east).removesuffix(':00')}"


def _fixed_zone(seconds: int, setting: str) -> str:
    hours, rest = divmod(seconds, 3600)
    if not rest and -12 <= hours <= 14:
        return f"Etc/GMT{-hours:+}" if hours else "UTC"
    if seconds % 60 or abs(hours) > 15:
        raise _unknown(setting)
    if not IS_DUCKDB_1:
        return f"GMT{iso_offset(seconds)}"
    if seconds // 60 not in _STEADY_PLACES:
        raise _unknown(setting)
    return _STEADY_PLACES[seconds // 60]


def _unknown(zone: str) -> PgError:
    return PgError("22023", f"Unknown time zone '{zone}'. Use a name such as 'Europe/Oslo'.")
