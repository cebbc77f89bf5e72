"""A connection's Postgres settings. None of them reaches DuckDB but the time zone."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress

from oddduck.server.dialect import zones
from oddduck.server.errors import PgError, refusal
from oddduck.udfs.columns.selection import folded

VERSION = "16.0 (oddduck)"
# Settings that clients may set only to what they are, however that is spelt.
_FIXED = {
    "bytea_output": ("hex", "hex"),
    "client_encoding": ("UTF8", "'?(utf-?8|unicode|sql_ascii)'?"),
    "datestyle": ("ISO, MDY", "iso(, ?mdy)?"),
    "default_table_access_method": ("heap", "heap"),
    "default_tablespace": ("", ""),
    "default_transaction_read_only": ("on", "on|true"),
    "in_hot_standby": ("off", "off"),
    "integer_datetimes": ("on", "on"),
    "intervalstyle": ("postgres", "postgres"),
    "is_superuser": ("off", "off"),
    "lc_collate": ("C", "c"),
    "lc_ctype": ("C.UTF-8", "c.utf-8"),
    "max_identifier_length": ("255", "255"),
    "max_index_keys": ("32", "32"),
    "role": ("none", "none|oddduck"),
    "server_encoding": ("UTF8", "utf8"),
    "server_version": (VERSION, "(?!)"),
    "server_version_num": ("160000", "(?!)"),
    "session_authorization": ("oddduck", "oddduck"),
    "standard_conforming_strings": ("on", "on|true"),
    "transaction_read_only": ("on", "on|true"),
}
_FREE = {
    "default_transaction_isolation": "read committed",
    "search_path": "public",
    "statement_timeout": "0",
    "timezone": "UTC",
    "transaction_isolation": "read committed",
    # Drivers set these as a matter of course. They have no effect here.
    "application_name": "",
    "client_min_messages": "notice",
    "extra_float_digits": "1",
    "idle_in_transaction_session_timeout": "0",
    "jit": "off",
    "lock_timeout": "0",
    "row_security": "on",
    "work_mem": "4MB",
}
# A client is told of these at login, and whenever they change.
_REPORTED = [
    *("application_name", "client_encoding", "DateStyle", "default_transaction_read_only", "in_hot_standby"),
    *("integer_datetimes", "IntervalStyle", "is_superuser", "server_encoding", "server_version"),
    *("session_authorization", "standard_conforming_strings", "TimeZone"),
]
_ISOLATION_LEVELS = "read uncommitted", "read committed", "repeatable read", "serializable"
_SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"(\d{1,12}(?:\.\d+)?) ?(ms|s|min|h|d)?")

State = tuple[dict[str, str], dict[str, str]]


class Settings:
    def __init__(self, time_zones: Mapping[str, str], process_id: int) -> None:
        self.process_id = process_id
        self._time_zones = time_zones
        self._transaction_start: int | None = None
        self._defaults = {name: value for name, (value, _) in _FIXED.items()} | _FREE
        self._values = dict(self._defaults)
        self._after_commit = dict(self._values)  # without what SET LOCAL did
        self._after_rollback = dict(self._values)

    def start(self, startup: Mapping[str, str]) -> None:
        """Take the settings of a client's first message."""
        options = re.findall(r"(?:-c ?|--)([\w.]+)=((?:\\.|\S)*)", startup.get("options", ""))
        for name, value in [*startup.items(), *((name, text.replace("\\ ", " ")) for name, text in options)]:
            if name.lower() in _FREE:
                self.set(name, value)
            elif name.lower() in _FIXED:
                with suppress(PgError):  # the client is told the real value, and adapts
                    self.set(name, value)
        self._defaults = dict(self._values)
        self.end_transaction(commit=True)

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._values

    def __getitem__(self, name: str) -> str:
        if name not in self:
            raise PgError("42704", f'unrecognized configuration parameter "{name}"')
        return self._values[name.lower()]

    def items(self) -> list[tuple[str, str]]:
        return sorted(self._values.items())

    def set(self, name: str, value: str | None, local: bool = False) -> None:
        """Change a setting, or with None restore its default."""
        value = self._values[name.lower()] = self.checked(name, value)
        if not local:
            self._after_commit[name.lower()] = value

    def checked(self, name: str, value: str | None) -> str:
        """The value as it would be shown."""
        current, name = self[name], name.lower()
        if value is None:
            value = self._defaults[name]
        elif name in _FIXED:
            if not re.fullmatch(_FIXED[name][1], value.lower()):
                raise refusal(f"{name} is fixed at '{current}' on this server.")
            value = current
        elif name == "timezone":
            value, _ = zones.for_session(value, self._time_zones)
        elif name.endswith("_isolation") and value.lower() in _ISOLATION_LEVELS:
            value = value.lower()
        elif name.endswith("_isolation") or (name == "statement_timeout" and not _DURATION.fullmatch(value)):
            raise PgError("22023", f'invalid value for parameter "{name}": "{value}"')
        return value

    def reported(self) -> list[tuple[str, str]]:
        return [(name, self[name]) for name in _REPORTED]

    def listed(self) -> list[tuple[str, str, str]]:
        """The name, value and default of each."""
        spellings = {name.lower(): name for name in _REPORTED}
        return [(spellings.get(name, name), value, self._defaults[name]) for name, value in self.items()]

    def save(self) -> State:
        return dict(self._values), dict(self._after_commit)

    def restore(self, state: State) -> None:
        self._values, self._after_commit = map(dict, state)

    def transaction_start(self) -> int:
        """When the transaction began, in microseconds since 1970."""
        self._transaction_start = self._transaction_start or time.time_ns() // 1000
        return self._transaction_start

    def duckdb_zone(self) -> str:
        return zones.for_session(self["timezone"], self._time_zones)[1]

    def end_transaction(self, commit: bool) -> None:
        self._values = dict(self._after_commit if commit else self._after_rollback)
        self._values["transaction_isolation"] = self._values["default_transaction_isolation"]
        self._transaction_start = None
        self._after_commit, self._after_rollback = dict(self._values), dict(self._values)

    def search_path(self) -> list[str]:
        return [folded(name.strip().strip('"')) for name in self["search_path"].split(",")]

    def statement_seconds(self, limit: float) -> float:
        """A statement's time limit. A client can shorten the server's, and never lengthen it."""
        [(amount, unit)] = _DURATION.findall(self["statement_timeout"])
        return min(float(amount) * _SECONDS[unit or "ms"] or limit, limit)
