"""Postgres's types, and the DuckDB types that hold their values."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

MOST_DIGITS = 38  # of a DuckDB decimal


@dataclass(frozen=True)
class Type:
    """A Postgres type, and the DuckDB type that stores it. A `numeric` stored as a DOUBLE is approximate."""

    oid: int
    stored: str
    modifier: int = -1

    def __deepcopy__(self, memo: object) -> "Type":
        return self

    def among(self, *others: "Type") -> bool:
        return any(self.oid == other.oid for other in others)

    @property
    def name(self) -> str:
        return f"{self.element.name}[]" if self.element else ENTRIES[self.oid].sql_name

    @property
    def element(self) -> "Type | None":
        if self.oid not in _ELEMENTS:
            return None
        return Type(_ELEMENTS[self.oid], self.stored[: self.stored.rindex("[")], self.modifier)

    @property
    def array(self) -> "Type":
        # Lists of lists may be ragged, which Postgres's arrays cannot be.
        if self.element or self.among(JSON):
            return Type(JSON.oid, f"{self.stored}[]")
        if self in (OPAQUE, UNKNOWN):
            return OPAQUE if self == OPAQUE else TEXT.array
        return Type(ENTRIES[self.oid].array_oid, f"{self.stored}[]", self.modifier)

    @property
    def is_list(self) -> bool:
        return self.stored.endswith("]")

    @property
    def is_text(self) -> bool:
        return self.among(TEXT, VARCHAR, BPCHAR, NAME, CHAR)

    @property
    def is_integer(self) -> bool:
        return self.among(INT2, INT4, INT8, OID)

    @property
    def is_float(self) -> bool:
        return self.among(FLOAT4, FLOAT8)

    @property
    def is_approximate(self) -> bool:
        return self.among(NUMERIC) and self.stored == "DOUBLE"

    @property
    def is_exact(self) -> bool:
        return self.is_integer or (self.among(NUMERIC) and not self.is_approximate)

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.is_float or self.among(NUMERIC)

    @property
    def is_moment(self) -> bool:
        return self.among(DATE, TIMESTAMP, TIMESTAMPTZ)

    @property
    def is_object_name(self) -> bool:
        return self.among(REGCLASS, REGTYPE, REGPROC, REGNAMESPACE)

    @property
    def scale(self) -> int:
        found = _DECIMAL.fullmatch(self.stored)
        return int(found[2]) if found else 0

    @property
    def whole_digits(self) -> int:
        """The most digits that an exact number has before its point."""
        if found := _DECIMAL.fullmatch(self.stored):
            return int(found[1]) - int(found[2])
        return {INT2.oid: 5, INT4.oid: 10, OID.oid: 10, INT8.oid: 19}.get(self.oid, MOST_DIGITS)

    def plain(self) -> "Type":
        """The type as Postgres would store it, with no length or precision."""
        if self.element and not self.among(INT2VECTOR):
            return self.element.plain().array
        return BY_OID.get(self.oid, self)


class Entry(NamedTuple):
    """A row of `pg_type`."""

    oid: int
    name: str
    sql_name: str
    array_oid: int
    length: int
    category: str


ENTRIES: dict[int, Entry] = {}
BY_OID: dict[int, Type] = {}
_ELEMENTS: dict[int, int] = {22: 21}  # an int2vector is a list of smallints, counted from 0
_DECIMAL = re.compile(r"DECIMAL\((\d+), ?(\d+)\)")


def _define(oid: int, name: str, sql_name: str, array_oid: int, length: int, category: str, stored: str) -> Type:
    ENTRIES[oid] = Entry(oid, name, sql_name, array_oid, length, category)
    BY_OID[oid] = Type(oid, stored)
    BY_OID[array_oid] = Type(array_oid, f"{stored}[]")
    _ELEMENTS[array_oid] = oid
    return BY_OID[oid]


BOOL = _define(16, "bool", "boolean", 1000, 1, "B", "BOOLEAN")
BYTEA = _define(17, "bytea", "bytea", 1001, -1, "U", "BLOB")
CHAR = _define(18, "char", '"char"', 1002, 1, "Z", "VARCHAR")
NAME = _define(19, "name", "name", 1003, 64, "S", "VARCHAR")
INT8 = _define(20, "int8", "bigint", 1016, 8, "N", "BIGINT")
INT2 = _define(21, "int2", "smallint", 1005, 2, "N", "SMALLINT")
INT2VECTOR = _define(22, "int2vector", "int2vector", 1006, -1, "A", "SMALLINT[]")
INT4 = _define(23, "int4", "integer", 1007, 4, "N", "INTEGER")
REGPROC = _define(24, "regproc", "regproc", 1008, 4, "N", "INTEGER")
TEXT = _define(25, "text", "text", 1009, -1, "S", "VARCHAR")
OID = _define(26, "oid", "oid", 1028, 4, "N", "INTEGER")
JSON = _define(114, "json", "json", 199, -1, "U", "JSON")
FLOAT4 = _define(700, "float4", "real", 1021, 4, "N", "FLOAT")
FLOAT8 = _define(701, "float8", "double precision", 1022, 8, "N", "DOUBLE")
BPCHAR = _define(1042, "bpchar", "character", 1014, -1, "S", "VARCHAR")  # stored without its padding
VARCHAR = _define(1043, "varchar", "character varying", 1015, -1, "S", "VARCHAR")
DATE = _define(1082, "date", "date", 1182, 4, "D", "DATE")
TIME = _define(1083, "time", "time without time zone", 1183, 8, "D", "TIME")
TIMESTAMP = _define(1114, "timestamp", "timestamp without time zone", 1115, 8, "D", "TIMESTAMP")
TIMESTAMPTZ = _define(1184, "timestamptz", "timestamp with time zone", 1185, 8, "D", "TIMESTAMP WITH TIME ZONE")
INTERVAL = _define(1186, "interval", "interval", 1187, 16, "T", "INTERVAL")
NUMERIC = _define(1700, "numeric", "numeric", 1231, -1, "N", "DOUBLE")
REGCLASS = _define(2205, "regclass", "regclass", 2210, 4, "N", "INTEGER")
REGTYPE = _define(2206, "regtype", "regtype", 2211, 4, "N", "INTEGER")
UUID = _define(2950, "uuid", "uuid", 2951, 16, "U", "UUID")
JSONB = _define(3802, "jsonb", "jsonb", 3807, -1, "U", "JSON")
REGNAMESPACE = _define(4089, "regnamespace", "regnamespace", 4090, 4, "N", "INTEGER")

UNKNOWN = Type(705, "VARCHAR")  # a string constant or NULL, which takes the type that its place needs
OPAQUE = Type(0, "")  # only DuckDB knows, as with the parameter of a lambda
BY_NAME = {name: BY_OID[entry.oid] for entry in ENTRIES.values() for name in (entry.name, entry.sql_name)}

# By the name of a DuckDB type: those that are stored as Postgres stores them, and then the others.
_SERVED_AS = {each.stored: each for each in (BOOL, BYTEA, INT2, INT4, INT8, FLOAT4, FLOAT8, UUID, JSON)}
_SERVED_AS |= {each.stored: each for each in (DATE, TIME, TIMESTAMP, TIMESTAMPTZ, INTERVAL)}
_SERVED_AS |= {"TINYINT": INT2, "UTINYINT": INT2, "USMALLINT": INT4, "UINTEGER": INT8}
_SERVED_AS |= {"TIME_NS": TIME, "TIMESTAMPTZ_NS": TIMESTAMPTZ}
_SERVED_AS |= dict.fromkeys(["UBIGINT", "HUGEINT", "UHUGEINT", "BIGNUM"], NUMERIC)
_SERVED_AS |= dict.fromkeys(["TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"], TIMESTAMP)
_SERVED_AS |= dict.fromkeys(["STRUCT", "TUPLE", "MAP", "UNION", "VARIANT"], JSON)


@lru_cache(1024)
def served_as(duckdb_type: str) -> Type:
    if array := re.fullmatch(r"(.*)\[\d*\]", duckdb_type, re.DOTALL):
        return replace(served_as(array[1]).array, stored=duckdb_type)
    if found := _DECIMAL.fullmatch(duckdb_type):
        return decimal(int(found[1]) - int(found[2]), int(found[2]))
    return Type(_SERVED_AS.get(duckdb_type.split("(")[0], TEXT).oid, duckdb_type)


def decimal(whole_digits: int, scale: int) -> Type:
    """An exact `numeric`. Where the digits do not fit, the scale is kept, and too large a value is an error."""
    width = max(min(whole_digits + scale, MOST_DIGITS), 1)
    return Type(NUMERIC.oid, f"DECIMAL({width},{scale})", (width << 16 | scale) + 4)
