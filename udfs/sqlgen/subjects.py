"""The SQL expression that stands for a feature: a column, an array element or text read as numbers or dates."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from oddduck.udfs.columns.column import Field, Kind
from oddduck.udfs.errors import OddduckError
from oddduck.udfs.profile.dates import DateNotation
from oddduck.udfs.profile.notations import TextNotation
from oddduck.udfs.profile.numbers import MISSING
from oddduck.udfs.sqlgen.dialects import DUCKDB, READING_ANY_DATES
from oddduck.udfs.sqlgen.literals import FLOATS, HUGE_INTEGERS, identifier

_PLAIN_NUMBER = r"^-?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Subject:
    field: Field
    notation: TextNotation | None = None
    is_plain_text: bool = False  # a cast reads the column's texts as its notation does

    @property
    def typed(self) -> Field:
        """The field with the type of the expression."""
        if self.notation:
            return Field(self.field.column, self.notation.sql_type)
        is_cast = self.field.element and self.field.sql_type in HUGE_INTEGERS
        return Field(self.field.column, "DOUBLE", self.field.element) if is_cast else self.field

    def infinities(self, dialect: str) -> tuple[str, str] | None:
        """The texts of its type's two infinities, if it has them in `dialect`."""
        if self.typed.sql_type in FLOATS:
            return "-inf", "inf"
        if self.field.kind in (Kind.DATE, Kind.TIMESTAMP) and dialect in (DUCKDB, "postgres"):
            return "-infinity", "infinity"
        return None

    def sql(self, dialect: str) -> str:
        """The expression in DuckDB's SQL, fit for translation into `dialect`."""
        name = identifier(self.field)
        if not self.notation:
            return name if self.typed == self.field else f"CAST({name} AS DOUBLE)"
        if self.field.sql_type.startswith("ENUM"):
            name = f"CAST({name} AS VARCHAR)"
        if isinstance(self.notation, DateNotation):
            is_iso = self.notation in (DateNotation.ISO, DateNotation.ISO_WITH_ZONE)
            if not is_iso and dialect not in READING_ANY_DATES:
                raise OddduckError(
                    f"Column '{self.field.name}' holds dates as text of the form {self.notation.value}, which oddduck "
                    f"cannot read in SQL for {dialect}. Convert it to a date first, or list it in exclude."
                )
        elif self.is_plain_text and dialect != "postgres":  # which has no TRY_CAST
            return f"TRY_CAST({name} AS DOUBLE)"
        return self.notation.sql(name)


def is_plain(texts: pa.Array) -> bool:
    """Whether all are numbers as programs write them, or markers of a missing value."""
    distinct = pc.unique(texts)
    is_read = pc.or_(*(pc.match_substring_regex(distinct, each) for each in (_PLAIN_NUMBER, MISSING)))
    return pc.all(is_read, min_count=0).as_py()
