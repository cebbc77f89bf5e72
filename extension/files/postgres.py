"""Reads PostgreSQL. The driver damages or refuses many types, so most values travel as text."""

import re
from collections.abc import Sequence
from functools import partial
from urllib.parse import quote, unquote

from adbc_driver_postgresql import dbapi

from oddduck.connection.workspace import Workspace
from oddduck.files.adbc import Remote
from oddduck.files.file import File
from oddduck.files.layout import unique_names
from oddduck.files.loaded import Loaded, no_rows, typed
from oddduck.files.store import ALL_ROWS, Rows, Store
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.literals import quoted, string

_PREAMBLE = (
    "SET TRANSACTION READ ONLY",
    "SET LOCAL DateStyle = ISO",
    "SET LOCAL IntervalStyle = postgres",
    "SET LOCAL standard_conforming_strings = on",
    "SET LOCAL client_encoding = UTF8",
)
# Unless one is named, partitions are read through their parent. And an extension's tables are not the user's.
_TABLES = r"""SELECT nspname::text, relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND (NOT relispartition OR {})
        AND nspname NOT LIKE 'pg\_%' AND nspname != 'information_schema'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
    ORDER BY 1, 2"""
# A domain, or an array of one, counts as the type that it rests on in the end.
_TYPES = """WITH RECURSIVE layers(place, name, id, modifier, brackets, depth) AS (
        SELECT attnum, attname::text, atttypid, atttypmod, '', 0 FROM pg_attribute
        WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped
            AND has_column_privilege(attrelid, attnum, 'SELECT')
        UNION ALL
        SELECT place, name, coalesce(nullif(typbasetype, 0), typelem), greatest(modifier, typtypmod),
            CASE WHEN typbasetype = 0 THEN brackets || '[]' ELSE brackets END, depth + 1
        FROM layers JOIN pg_type ON pg_type.oid = id WHERE typbasetype != 0 OR typcategory = 'A' AND typelem != 0
    )
    SELECT DISTINCT ON (place) name, format_type(id, modifier) || brackets FROM layers ORDER BY place, depth DESC"""
_COLUMNS = """SELECT nspname::text, relname::text, relkind IN ('v', 'm'), attname::text, typcategory = 'S',
        coalesce(attnum = ANY(conkey), false)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_constraint ON conrelid = c.oid AND contype = 'p'
    WHERE relkind IN ('r', 'p', 'v', 'm') AND NOT relispartition AND attnum > 0
        AND has_column_privilege(c.oid, attnum, 'SELECT')
    ORDER BY attnum"""
# Each partition of a parent has a copy of the constraint.
_REFERENCES = """SELECT cn.nspname::text, c.relname::text, conname::text, ca.attname::text,
        pn.nspname::text, p.relname::text, pa.attname::text,
        'citext' IN (t.typname, base.typname) OR coalesce(NOT collisdeterministic, false)
    FROM pg_constraint CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS pair(own, other, place)
    JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
    JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
    JOIN pg_attribute ca ON (ca.attrelid, ca.attnum) = (conrelid, own)
    JOIN pg_attribute pa ON (pa.attrelid, pa.attnum) = (confrelid, other)
    JOIN pg_type t ON t.oid = pa.atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
    LEFT JOIN pg_collation ON pg_collation.oid = pa.attcollation
    WHERE contype = 'f' AND conparentid = 0 ORDER BY conname, place"""
_NUMBERS = "smallint|integer|bigint|real|double precision"
_SENT_AS_IS = re.compile(f"{_NUMBERS}|boolean|bytea")
_NUMBER_ARRAY = re.compile(rf"({_NUMBERS}|numeric(\(.*\))?)\[\]")
_SAME_IN_DUCKDB = re.compile(r"date|uuid|interval|time(stamp)? with(out)? time zone")
_DECIMAL = re.compile(r"numeric\((\d+),(\d+)\)(\[\])?")
_ANY_DIGITS = re.compile(r"money|numeric(\(.*\))?")
_SETTINGS = re.compile(r"(\?[a-z_]{4,}=.*)", re.DOTALL)  # a mere ? may be part of a password


