"""The messages of Postgres's protocol, version 3.0."""

import struct
from collections.abc import Sequence

from oddduck.server import datatypes as pg
from oddduck.server.dialect.scopes import Column
from oddduck.server.errors import PgError


class Payload:
    """Reads the fields of a client's message in turn."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._place = 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._data) - self._place:
            raise PgError("08P01", "invalid message format")
        self._place += size
        return self._data[self._place - size : self._place]

    def rest(self) -> bytes:
        return self.take(len(self._data) - self._place)

    def int16(self) -> int:
        return int.from_bytes(self.take(2))

    def int32(self) -> int:
        return int.from_bytes(self.take(4), signed=True)

    def text(self) -> str:
        return decoded(self.take(self._data.find(0, self._place) - self._place + 1 or -1)[:-1])

    def value(self) -> bytes | None:
        size = self.int32()
        return None if size == -1 else self.take(size)

    def formats(self) -> list[bool]:
        """Which values are binary. See `for_each`."""
        return [bool(self.int16()) for _ in range(self.int16())]


def for_each(formats: list[bool], count: int) -> list[bool]:
    """A format for each of `count` values. None given means text, and a single one holds for all."""
    if len(formats) not in (0, 1, count):
        raise PgError("08P01", f"The message has {len(formats)} formats for {count} values.")
    return formats if len(formats) == count else [any(formats)] * count


def decoded(data: bytes) -> str:
    if 0 in data:
        raise PgError("22021", "Text cannot contain the character 0x00.")
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise PgError("22021", 'invalid byte sequence for encoding "UTF8"') from None


def message(tag: str, *fields: bytes | str | int) -> bytes:
    """Build a message from its fields. A string is ended by a zero, and an integer takes four bytes."""
    body = b"".join(map(_field, fields))
    return tag.encode() + (len(body) + 4).to_bytes(4) + body


def error(failure: PgError, severity: str = "ERROR") -> bytes:
    fields = {"S": severity, "V": severity, "C": failure.sqlstate, "M": failure.message, "R": failure.routine}
    return message("E", *(code + text.replace("\0", "") for code, text in fields.items() if text), "")


def row_description(columns: Sequence[Column], binary: Sequence[bool]) -> bytes:
    fields: list[bytes | str] = []
    for column, is_binary in zip(columns, binary, strict=True):
        kind = column.type
        length = pg.ENTRIES[kind.oid].length if kind.oid in pg.ENTRIES else -1
        fields += [column.name, struct.pack("!ihihih", 0, 0, kind.oid, length, kind.modifier, is_binary)]
    return message("T", len(columns).to_bytes(2), *fields)


def _field(value: bytes | str | int) -> bytes:
    if isinstance(value, str):
        return value.encode() + b"\0"
    return value.to_bytes(4, signed=True) if isinstance(value, int) else value


PARSE_COMPLETE = message("1")
BIND_COMPLETE = message("2")
CLOSE_COMPLETE = message("3")
COPY_DONE = message("c")
EMPTY_QUERY = message("I")
NO_DATA = message("n")
PORTAL_SUSPENDED = message("s")
