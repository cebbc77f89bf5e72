"""Reads a parameter's bytes as the text that Postgres would write for its value."""

import re
import struct
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from uuid import UUID

from oddduck.server import datatypes as pg
from oddduck.server.dialect.parameters import Value
from oddduck.server.errors import PgError, unsupported
from oddduck.server.wire.messages import Payload, decoded

_EPOCH = datetime(2000, 1, 1)
_SPECIAL_NUMERICS = {0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}


def parameter(data: bytes | None, oid: int, is_binary: bool) -> Value:
    if data is None:
        return None
    kind = pg.BY_OID.get(oid or pg.TEXT.oid)
    if not is_binary or (kind and (kind.is_text or kind == pg.JSON)):
        return decoded(data)
    if kind is None:
        raise unsupported(f"A parameter of type {oid} must be sent as text.")
    try:
        return _array(Payload(data)) if kind.element else _READERS[kind.oid](data)
    except (ValueError, struct.error, OverflowError) as error:
        raise PgError("22P03", f"A parameter is not a valid value of type {kind.name}: {error}") from error


def _array(payload: Payload) -> Value:
    dimensions, _, element = payload.int32(), payload.int32(), payload.int32()
    if dimensions > 1:
        raise unsupported("An array of several dimensions must be sent as text.")
    size, _ = (payload.int32(), payload.int32()) if dimensions else (0, 0)
    items = [parameter(payload.value(), element, True) for _ in range(size)]
    escaped = ["NULL" if each is None else '"' + re.sub(r'["\\]', r"\\\g<0>", each) + '"' for each in items]
    return "{" + ",".join(escaped) + "}"


def _number(layout: str) -> Callable[[bytes], str]:
    return lambda data: repr(struct.unpack(layout, data)[0])


def _numeric(data: bytes) -> str:
    count, weight, sign, scale = struct.unpack_from("!hhHh", data)
    if sign in _SPECIAL_NUMERICS:
        return _SPECIAL_NUMERICS[sign]
    digits = "".join(f"{group:04}" for group in struct.unpack_from(f"!{count}H", data, 8))
    value = Decimal(f"{'-' * bool(sign)}0{digits}e{4 * (weight + 1 - count)}")
    return f"{value:.{max(scale, 0)}f}"


def _moment(layout: str, unit: timedelta, zone: str = "") -> Callable[[bytes], str]:
    limit = 2 ** (8 * struct.calcsize(layout) - 1)

    def read(data: bytes) -> str:
        [count] = struct.unpack(layout, data)
        return {limit - 1: "infinity", -limit: "-infinity"}.get(count) or f"{_EPOCH + count * unit}{zone}"

    return read


_MICROSECOND = timedelta(microseconds=1)
_READERS: dict[int, Callable[[bytes], str]] = {
    **{kind.oid: _number("!I") for kind in (pg.OID, pg.REGCLASS, pg.REGTYPE, pg.REGPROC, pg.REGNAMESPACE)},
    pg.BOOL.oid: _number("?"),
    pg.BYTEA.oid: lambda data: "\\x" + data.hex(),
    pg.DATE.oid: _moment("!i", timedelta(days=1)),
    pg.FLOAT4.oid: _number("!f"),
    pg.FLOAT8.oid: _number("!d"),
    pg.INT2.oid: _number("!h"),
    pg.INT4.oid: _number("!i"),
    pg.INT8.oid: _number("!q"),
    pg.INTERVAL.oid: lambda data: "{} microseconds {} days {} months".format(*struct.unpack("!qii", data)),
    pg.JSONB.oid: lambda data: decoded(data[1:]),
    pg.NUMERIC.oid: _numeric,
    pg.TIME.oid: _moment("!q", _MICROSECOND),
    pg.TIMESTAMP.oid: _moment("!q", _MICROSECOND),
    pg.TIMESTAMPTZ.oid: _moment("!q", _MICROSECOND, "+00"),
    pg.UUID.oid: lambda data: str(UUID(bytes=data)),
}