class Postgres(Store):
    def __init__(self, file: File) -> None:
        self._remote = Remote(file, partial(dbapi.connect, _for_libpq(str(file.path))), *_PREAMBLE)
        super().__init__(file, self._remote.rows(_TABLES.format(file.table is not None)), "public")

    def read(self, space: Workspace, table: str) -> Loaded:
        if not (types := self._types(table)):
            return no_rows(space)
        rows, numbers = self._copied(space, table, types, ALL_ROWS)
        return typed(space, rows, File(self.file.path), numbers)

    def stored(self, space: Workspace, table: str, columns: Sequence[str], most_rows: int = ALL_ROWS) -> str:
        if self._remote.rows(f"SELECT row_security_active({string(self._path(table))})")[0][0]:
            raise OddduckError(f"row security may hide some rows of {table}")
        types = self._types(table)
        return self._copied(space, table, {name: types[name] for name in columns}, most_rows)[0]

    def _columns(self) -> Rows:
        return self._remote.rows(_COLUMNS)

    def _references(self) -> Rows:
        return self._remote.rows(_REFERENCES)

    def _types(self, table: str) -> dict[str, str]:
        return dict(self._remote.rows(_TYPES.format(string(self._path(table)))))

    def _copied(self, space: Workspace, table: str, types: dict[str, str], most_rows: int) -> tuple[str, list[str]]:
        """Copy the columns of these names and types. Also gives those whose numbers are still text."""
        sent = ", ".join(f"{_sent(quoted(name), types[name])} AS c{place}" for place, name in enumerate(types))
        query = f"SELECT {sent} FROM {self._path(table)} LIMIT {most_rows}"
        types = dict(zip(unique_names(types), types.values(), strict=True))
        named = ", ".join(f"c{place} AS {quoted(name)}" for place, name in enumerate(types))
        copy = self._remote.copied(space, query, into=f"FROM {{}} SELECT {named}")
        restored = {name: _restored(space, copy, quoted(name), each) for name, each in types.items()}
        values = ", ".join(f"{sql or quoted(name)} AS {quoted(name)}" for name, sql in restored.items())
        numbers = [name for name, each in types.items() if _ANY_DIGITS.fullmatch(each) and not restored[name]]
        return space.view(f"SELECT {values} FROM {copy}"), numbers


def _restored(space: Workspace, copy: str, column: str, sql_type: str) -> str | None:
    """SQL that gives the column its type back, if DuckDB has that type and it holds every value."""
    if decimal := _DECIMAL.fullmatch(sql_type):
        is_known = int(decimal[2]) <= int(decimal[1]) <= 38
    else:
        sql_type = re.sub(r"\(\d\)|(?<=^interval) [a-z ]+(?=$|\()", "", sql_type)
        is_known = bool(_SAME_IN_DUCKDB.fullmatch(sql_type) or _NUMBER_ARRAY.fullmatch(sql_type))
    if not is_known:
        return None
    fits = f"NOT starts_with({column}, '[[')"
    if sql_type.startswith("numeric") and not decimal:  # an array of numbers of any length
        sql_type, fits = "DOUBLE[]", rf"{fits} AND NOT regexp_matches({column}, '[1-9][0-9.]{{15,}}[1-9]')"
    text = rf"regexp_replace({column}, '^(\S+)(.*) BC$', '\1 (BC)\2')"
    cast = f"""TRY_CAST(replace({text}, ' +', ' ') AS {sql_type})"""  # an interval's parts may bear that sign
    is_held = f"{column} IS NULL OR {cast} IS NOT NULL AND {fits}"
    return None if space.rows(f"FROM {copy} WHERE NOT ({is_held}) LIMIT 1") else cast


def _sent(column: str, sql_type: str) -> str:
    if _SENT_AS_IS.fullmatch(sql_type):
        return f"{column}::{sql_type}"  # in case it is a domain
    if _NUMBER_ARRAY.fullmatch(sql_type):
        return f"array_to_json({column})::text"
    return f"{column}::numeric::text" if sql_type == "money" else f"{column}::text"


def _for_libpq(url: str) -> str:
    """The URL with its login escaped. libpq would take part of a password with @ or / for the host, and print it."""

    def escaped(text: str) -> str:
        return quote(unquote(text, errors="surrogateescape"), safe=":", errors="surrogateescape")

    address, *settings = _SETTINGS.split(url.partition("://")[2])
    login, at, place = address.rpartition("@")
    query = re.sub(r"(?<=password=)[^&]*", lambda password: escaped(password[0]), "".join(settings))
    return f"postgresql://{escaped(login)}{at}{place}{query}"
