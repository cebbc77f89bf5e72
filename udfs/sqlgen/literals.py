"""Names and values as SQL that means exactly what the source holds.

Values come as `Column.texts` writes them, a whole array at a time.
"""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.groups import Key
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.sqlgen.dialects import DUCKDB, translated

HUGE_INTEGERS = ("HUGEINT", "UHUGEINT", "BIGNUM")
FLOATS = ("FLOAT", "DOUBLE")
_TYPE_NAMES = {"TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ", "TIME WITH TIME ZONE": "TIMETZ"}
_MISSING_TYPES = {
    "spark": ("TIME", "TIMETZ"),
    "snowflake": ("TIMETZ", "INTERVAL"),
    "bigquery": ("TIMETZ", "INTERVAL"),
}
_MISSING_MOMENTS = {
    "postgres": r"\.\d{7}",
    "spark": r"\.\d{7}|BC|infinity",
    "snowflake": r"BC|infinity|^24:",
    "bigquery": r"\.\d{7}|BC|infinity|^24:|^\d{5}",
}
_INTEGER_BOUNDS = {"postgres": float("inf"), "spark": 10**38, "snowflake": 10**38, "bigquery": 2**255 // 10**38}
_SECONDS_IN = {"year": 360 * 86_400, "month": 30 * 86_400, "day": 86_400}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def string(text: str) -> str:
    plain = "'" + text.replace("'", "''") + "'"
    return "(" + plain.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else plain


def identifier(field: Field) -> str:
    return quoted(field.column) + ("" if field.element is None else f"[{field.element}]")


def joined(*pieces: pa.Array | str, separator: str = "") -> pa.Array:
    """The pieces of each row end to end, without those that are NULL."""
    texts = [
        pa.scalar(piece, pa.large_string()) if isinstance(piece, str) else piece.cast(pa.large_string())
        for piece in (*pieces, separator)
    ]
    return pc.binary_join_element_wise(*texts, null_handling="skip")


def literals(field: Field, texts: pa.Array, dialect: str = DUCKDB) -> pa.Array:
    """A literal of the field's type for each text. None of them may be NULL."""
    if field.kind is Kind.TEXT:
        return _mapped(texts, lambda text: translated(string(text), dialect))
    texts = _tidied(field, texts)
    if field.kind is Kind.INTEGER and dialect != DUCKDB:
        return _foreign_integers(field, texts, dialect)
    is_huge = field.sql_type in HUGE_INTEGERS
    if field.kind in (Kind.INTEGER, Kind.BOOLEAN) and not is_huge:
        return texts
    sql_type = _TYPE_NAMES.get(field.sql_type, field.sql_type)
    if dialect == DUCKDB:
        return joined("'", texts, f"'::{sql_type}")
    return _foreign_literals(field, sql_type, texts, dialect)


def sortable(expression: str, field: Field) -> str:
    """What to order by. DuckDB 1.5 does not always order times with a zone as it compares them."""
    return f"timetz_byte_comparable({expression})" if field.sql_type == "TIME WITH TIME ZONE" else expression


def key_subject(field: Field) -> tuple[str, Field]:
    """What rows of one group have in common, and a field of that expression's type.

    Groups are told apart by their text, where `=` would look past a collation or take a day for 24 hours.
    """
    if " COLLATE " in field.sql_type:
        return f'{identifier(field)} COLLATE "binary"', field
    if field.kind in (Kind.OTHER, Kind.ARRAY, Kind.LIST, Kind.INTERVAL):
        return f"CAST({identifier(field)} AS VARCHAR)", Field(field.column, "VARCHAR")
    return identifier(field), field


def group_predicates(fields: Sequence[Field], keys: Sequence[Key], dialect: str = DUCKDB) -> pa.Array:
    """For each key, the predicate that selects its group."""
    parts = []
    for index, field in enumerate(fields):
        subject, typed = key_subject(field)
        subject = translated(subject, dialect)
        texts = pa.array([key[index] for key in keys], pa.large_string())
        equal = joined(f"{subject} = ", literals(typed, texts.drop_null(), dialect))
        missing = pa.repeat(pa.scalar(f"{subject} IS NULL", pa.large_string()), len(keys))
        parts.append(pc.replace_with_mask(missing, texts.is_valid(), equal))
    return joined(*parts, separator=" AND ") if parts else pa.repeat("true", len(keys))


def _mapped(texts: pa.Array, change: Callable[[str], str], where: pa.Array | None = None) -> pa.Array:
    chosen = texts if where is None else texts.filter(where)
    changed = pa.array([change(text) for text in chosen.to_pylist()], pa.large_string())
    return changed if where is None else pc.replace_with_mask(texts, where, changed)


def _tidied(field: Field, texts: pa.Array) -> pa.Array:
    """Arrow's spelling made DuckDB's, so that a rule reads the same whichever of them wrote it."""
    if field.sql_type in FLOATS:
        sizes = np.abs(texts.cast(pa.float64()).to_numpy())
        if (sizes == np.floor(sizes)).any():
            texts = pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-")), joined(texts, ".0"), texts)
        is_extreme = ((sizes > 0) & (sizes < 1e-4)) | (sizes >= 1e10)
        return _mapped(texts, lambda text: repr(float(text)), pa.array(is_extreme)) if is_extreme.any() else texts
    if field.kind is Kind.NUMBER:
        return _mapped(texts, lambda text: f"{Decimal(text):f}", pc.match_substring(texts, "E"))
    if field.kind in (Kind.DATE, Kind.TIMESTAMP):
        return _mapped(texts, _before_christ, pc.match_substring_regex(texts, r"^(-\d|0000)"))
    if field.kind is Kind.TIME:
        return pc.replace_substring_regex(texts, r"(\.\d*[1-9])0+$|\.0+$", r"\1")
    return texts


def _before_christ(text: str) -> str:
    """Spell an early date as DuckDB does. NumPy counts 1 BC as the year 0."""
    return re.sub(r"^(-?\d+)(-\d\d-\d\d)", lambda date: f"{1 - int(date[1]):04}{date[2]} (BC)", text)


def _foreign_integers(field: Field, texts: pa.Array, dialect: str) -> pa.Array:
    digits = pc.utf8_length(pc.ascii_ltrim(texts, "-"))
    for text in texts.filter(pc.greater(digits, 38)).to_pylist():
        if abs(int(text)) >= _INTEGER_BOUNDS[dialect]:
            remedy = "Cast it to DOUBLE in a CTE, or list it in exclude."
            raise OddduckError(f"Column '{field.name}' holds {text}, which {dialect} cannot. {remedy}")
    return _mapped(texts, lambda text: translated(text, dialect), pc.greater(digits, 18))


def _foreign_literals(field: Field, sql_type: str, texts: pa.Array, dialect: str) -> pa.Array:
    remedy = "Cast it to a number in a CTE, or list it in exclude."
    if sql_type in _MISSING_TYPES.get(dialect, ()):
        raise OddduckError(f"Column '{field.name}' has type {field.sql_type}, which {dialect} lacks. {remedy}")
    if field.kind in (Kind.DATE, Kind.TIMESTAMP, Kind.TIME):
        unwritable = texts.filter(pc.match_substring_regex(texts, _MISSING_MOMENTS[dialect]))
        if len(unwritable):
            raise OddduckError(f"Column '{field.name}' holds {unwritable[0]}, which {dialect} cannot. {remedy}")
        texts = pc.replace_substring_regex(texts, r" \(BC\)(.*)", r"\1 BC")
    if sql_type == "FLOAT":  # some have only doubles, and all compare singles with doubles exactly
        sql_type, texts = "DOUBLE", _mapped(texts, lambda text: repr(float(np.float32(text))))
    elif sql_type == "TIMESTAMPTZ":
        texts = pc.replace_substring(texts, "+00", "+00:00")
    elif sql_type == "INTERVAL" and dialect == "spark":
        return _mapped(texts, lambda text: f"INTERVAL '{_seconds(text):f}' SECOND")
    elif sql_type.startswith("DECIMAL") and dialect == "bigquery":
        sql_type = "BIGDECIMAL"  # its casts take no precision, and NUMERIC keeps nine decimals
    before, after = translated(f"CAST('?' AS {sql_type})", dialect).split("?")
    return joined(before, texts, after)


def _seconds(interval: str) -> Decimal:
    """The length of an interval such as '1 month 2 days -03:00:00.5'."""
    units = re.findall(r"(-?\d+) (year|month|day)", interval)
    total = Decimal(sum(int(count) * _SECONDS_IN[unit] for count, unit in units))
    if clock := re.search(r"(-?)(\d+):(\d+):([\d.]+)", interval):
        seconds = int(clock[2]) * 3600 + int(clock[3]) * 60 + Decimal(clock[4])
        total += -seconds if clock[1] else seconds
    return total
