"""The Postgres type of each DuckDB type, and the SQL that writes a value as Postgres would."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from struct import Struct
from typing import Any

from pg_mimic import types as pg
from pg_mimic.arrays import ARRAY_OID, ELEMENT_OID

_SCALARS = {
    pg.BOOL: "BOOLEAN",
    pg.INT2: "SMALLINT TINYINT UTINYINT",
    pg.INT4: "INTEGER INT USMALLINT",
    pg.INT8: "BIGINT UINTEGER",
    pg.NUMERIC: "DECIMAL UBIGINT HUGEINT UHUGEINT BIGNUM",
    pg.FLOAT4: "FLOAT REAL",
    pg.FLOAT8: "DOUBLE",
    pg.DATE: "DATE",
    pg.TIME: "TIME TIME_NS",
    pg.TIMESTAMP: "TIMESTAMP TIMESTAMP_S TIMESTAMP_MS TIMESTAMP_NS",
    pg.TIMESTAMPTZ: "TIMESTAMPTZ TIMESTAMPTZ_NS",
    pg.INTERVAL: "INTERVAL",
    pg.UUID: "UUID",
    pg.BYTEA: "BLOB",
    pg.JSON: "JSON STRUCT TUPLE MAP UNION VARIANT",
}
_OIDS = {name: oid for oid, names in _SCALARS.items() for name in names.split()}
DUCKDB_TYPES = {oid: names.split()[0] for oid, names in _SCALARS.items()} | {pg.OID: "BIGINT"}

_FLOAT = (
    "CASE WHEN isnan({0}) THEN 'NaN' WHEN isinf({0}) THEN replace({0}::VARCHAR, 'inf', 'Infinity') "
    "WHEN {0} = trunc({0}) THEN regexp_replace({0}::VARCHAR, '\\.0$', '') ELSE {0}::VARCHAR END"
)
_ERA = "CASE WHEN contains({0}, '(') THEN replace({0}, ' (BC)', '') || ' BC' ELSE {0} END"
# JSON has no bare Infinity or NaN. Each match gets two marks: those around a word become quotes.
_JSON = r"""CASE WHEN regexp_matches({0}, 'Infinity|NaN') THEN replace(replace(regexp_replace(
    {0}, '("(?:[^"\\]|\\.)*")|(-?Infinity|NaN)', '\1' || chr(1) || '\2' || chr(1), 'g'
), repeat(chr(1), 2), ''), chr(1), '"') ELSE {0} END"""
_AS_TEXT = {
    pg.BOOL: "CASE WHEN {0} THEN 't' WHEN NOT {0} THEN 'f' END",
    pg.FLOAT4: _FLOAT,
    pg.FLOAT8: _FLOAT,
    pg.DATE: _ERA.format("{0}::VARCHAR"),
    pg.TIME: "{0}::TIME::VARCHAR",
    pg.TIMESTAMP: _ERA.format("{0}::TIMESTAMP::VARCHAR"),
    pg.TIMESTAMPTZ: _ERA.format("{0}::TIMESTAMPTZ::VARCHAR"),
    pg.INTERVAL: "replace({0}::VARCHAR, 'month', 'mon')",
    pg.BYTEA: "'\\x' || lower(hex({0}))",
    pg.JSON: _JSON.format("{0}::JSON::VARCHAR"),
}
_ARRAY_AS_TEXT = r"""'{{' || array_to_string(list_transform(
    list_transform({0}, lambda element: {1}), lambda text: CASE
        WHEN text IS NULL THEN 'NULL'
        WHEN regexp_matches(text, '(?i)^(null)?$|[{{}},"\\\s\v]')
            THEN '"' || regexp_replace(text, '["\\]', '\\\0', 'g') || '"'
        ELSE text
    END), ',') || '}}'"""

# What pg-mimic's binary encoders take, where DuckDB's own Python value is not it.
_AS_VALUE = {
    pg.TEXT: "{0}::VARCHAR",
    pg.NUMERIC: "{0}::VARCHAR",
    pg.TIME: "{0}::TIME",
    pg.TIMESTAMP: "{0}::TIMESTAMP",
    pg.TIMESTAMPTZ: "timezone('UTC', {0}::TIMESTAMPTZ)",
}
# Python's dates have no infinity and no year past 9999, and its intervals no months. In binary these
# types are plain integers, so they are sent as such.
_MICROSECONDS = (
    "CASE {0} WHEN 'infinity' THEN 9223372036854775807 WHEN '-infinity' THEN -9223372036854775808 "
    "ELSE epoch_us({0}) - 946684800000000 END"
)
_AS_INTEGER = {
    pg.DATE: "CASE {0} WHEN 'infinity' THEN 2147483647 WHEN '-infinity' THEN -2147483648 "
    "ELSE {0} - DATE '2000-01-01' END",
    pg.TIMESTAMP: _MICROSECONDS,
    pg.TIMESTAMPTZ: _MICROSECONDS,
    pg.INTERVAL: "CASE WHEN {0} IS NOT NULL THEN [(hour({0}) * 60 + minute({0})) * 60000000 "
    "+ microsecond({0}), day({0}), year({0}) * 12 + month({0})] END",
}
_PACKERS: dict[int, Callable[[Any], bytes]] = {
    **dict.fromkeys((pg.INT4, pg.DATE), pg.pack_int32),
    **dict.fromkeys((pg.INT8, pg.TIMESTAMP, pg.TIMESTAMPTZ), Struct("!q").pack),
    pg.FLOAT8: Struct("!d").pack,
    pg.NUMERIC: lru_cache(1 << 16)(partial(pg.encode_value_binary, pg.NUMERIC)),  # it is slow, and prices repeat
    pg.INTERVAL: lambda parts: Struct("!qii").pack(*parts),
}
_SAME_IN_BINARY = (pg.TEXT, pg.JSON)


@dataclass(frozen=True)
class ColumnType:
    oid: int
    modifier: int = -1

    @classmethod
    def of(cls, duckdb_type: str) -> "ColumnType":
        if array := re.fullmatch(r"(.*)\[\d*\]", duckdb_type, re.DOTALL):
            element = cls.of(array[1])
            # Lists of lists may be ragged, which Postgres's arrays cannot be.
            is_nested = element.oid == pg.JSON or element.oid in ELEMENT_OID
            return cls(pg.JSON) if is_nested else cls(ARRAY_OID[element.oid], element.modifier)
        if decimal := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", duckdb_type):
            return cls(pg.NUMERIC, (int(decimal[1]) << 16 | int(decimal[2])) + 4)
        return cls(_OIDS.get(duckdb_type.replace(" WITH TIME ZONE", "TZ").split("(")[0], pg.TEXT))

    def select(self, value: str, binary: bool) -> str:
        """SQL that gives a text value's bytes, or what `to_binary` takes."""
        element = ELEMENT_OID.get(self.oid)
        if not binary or self.oid in _SAME_IN_BINARY:
            text = _AS_TEXT.get(element or self.oid, "{0}::VARCHAR")
            sql = _ARRAY_AS_TEXT.format(value, text.format("element")) if element else text.format(value)
            return f"encode({sql})"
        if self.oid in _AS_INTEGER:
            return _AS_INTEGER[self.oid].format(value)
        plain = _AS_VALUE.get(element or self.oid, "{0}")
        if element:
            return f"list_transform({value}, lambda element: {plain.format('element')})"
        return plain.format(value)

    def to_binary(self, values: Sequence[Any]) -> Sequence[bytes | None]:
        if self.oid in _SAME_IN_BINARY:
            return values
        pack = _PACKERS.get(self.oid) or partial(pg.encode_value_binary, self.oid)
        return [None if value is None else pack(value) for value in values]
