"""Makes a `Column` of Arrow values as `sql/bridge/portable.sql` sends them."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.arrays import Floats
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Column, Field, Kind
from oddduck.udfs.columns.evaluate import evaluated

_CLOCK = r"(?P<hours>\d+):(?P<minutes>\d+):(?P<seconds>[\d.]+)"
_INTERVAL = (
    r"^(?:(?P<years>-?\d+) years? ?)?(?:(?P<months>-?\d+) months? ?)?(?:(?P<days>-?\d+) days? ?)?"
    rf"(?:(?P<sign>-?){_CLOCK})?$"
)
_TIME_WITH_ZONE = rf"^{_CLOCK}(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d*):?(?P<zone_seconds>\d*)$"


def arrived(field: Field, values: pa.Array) -> Column:
    if pa.types.is_primitive(values.type) and not pa.types.is_null(values.type):
        return Column(field, values)
    values = _plain(values)
    if field.kind is Kind.OTHER:
        values = _spelt(field, values)
    elif field.kind is Kind.TEXT:
        values = _collated(values, field.collation)
    elif field.sql_type in _NUMBER_READERS and _is_text(values):
        values = _with_numbers(values, _NUMBER_READERS[field.sql_type])
    return Column(field, values)


def _is_text(values: pa.Array) -> bool:
    return pa.types.is_string(values.type) or pa.types.is_large_string(values.type)


def _plain(values: pa.Array) -> pa.Array:
    """Undo dictionaries, and what DuckDB's Arrow settings change: extension types and string views."""
    if isinstance(values, pa.ExtensionArray):
        is_boolean = values.type.extension_name == "arrow.bool8"
        values = values.storage.cast(pa.bool_()) if is_boolean else values.storage
    if pa.types.is_dictionary(values.type):
        return _plain(values.dictionary).take(values.indices)
    if pa.types.is_null(values.type):
        return values.cast(pa.int32())
    return values.cast(pa.large_string()) if pa.types.is_string_view(values.type) else values


def _collated(texts: pa.Array, collation: str) -> pa.Array:
    """Texts that the column's collation makes equal become one."""
    if "nocase" in collation:
        texts = pc.utf8_lower(texts)
    if "noaccent" in collation:
        unmarked = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFD"), r"\pM", "")
        texts = pc.utf8_normalize(unmarked, "NFC")
    return texts


def _spelt(field: Field, values: pa.Array) -> pa.Array:
    """A struct, blob or the like can only be a group's key, for which DuckDB's text of it will do."""
    if _is_text(values):
        return values
    value = "ST_GeomFromWKB(value)" if field.sql_type.startswith("GEOMETRY") else "value"
    return evaluated(f"CAST({value} AS VARCHAR)", values)


def _with_numbers(texts: pa.Array, read: Callable[[pa.Array], Floats]) -> pa.StructArray:
    return pa.StructArray.from_arrays([pa.array(read(texts)), texts], ["number", "text"], mask=texts.is_null())


def _whole_numbers(texts: pa.Array) -> Floats:
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _parts(texts: pa.Array, pattern: str) -> dict[str, Floats]:
    """The number in each group of the pattern: 0 if it is absent, and 1 or -1 for the sign."""
    groups = pc.extract_regex(texts, pattern)
    parts = dict(zip(groups.type.names, groups.flatten(), strict=True))
    parts["sign"] = pc.if_else(pc.equal(parts["sign"], "-"), "-1", "1")
    return {name: _whole_numbers(pc.utf8_lpad(digits, 1, "0")) for name, digits in parts.items()}


def _clock_seconds(parts: dict[str, Floats], prefix: str = "") -> Floats:
    return parts[f"{prefix}hours"] * 3600 + parts[f"{prefix}minutes"] * 60 + parts[f"{prefix}seconds"]


def _interval_seconds(texts: pa.Array) -> Floats:
    """A year is 12 months of 30 days, as when DuckDB compares intervals."""
    parts = _parts(texts, _INTERVAL)
    days = (parts["years"] * 12 + parts["months"]) * 30 + parts["days"]
    return days * SECONDS_PER_DAY + parts["sign"] * _clock_seconds(parts)


def _seconds_in_utc(texts: pa.Array) -> Floats:
    parts = _parts(texts, _TIME_WITH_ZONE)
    return _clock_seconds(parts) - parts["sign"] * _clock_seconds(parts, "zone_")


_NUMBER_READERS = {
    "HUGEINT": _whole_numbers,
    "UHUGEINT": _whole_numbers,
    "BIGNUM": _whole_numbers,
    "INTERVAL": _interval_seconds,
    "TIME WITH TIME ZONE": _seconds_in_utc,
}
