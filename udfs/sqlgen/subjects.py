"""The SQL expression that stands for a feature: a column, an array element or text read as numbers."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.columns.numeric_text import ACCOUNTING_NEGATIVE, DECORATION, MISSING, Notation
from oddduck.udfs.sqlgen.dialects import DUCKDB
from oddduck.udfs.sqlgen.literals import FLOATS, HUGE_INTEGERS, identifier, string

_PLAIN_NUMBER = r"^-?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Subject:
    field: Field
    notation: Notation | None = None
    is_plain_text: bool = False  # a cast reads the column's texts as its notation does

    @property
    def typed(self) -> Field:
        """The field with the type of the expression."""
        is_cast = self.notation or (self.field.element and self.field.sql_type in HUGE_INTEGERS)
        return Field(self.field.column, "DOUBLE", self.field.element) if is_cast else self.field

    def infinities(self, dialect: str) -> tuple[str, str] | None:
        """The texts of its type's two infinities, if it has them in `dialect`."""
        if self.typed.sql_type in FLOATS:
            return "-inf", "inf"
        if self.field.kind in (Kind.DATE, Kind.TIMESTAMP) and dialect in (DUCKDB, "postgres"):
            return "-infinity", "infinity"
        return None

    def sql(self, dialect: str) -> str:
        """In DuckDB's SQL, but fit for translation into `dialect`."""
        name = identifier(self.field)
        if not self.notation:
            return name if self.typed == self.field else f"CAST({name} AS DOUBLE)"
        if self.field.sql_type.startswith("ENUM"):
            name = f"CAST({name} AS VARCHAR)"
        if self.is_plain_text and dialect != "postgres":  # which has no TRY_CAST
            return f"TRY_CAST({name} AS DOUBLE)"
        negative = "-$1$2$3" if dialect == "spark" else r"-\1\2\3"
        bare = f"regexp_replace({name}, {regex(DECORATION)}, '', 'g')"
        bare = f"regexp_replace({bare}, {regex(ACCOUNTING_NEGATIVE)}, '{negative}', 'g')"
        point, group = self.notation.value
        digits = f"replace({bare}, '{group}', '')"
        digits = digits if point == "." else f"replace({digits}, '{point}', '.')"
        is_number = f"regexp_matches({bare}, {regex(self.notation.pattern)})"
        return f"CASE WHEN {is_number} THEN CAST({digits} AS DOUBLE) END"


def is_plain(texts: pa.Array) -> bool:
    distinct = pc.unique(texts)
    is_read = pc.or_(*(pc.match_substring_regex(distinct, each) for each in (_PLAIN_NUMBER, MISSING)))
    return pc.all(is_read, min_count=0).as_py()


def regex(pattern: str) -> str:
    """An RE2 pattern as a literal, without the syntax that other engines lack."""

    def either_case(match: re.Match[str]) -> str:
        return "(" + "".join(f"[{each}{each.upper()}]" if each.isalpha() else each for each in match[1]) + ")"

    pattern = re.sub(r"\\x\{(\w+)\}", lambda match: chr(int(match[1], 16)), pattern)
    return string(re.sub(r"\(\?i:((?:[^()]|\([^()]*\))*)\)", either_case, pattern))
